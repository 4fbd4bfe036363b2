"""Which regime a training run is in: its loss landscape, and the path of its optimiser.

The public names are listed in ``__init__.pyi``. Each is imported on first use, since
``path_measures`` and ``classify`` do not need PyTorch.
"""

from importlib import import_module

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    try:
        return _load(name)
    except ModuleNotFoundError:
        import_module("seedwise.nets")  # It says how to install PyTorch, if that is missing.
        raise
