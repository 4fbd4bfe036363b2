"""Distil a pool into one student, which may be anchored to the model in service."""
