"""Which regime a training run is in: its loss landscape, and the path of its optimiser.

Names are imported on first use, since ``path_measures`` and ``classify`` need no PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seedwise.landscape.cka import similarity
    from seedwise.landscape.curvature import sharpness
    from seedwise.landscape.curves import connectivity
    from seedwise.landscape.diagram import phase_diagram
    from seedwise.landscape.paths import path_measures
    from seedwise.landscape.phases import Thresholds, classify
    from seedwise.landscape.recorder import Recorder
    from seedwise.landscape.regime import phase

__all__ = [
    "Recorder",
    "Thresholds",
    "classify",
    "connectivity",
    "path_measures",
    "phase",
    "phase_diagram",
    "sharpness",
    "similarity",
]

_HOMES = {
    "Recorder": "recorder",
    "Thresholds": "phases",
    "classify": "phases",
    "connectivity": "curves",
    "path_measures": "paths",
    "phase": "regime",
    "phase_diagram": "diagram",
    "sharpness": "curvature",
    "similarity": "cka",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _HOMES[name] not in ("paths", "phases"):
        import_module("seedwise.nets")  # It says how to install PyTorch, if that is missing.
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
