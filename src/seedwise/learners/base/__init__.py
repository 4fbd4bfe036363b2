"""The building blocks of a model family. Nothing in this folder imports a family."""
