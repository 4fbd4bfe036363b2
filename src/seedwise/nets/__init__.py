"""Helpers that all the PyTorch code shares: loaders, batches, outputs, modes and stored weights."""

from importlib.util import find_spec

if not find_spec("torch"):
    raise ModuleNotFoundError("This needs PyTorch. Run: pip install torch", name="torch")
