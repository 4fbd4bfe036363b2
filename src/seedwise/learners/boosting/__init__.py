"""Five gradient-boosting libraries, one in each file. ``trees`` holds their shared student."""
