"""Measure what an ensemble would gain, by voting or averaging, and how large it should be."""
