"""When ensembling pays: votes, averages, bounds and sizes."""
