"""The regions where the data has changed, in which the targets ignore the old model."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from seedwise.core.containers import column_names, columns_of, concat, take_rows
from seedwise.core.types import Array, Label
from seedwise.display.text import format_list, percent
from seedwise.ship.distillation.shift_search import Shift, ShiftSearch, involvement

MAX_ROWS = 20_000

# The old model's weight on a single row is halved where its squared distance from the pool is this
# many times what retraining alone would explain.
_OUTLIER_RATIO = 36.0
_MIN_ROWS, _MAX_CELLS, _MAX_COLUMNS = 2000, 2**22, 2000
_MAX_NAMED = 3


class PairedOutputs(NamedTuple):
    """The old model's and the pool's outputs on the same rows.

    Attributes:
        tables: Returns the rows in one or more blocks: tables, arrays or sparse matrices.
        old: The old model's outputs.
        mean: The pool's outputs.
        variance: The members' variance on each row.
    """

    tables: Callable[[], Iterable[Any]]
    old: Array
    mean: Array
    variance: Array


@dataclass(frozen=True)
class Shifts:
    """The shifts in one training set.

    Attributes:
        found: The shifts.
        searched: The number of rows that were searched.
        noise: The squared difference that retraining alone causes on a typical row.
        names: The columns' names, if they have any.
    """

    found: tuple[Shift, ...]
    searched: int
    noise: float
    names: Sequence[Any] | None

    @classmethod
    def find(cls, training: PairedOutputs, noise: float, pool_loss: float) -> Self:
        """Search a sample of the training rows. ``pool_loss`` is the pool's mean squared error."""
        tables, old, mean, variance = training
        blocks = [*tables()]
        X = blocks[0] if len(blocks) == 1 else concat(blocks)
        indices = _searched_columns(X)
        count = min(len(old), MAX_ROWS, max(_MIN_ROWS, _MAX_CELLS // max(1, len(indices))))
        rows = np.sort(np.random.default_rng(0).permutation(len(old))[:count])
        columns = _columns(take_rows(X, rows), indices)
        search = ShiftSearch(columns, old[rows], mean[rows], variance[rows] + noise, pool_loss)
        found = tuple(Shift(s.conditions, s.classes, rows[s.rows]) for s in search.shifts())
        return cls(found, count, noise, column_names(X))

    @property
    def rows(self) -> Array:
        """The indices of the training rows that lie in any shift."""
        return np.concatenate([np.zeros(0, int), *(shift.rows for shift in self.found)])

    @property
    def cover_everything(self) -> bool:
        return any(not shift.conditions and shift.classes is None for shift in self.found)

    def row_weights(self, rows: PairedOutputs) -> Array:
        """Scales the old model's weight on each row: about 0 in shifts and outliers, else 1."""
        tables, old, mean, variance = rows
        ratio = squared_distance(old, mean) / (variance + self.noise) / _OUTLIER_RATIO
        inside = np.ones((len(self.found), len(old)), bool)
        if any(shift.conditions for shift in self.found):
            inside = np.hstack([self._inside(block) for block in tables()])
        for shift, covered in zip(self.found, inside, strict=True):
            ratio = np.where(covered, np.maximum(ratio, involvement(shift, old, mean)), ratio)
        return np.asarray(1 / (1 + np.minimum(ratio, 1e6) ** 6))

    def describe(self, classes: Sequence[Label]) -> str:
        """Where the shifts are, as a phrase."""
        phrases = [self._phrase(shift, classes) for shift in self.found[:_MAX_NAMED]]
        if rest := self.found[_MAX_NAMED:]:
            changed = [classes[s.classes[0]] for s in rest if s.classes and not s.conditions]
            if changed:
                phrases.append(f"where it predicts {format_list(changed, limit=12)}")
            if len(rest) > len(changed):
                phrases.append(f"in {len(rest) - len(changed)} more")
        return f"on {percent(len(self.rows) / self.searched)} of the rows ({'; '.join(phrases)})"

    def _phrase(self, shift: Shift, classes: Sequence[Label]) -> str:
        parts = [
            c.describe(f"column {c.column}" if self.names is None else repr(self.names[c.column]))
            for c in shift.conditions
        ]
        if shift.classes is not None:
            before, now = (format_list([classes[column]]) for column in shift.classes)
            parts.append(f"it predicts {before} and the labels now say {now}")
        return f"where {' and '.join(parts)}" if parts else "throughout"

    def _inside(self, X: Any) -> Array:
        """Shifts x rows: whether each row meets all of a shift's conditions."""
        values = _columns(X, sorted({c.column for shift in self.found for c in shift.conditions}))
        inside = np.ones((len(self.found), X.shape[0]), bool)
        for rows, shift in zip(inside, self.found, strict=True):
            for condition in shift.conditions:
                rows &= condition.holds(values[condition.column])
        return inside


def squared_distance(outputs: Array, others: Array) -> Array:
    return np.asarray(np.square(outputs - others).sum(axis=1))


def _searched_columns(X: Any) -> list[int]:
    """The densest columns of a sparse matrix, or evenly spaced ones of any other."""
    if issparse(X):
        filled = np.bincount(X.tocsr().indices, minlength=X.shape[1])
        return sorted(np.argsort(-filled, kind="stable")[:_MAX_COLUMNS].tolist())
    width = math.prod(X.shape[1:])
    return [*range(0, width, -(-width // _MAX_COLUMNS) or 1)]


def _columns(X: Any, indices: Sequence[int]) -> dict[int, Array]:
    if not indices:
        return {}
    if issparse(X):
        part = X.tocsr()[:, indices].toarray()
    elif column_names(X) is None:
        part = X.reshape(len(X), -1)[:, indices]
    else:
        part = nw.from_native(X, eager_only=True)[:, indices].to_native()
    return dict(zip(indices, columns_of(part), strict=True))
