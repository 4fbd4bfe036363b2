"""What it means for two models to be the same.

Two models are the same in their settings if ``describe_settings`` describes them alike, and each
caller says which settings it ignores. They are the same in their fitted state if they have the
same ``fingerprint``.
"""

import re
from collections.abc import Callable, Collection, Sequence
from pickle import PicklingError
from typing import Any

import joblib
from sklearn.frozen import FrozenEstimator

from seedwise.core.types import Model


def describe_settings(
    model: Any, ignore: Callable[[Model], Collection[str]] = lambda step: ()
) -> object:
    """The class and settings of a model and of every step in it, without what they have learnt.

    ``ignore`` returns the names of the settings to leave out for a step. A frozen step is kept
    whole, since what it has learnt is a setting of the model around it.

    Checkpoints store a digest of this description, so changing it needs a new checkpoint format.
    """
    if type(model) in (list, tuple):
        return [describe_settings(item, ignore) for item in model]
    if isinstance(model, type | FrozenEstimator) or not hasattr(model, "get_params"):
        return model
    params = model.get_params(deep=False)
    names = sorted(params.keys() - ignore(model))
    settings = {name: describe_settings(params[name], ignore) for name in names}
    return type(model), settings, getattr(model, "_sklearn_output_config", None)


def stacking_key(model: Model) -> str:
    """A key that is equal for models in one process that differ only in ``random_state``."""
    return repr(describe_settings(model, ignore=lambda step: {"random_state"}))


def portable_repr(value: object) -> str:
    """A ``repr`` without memory addresses, which differ between processes."""
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def fingerprint(values: Sequence[object]) -> str:
    """A hash of some objects' whole state, fitted attributes included.

    Objects that cannot be pickled, such as lambdas, equal only themselves. So while they are held,
    equal fingerprints always mean that the objects can stand in for each other.
    """
    try:
        return str(joblib.hash(values))
    except (PicklingError, TypeError):
        return repr([*map(id, values)])
