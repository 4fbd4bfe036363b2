"""Whole jobs: fit a table, predict, check a release and write the report."""
