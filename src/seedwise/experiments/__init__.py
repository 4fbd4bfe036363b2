"""Retrain many times, and measure."""
