"""What every layer shares: the pool, results, labels and errors."""
