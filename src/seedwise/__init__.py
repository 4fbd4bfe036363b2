"""Measure how much retraining changes predictions, and choose the one model to ship.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that
``import seedwise`` loads no numerical library.
"""

import lazy_loader

__version__ = "0.2.0.dev0"

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

# Subpackages are left out, so that `from seedwise import *` does not need PyTorch.
__all__ = [name for name in _names if name not in ("criteria", "landscape", "spectra", "torch")]
