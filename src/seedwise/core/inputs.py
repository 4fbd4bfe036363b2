"""Refuse a model, a path or a mapping that is passed in place of predictions."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from seedwise.core.errors import InputError
from seedwise.core.frames import is_labelled, is_tensor

_MODEL_METHODS = ("fit", "predict", "predict_proba", "state_dict")
_PREDICT = "Give its predictions for the rows, such as model.predict(X)."
_READ = "Give the predictions themselves. Files are opened by read()."
_ARRAY = "Give an array or a list, or a pandas object to join rows by id."


def check_predictions(values: Any, name: str) -> None:
    """Refuse anything but an array of labels or numbers. ``name`` starts the error's sentence.

    NumPy would not catch the mistake, because many objects have a length or convert to an array.
    Nested lists are judged by their first entry at each depth.
    """
    remedy = _READ if isinstance(values, str | bytes) else _remedy_for(values)
    if remedy is not None or not _is_array(values):
        cause = f"{name} must be an array, not of type {type(values).__name__}."
        raise InputError(cause, remedy or _ARRAY)
    while _holds_objects(values):
        values = next(iter(values.to_numpy() if is_labelled(values) else values))
        if (remedy := _remedy_for(values)) is not None:
            cause = f"{name} must be labels or numbers, not of type {type(values).__name__}."
            raise InputError(cause, remedy)


def _remedy_for(value: Any) -> str | None:
    """The advice for a path, a mapping or a model. None for anything else."""
    if isinstance(value, PathLike):
        return _READ
    if isinstance(value, Mapping):
        return _PREDICT if any(map(is_tensor, value.values())) else _ARRAY
    # Methods are looked up on the type, since a data frame has its columns as attributes.
    is_model = callable(value) or any(hasattr(type(value), name) for name in _MODEL_METHODS)
    return _PREDICT if is_model or type(value).__name__ == "Parameter" else None


def _is_array(value: Any) -> bool:
    if isinstance(value, Sequence):
        return not isinstance(value, str | bytes)
    return hasattr(value, "__array__") and getattr(value, "ndim", 1) > 0


def _holds_objects(value: Any) -> bool:
    """Whether it is an array with a first entry that could be any Python object."""
    generic = isinstance(value, Sequence) or str(getattr(value, "dtype", "")) == "object"
    return generic and _is_array(value) and len(value) > 0
