"""Model families, one a file or folder. Nothing outside this package names a family."""
