"""From a raw table to features: column types, the target, the split and leak checks."""
