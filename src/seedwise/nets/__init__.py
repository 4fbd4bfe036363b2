"""What all the PyTorch code shares: batches, outputs, modes and stored weights."""

from importlib.util import find_spec

if not find_spec("torch"):
    raise ModuleNotFoundError("This needs PyTorch. Run: pip install torch", name="torch")
