"""The five boosters, one a file. ``trees`` holds the student that they share."""
