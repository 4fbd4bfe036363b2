"""Line pandas objects up by their labels, where arrays would be lined up by position."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.labels import label_key, label_positions, unique_labels
from seedwise.core.types import Array


class Unpacked(NamedTuple):
    """Predictions, with whatever names they came with."""

    predictions: Any
    members: Sequence[str] | None = None
    ids: Array | None = None
    classes: Sequence[Any] | None = None


def is_labelled(values: Any) -> bool:
    return hasattr(values, "iloc")


def to_cpu(values: Any) -> Any:
    """PyTorch tensors, also in a pair, where NumPy can read them. Anything else stays as it is."""
    if type(values) is tuple:
        return (*map(to_cpu, values),)
    return values.detach().cpu() if hasattr(values, "untyped_storage") else values


def unpacked(predictions: Any) -> Unpacked:
    """A frame has one column a member. Frames in a list are joined by index and by column."""
    if hasattr(predictions, "columns"):
        ids = np.asarray(predictions.index) if is_labelled(predictions) else None
        names = list(predictions.columns)
        return Unpacked([np.asarray(predictions[name]) for name in names], names, ids)
    if hasattr(predictions, "shape") or not predictions or not all(map(is_labelled, predictions)):
        return Unpacked(predictions)
    first = predictions[0]
    wide = first.ndim == 2 and first.shape[1] > 1
    parts = [part.iloc[_order(part.index, first.index, "row ids")] for part in predictions]
    if wide and all(part.ndim == 2 for part in parts):
        parts = [part.iloc[:, _order(part.columns, first.columns, "columns")] for part in parts]
    names = [str(name).removeprefix("p_") for name in first.columns] if wide else []
    named = names != [str(column) for column in range(len(names))]
    return Unpacked(parts, None, np.asarray(first.index), names if named else None)


def by_id(values: Any, ids: Array, from_index: bool) -> Any:
    """Values in the order of ``ids``, where they have an index to be joined by.

    Args:
        from_index: Whether the ids are themselves a pandas index. Otherwise an index that only
            counts the rows is not taken for ids.
    """
    if not is_labelled(values) or np.array_equal(values.index, ids):
        return values
    if not from_index and _counts(values.index):
        return values
    order = label_positions(ids, values.index.tolist())
    if values.index.is_unique and (order >= 0).all():
        return values.iloc[order]
    if from_index and not _counts(ids):
        raise InputError(
            f"An index repeats an id, or lacks {label_key(ids[order.argmin()])!r}.",
            "Give them the predictions' index, or pass arrays to join by position.",
        )
    return values


def _counts(ids: Any) -> bool:
    return np.array_equal(ids, np.arange(len(ids)))


def _order(have: Any, want: Any, what: str) -> Array:
    if have.equals(want):
        return np.arange(len(want))
    order = label_positions(np.asarray(want), have.tolist())
    if len(have) != len(want) or (order < 0).any() or len(unique_labels(order)[0]) < len(order):
        example = label_key(want[int(order.argmin())])
        raise InputError(
            f"The {what} of the data frames do not match one to one: see {example!r}.",
            "Give every frame the same ones, or pass arrays to join by position.",
        )
    return order
