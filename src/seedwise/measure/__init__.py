"""The measures. Each takes a pool of predictions and returns a frozen result."""
