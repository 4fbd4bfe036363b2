"""The rows that a pool is trained on, and those on which its members are compared."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

from seedwise.core.errors import InputError, first_line
from seedwise.core.types import Array
from seedwise.learners.settings import derived_seed, seed_steps
from seedwise.training.containers import is_rows, row_count, taken
from seedwise.training.members import Member
from seedwise.training.order import canonical_order


@dataclass(frozen=True)
class Data:
    """All that a worker needs beside its members."""

    X: Any
    y: Any
    holdout: Any
    fit_params: Mapping[str, Any] = field(default_factory=dict)

    def on(self, rows: Array) -> Self:
        """These training rows, with their entries of the fit parameters."""
        cut = {name: taken(value, rows) for name, value in self._by_row.items()}
        X, y = taken(self.X, rows), taken(self.y, rows)
        return replace(self, X=X, y=y, fit_params={**self.fit_params, **cut})

    def in_canonical_order(self) -> Self:
        by_row = self._by_row
        return self.on(canonical_order(self.X, self.y, *(by_row[name] for name in sorted(by_row))))

    def seen_by(self, member: Member) -> Self:
        data = self if member.draw is None else self.on(member.draw.rows(len(self.y)))
        return data.in_canonical_order() if member.canonical else data

    @property
    def _by_row(self) -> dict[str, Any]:
        given = self.fit_params.items()
        return {name: v for name, v in given if is_rows(v) and row_count(v) == len(self.y)}


@dataclass(frozen=True)
class Split:
    """The data, and what is known of the hold-out's rows beside their features."""

    data: Data
    y: Any = None
    ids: Any = None
    groups: Any = None


def is_splitter(holdout: Any) -> bool:
    return hasattr(holdout, "get_n_splits")


def ignores_order(splitter: Any) -> bool:
    """Whether the order of rows is known to mean nothing to a splitter."""
    by_position = isinstance(splitter, TimeSeriesSplit | PredefinedSplit)
    return type(splitter).__module__.startswith("sklearn.") and not by_position


def split_of(whole: Data, seed: int, ids: Any = None, groups: Any = None) -> Split:
    """Check the user's rows, where the hold-out is ``(X_val, y_val)``, ``X_val`` or a splitter.

    ``ids`` and ``groups`` are for the rows of ``X_val``, or with a splitter, for those of ``X``.
    """
    _check_rows("training data", whole.X, whole.y)
    _check_target(whole.y)
    if is_splitter(whole.holdout):
        _check_rows("training data", whole.X, ids, "ids")
        training, aside = _last_split(whole, seed, groups)
        names = _index(whole.X) if ids is None else ids
        ids = aside if names is None else np.asarray(names)[aside]
        groups = None if groups is None else np.asarray(groups)[aside]
        held = taken(whole.X, aside), np.asarray(whole.y)[aside]
        whole = replace(whole.on(training), holdout=held)
    X_val, y_val = whole.holdout if isinstance(whole.holdout, tuple) else (whole.holdout, None)
    _check_rows("hold-out", X_val, y_val)
    shapes = [getattr(X, "shape", ())[1:] for X in (whole.X, X_val)]
    if all(shapes) and shapes[0] != shapes[1] and isinstance(X_val, np.ndarray):
        raise InputError(
            f"A training row has shape {shapes[0]}, and a hold-out row {shapes[1]}.",
            "Give both the same columns.",
        )
    return Split(
        replace(whole, holdout=X_val), y_val, _index(X_val) if ids is None else ids, groups
    )


def _last_split(whole: Data, seed: int, groups: Any) -> tuple[Array, Array]:
    """The training and hold-out rows of a splitter's last split: in time, the latest."""
    splitter = copy.deepcopy(whole.holdout)
    seed_steps(splitter, derived_seed(seed, 0, 5), overwrite=False)
    try:
        *_, (training, aside) = splitter.split(whole.X, whole.y, groups)
    except ValueError as error:
        raise InputError(
            f"{type(splitter).__name__} cannot split these rows: {first_line(error)}.",
            "A splitter by groups needs groups=, with one for each row.",
        ) from None
    return training, aside


def _index(X: Any) -> Any:
    index = getattr(X, "index", None)
    return None if callable(index) else index


def _check_target(y: Any) -> None:
    if y is None or (np.ndim(y) == 2 and np.shape(y)[1] > 1 and not np.isin(y, (0, 1)).all()):
        raise InputError(
            "There is no target." if y is None else "The target has several columns of values.",
            "Give one label or value a row, or one column of 0 and 1 for each label.",
        )


def _check_rows(what: str, X: Any, y: Any, entries: str = "targets") -> None:
    rows = row_count(X) if is_rows(X) else 0
    if rows < 2:
        raise InputError(
            f"The {what} has n_samples={rows}.", "Give two rows or more, as an array or frame."
        )
    if y is not None and len(y) != rows:
        raise InputError(
            f"The {what} has {rows:,} rows but {len(y):,} {entries}.", "Give one for each row."
        )
