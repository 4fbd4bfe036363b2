"""The criteria for a PyTorch network."""

import seedwise.nets  # noqa: F401 (If PyTorch is missing, this import says how to install it.)
