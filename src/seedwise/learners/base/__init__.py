"""What a family of models is built from. Nothing here imports a family."""
