"""From a pool to the one model to ship."""
