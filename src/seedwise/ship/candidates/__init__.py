"""The candidates of the default strategy: how each is fitted, measured and chosen."""
