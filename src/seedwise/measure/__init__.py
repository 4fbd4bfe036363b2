"""Measures: a pool in, a record out."""
