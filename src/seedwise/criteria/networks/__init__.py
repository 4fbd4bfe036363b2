"""The criteria for a PyTorch network."""

import seedwise.nets  # noqa: F401 (Says how to install PyTorch, if it is missing.)
