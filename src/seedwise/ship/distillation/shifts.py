"""Where the data has changed since an old model was trained, and so where it may not anchor."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from seedwise.core.containers import column_names, columns_of, take_rows
from seedwise.core.types import Array, Label
from seedwise.display.text import format_list, percent
from seedwise.ship.distillation.shift_search import Shift, ShiftSearch, involvement

MOST_ROWS = 20_000

_FAR_ROW = 36.0  # A single row is half released at this many times the usual squared difference.
_FEWEST_ROWS, _MOST_CELLS, _MOST_COLUMNS = 2000, 2**22, 2000
_MOST_NAMED = 3


@dataclass(frozen=True)
class Shifts:
    """All that were found, among ``searched`` rows. ``usual`` is a typical squared difference."""

    found: tuple[Shift, ...]
    searched: int
    usual: float
    names: Sequence[Any] | None

    @classmethod
    def among(
        cls, X: Any, old: Array, mean: Array, spread: Array, usual: float, loss: float
    ) -> Self:
        """From the old model's predictions on the training rows, and the pool's mean and variance.

        ``X`` is a table, an array or a sparse matrix. ``loss`` is the pool's mean squared error.
        """
        places = _searched_columns(X)
        count = min(len(old), MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // max(1, len(places))))
        rows = np.sort(np.random.default_rng(0).permutation(len(old))[:count])
        values = dict(zip(places, _columns(take_rows(X, rows), places), strict=True))
        search = ShiftSearch(values, old[rows], mean[rows], spread[rows] + usual, loss)
        found = tuple(Shift(s.conditions, s.classes, rows[s.rows]) for s in search.shifts())
        return cls(found, count, usual, column_names(X))

    @property
    def rows(self) -> Array:
        return np.concatenate([np.zeros(0, int), *(shift.rows for shift in self.found)])

    def hold(self, blocks: Iterable[Any], old: Array, mean: Array, spread: Array) -> Array:
        """How firmly to keep each row to the old model, from 1 down to 0.

        ``blocks`` are the rows in one piece or several, and are read only if they are needed.
        """
        far = np.square(old - mean).sum(axis=1) / (spread + self.usual) / _FAR_ROW
        inside = np.ones((len(self.found), len(old)), bool)
        if any(shift.conditions for shift in self.found):
            inside = np.hstack([self._inside(block) for block in blocks])
        for shift, rows in zip(self.found, inside, strict=True):
            far = np.where(rows, np.maximum(far, involvement(shift, old, mean)), far)
        return np.asarray(1 / (1 + np.minimum(far, 1e6) ** 6))

    def describe(self, classes: Sequence[Label]) -> str | None:
        """Where they are, as a phrase. None if there are none."""
        if not self.found:
            return None
        phrases = [self._phrase(shift, classes) for shift in self.found[:_MOST_NAMED]]
        if rest := self.found[_MOST_NAMED:]:
            changed = [classes[s.classes[0]] for s in rest if s.classes and not s.conditions]
            if changed:
                phrases.append(f"where it predicts {format_list(changed, most=12)}")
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
        places = sorted({c.column for shift in self.found for c in shift.conditions})
        values = dict(zip(places, _columns(X, places), strict=True))
        inside = np.ones((len(self.found), X.shape[0]), bool)
        for rows, shift in zip(inside, self.found, strict=True):
            for condition in shift.conditions:
                rows &= condition.holds(values[condition.column])
        return inside


def _searched_columns(X: Any) -> list[int]:
    if issparse(X):
        filled = np.bincount(X.tocsr().indices, minlength=X.shape[1])
        return sorted(np.argsort(-filled, kind="stable")[:_MOST_COLUMNS].tolist())
    width = math.prod(X.shape[1:])
    return [*range(0, width, -(-width // _MOST_COLUMNS) or 1)]


def _columns(X: Any, places: Sequence[int]) -> list[Array]:
    if issparse(X):
        return columns_of(X.tocsr()[:, places].toarray())
    if not places:
        return []
    if column_names(X) is None:
        return columns_of(X.reshape(len(X), -1)[:, places])
    return columns_of(nw.from_native(X, eager_only=True)[:, places].to_native())
