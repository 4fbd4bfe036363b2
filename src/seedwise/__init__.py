"""Measure how much retraining changes predictions, and choose the one model to ship.

Names are imported on first use, so that ``import seedwise`` loads no numerical library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seedwise.core.errors import InputError
    from seedwise.core.pool import Pool
    from seedwise.experiments.audit import audit
    from seedwise.experiments.sources import sources
    from seedwise.io.predictions import read
    from seedwise.measure.compare import compare
    from seedwise.measure.ensembles.gain import ensemble_gain
    from seedwise.measure.flips import flips
    from seedwise.measure.stability import stability
    from seedwise.reporting.report import report
    from seedwise.ship.combine import combine
    from seedwise.ship.distill import distill
    from seedwise.ship.estimators import StableClassifier, StableRegressor
    from seedwise.ship.select import select
    from seedwise.training.order import canonical_order
    from seedwise.training.train import train

__version__ = "0.2.0.dev0"
__all__ = [
    "InputError",
    "Pool",
    "StableClassifier",
    "StableRegressor",
    "audit",
    "canonical_order",
    "combine",
    "compare",
    "distill",
    "ensemble_gain",
    "flips",
    "read",
    "report",
    "select",
    "sources",
    "stability",
    "train",
]

_HOMES = {
    "InputError": "core.errors",
    "Pool": "core.pool",
    "StableClassifier": "ship.estimators",
    "StableRegressor": "ship.estimators",
    "audit": "experiments.audit",
    "canonical_order": "training.order",
    "combine": "ship.combine",
    "compare": "measure.compare",
    "distill": "ship.distill",
    "ensemble_gain": "measure.ensembles.gain",
    "flips": "measure.flips",
    "read": "io.predictions",
    "report": "reporting.report",
    "select": "ship.select",
    "sources": "experiments.sources",
    "stability": "measure.stability",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name in ("criteria", "landscape", "spectra", "torch"):
        return import_module(f"seedwise.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'seedwise' has no attribute {name!r}")
    return getattr(import_module(f"seedwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
