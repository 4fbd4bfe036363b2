"""Align pandas objects by their index and columns. Arrays are aligned by position."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.labels import label_key, label_positions, unique_labels
from seedwise.core.types import Array


class NamedPredictions(NamedTuple):
    """Predictions, with any names of members, rows and classes that their data frames had."""

    predictions: Any
    members: Sequence[str] | None = None
    ids: Array | None = None
    classes: Sequence[Any] | None = None


def is_labelled(values: Any) -> bool:
    """Whether it is a pandas Series or DataFrame, without importing pandas."""
    return hasattr(values, "iloc")


def is_tensor(values: object) -> bool:
    """Whether it is a PyTorch tensor, without importing PyTorch."""
    return hasattr(values, "untyped_storage")


def to_cpu(values: Any) -> Any:
    """Detach a tensor, or each one in a tuple, and move it to the CPU. Leave anything else."""
    if type(values) is tuple:
        return tuple(map(to_cpu, values))
    return values.detach().cpu() if is_tensor(values) else values


def unpack_predictions(predictions: Any) -> NamedPredictions:
    """Separate predictions from their names.

    A single data frame has one column for each member. A list of pandas objects has one object for
    each member, and they are aligned with the first by index and by column.
    """
    if hasattr(predictions, "columns"):
        ids = np.asarray(predictions.index) if is_labelled(predictions) else None
        names = list(predictions.columns)
        return NamedPredictions([np.asarray(predictions[name]) for name in names], names, ids)
    if hasattr(predictions, "shape") or not predictions or not all(map(is_labelled, predictions)):
        return NamedPredictions(predictions)
    first = predictions[0]
    wide = first.ndim == 2 and first.shape[1] > 1
    parts = [part.iloc[_indexer(part.index, first.index, "row ids")] for part in predictions]
    if wide and all(part.ndim == 2 for part in parts):
        parts = [part.iloc[:, _indexer(part.columns, first.columns, "columns")] for part in parts]
    names = [str(name).removeprefix("p_") for name in first.columns] if wide else []
    named = names != [str(column) for column in range(len(names))]
    return NamedPredictions(parts, None, np.asarray(first.index), names if named else None)


def align_by_id(values: Any, ids: Array, from_index: bool) -> Any:
    """Put a pandas object's rows in the order of ``ids``. Anything else is returned unchanged.

    ``from_index`` says that the ids are themselves a pandas index. If they are not, a default
    index 0, 1, 2 on ``values`` is taken for positions rather than ids.
    """
    if not is_labelled(values) or np.array_equal(values.index, ids):
        return values
    if not from_index and _is_range(values.index):
        return values
    order = label_positions(ids, values.index.tolist())
    if values.index.is_unique and (order >= 0).all():
        return values.iloc[order]
    if from_index and not _is_range(ids):
        raise InputError(
            f"An index repeats an id, or lacks {label_key(ids[order.argmin()])!r}.",
            "Use the same index as the predictions, or pass arrays to join by position.",
        )
    return values


def _is_range(ids: Any) -> bool:
    return np.array_equal(ids, np.arange(len(ids)))


def _indexer(have: Any, want: Any, what: str) -> Array:
    """The positions in the index ``have`` of the labels in the index ``want``."""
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
