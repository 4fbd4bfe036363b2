"""What is done to a model of any family, by looking its family up in the registry."""
