"""Train many members: what varies between them, and who does the work."""
