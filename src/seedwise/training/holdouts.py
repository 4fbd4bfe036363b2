"""The rows on which a pool's members are compared: given, or made by a splitter."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

from seedwise.core.containers import take_rows
from seedwise.core.errors import InputError, first_line
from seedwise.core.offsets import without_offset
from seedwise.core.queries import query_column
from seedwise.core.seeds import derive_seed
from seedwise.core.types import Array
from seedwise.learners.common.settings import seed_steps
from seedwise.training.data import Data, check_rows, is_splitter


@dataclass(frozen=True)
class Split:
    """The data, and what is known of the hold-out's rows beside their features."""

    data: Data
    y: Any = None
    ids: Any = None
    groups: Any = None


def ignores_order(splitter: Any) -> bool:
    """Whether the order of rows is known to mean nothing to a splitter."""
    by_position = isinstance(splitter, TimeSeriesSplit | PredefinedSplit)
    return type(splitter).__module__.startswith("sklearn.") and not by_position


def split_of(whole: Data, seed: int, ids: Any = None, groups: Any = None) -> Split:
    """Check the user's hold-out, which is ``(X_val, y_val)``, ``X_val`` or a splitter.

    ``ids`` and ``groups`` are for the rows of ``X_val``, or with a splitter, for those of ``X``.
    The groups of a ranker's hold-out are its queries.
    """
    if is_splitter(whole.holdout):
        check_rows("training data", whole.X, ids, "ids")
        training, held_out = _last_split(whole, seed, groups)
        names, aside = _index(whole.X) if ids is None else ids, whole.rows(held_out)
        ids = aside if names is None else np.asarray(names)[aside]
        groups = groups if whole.queries is None else whole.queries.of_row
        groups = None if groups is None else np.asarray(groups)[aside]
        held = take_rows(whole.inputs, aside), np.asarray(whole.y)[aside]
        whole = replace(whole.on(training), holdout=held)
    X_val, y_val = whole.holdout if isinstance(whole.holdout, tuple) else (whole.holdout, None)
    check_rows("hold-out", X_val, y_val)
    rows = without_offset(X_val)
    shapes = [getattr(X, "shape", ())[1:] for X in (whole.X, rows)]
    if all(shapes) and shapes[0] != shapes[1] and isinstance(rows, np.ndarray):
        raise InputError(
            f"A training row has shape {shapes[0]}, and a hold-out row {shapes[1]}.",
            "Give both the same columns.",
        )
    if groups is None and whole.queries is not None and whole.queries.in_column:
        groups = query_column(rows)
    return Split(replace(whole, holdout=X_val), y_val, _index(rows) if ids is None else ids, groups)


def _last_split(whole: Data, seed: int, groups: Any) -> tuple[Array, Array]:
    """The training and hold-out rows or queries of the last split: in time, the latest."""
    splitter, X, y = copy.deepcopy(whole.holdout), whole.X, whole.y
    seed_steps(splitter, derive_seed(seed, 0, 5), overwrite=False)
    if whole.queries is not None:  # Each query's first row stands for it.
        first = whole.queries.first_rows
        X, y = take_rows(X, first), take_rows(y, first)
        if groups is not None:
            groups = np.asarray(groups)[first]
        elif "Group" in type(splitter).__name__:  # The others warn when they are given groups.
            groups = np.arange(len(first))
    try:
        *_, (training, aside) = splitter.split(X, y, groups)
    except ValueError as error:
        raise InputError(
            f"{type(splitter).__name__} cannot split these rows: {first_line(error)}.",
            "A splitter by groups needs groups=, with one for each row.",
        ) from None
    return training, aside


def _index(X: Any) -> Any:
    index = getattr(X, "index", None)
    return None if callable(index) else index
