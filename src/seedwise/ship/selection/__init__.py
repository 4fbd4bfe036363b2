"""Choose one member of a pool."""
