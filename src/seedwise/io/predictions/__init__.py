"""Read the prediction files that other programs saved."""
