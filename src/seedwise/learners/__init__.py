"""Model families, each in one file or folder. Nothing outside this package names a family.

``base/family.py`` explains what a family provides and how to add one, and ``registry.py`` lists
them all.
"""
