"""Combine the members of a pool into an ensemble."""
