"""The student that all boosters share. ``student.py`` describes the method."""
