"""Subgroup discovery: find the rows, by a few conditions on columns, on which a score is high."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from seedwise.core.types import Array
from seedwise.display.text import number

_FEWEST_ROWS = 8
_MOST_CONDITIONS = 3
_TAIL = np.array([0.002, 0.005, 0.01, 0.015])
_QUANTILES = np.concatenate([_TAIL, np.arange(1, 50) / 50, 1 - _TAIL])
_GAIN = 1.05  # A further condition or bound must raise the test statistic by this factor.


@dataclass(frozen=True)
class Condition:
    """``low < value <= high`` for a number, or else that the value is ``level`` or missing."""

    column: int
    low: float = -np.inf
    high: float = np.inf
    level: Any = None

    def holds(self, values: Array) -> Array:
        if self.level is None:
            return np.asarray((values > self.low) & (values <= self.high))
        return np.asarray(pd.isna(values) if pd.isna(self.level) else values == self.level)

    def describe(self, name: str) -> str:
        if self.level is not None:
            missing = pd.isna(self.level) or self.level in ("nan", "None")
            return f"{name} is {'missing' if missing else repr(self.level)}"
        bounds = {"over": self.low, "at most": self.high}
        words = [f"{word} {number(bound)}" for word, bound in bounds.items() if np.isfinite(bound)]
        return f"{name} is {' and '.join(words) or 'not missing'}"


@dataclass(frozen=True)
class Segment:
    """
    Attributes:
        rows: Which rows meet all the conditions.
        tries: The logarithm of the number of segments that it was picked from.
    """

    conditions: tuple[Condition, ...]
    rows: Array
    tries: float


class _Column:
    """A column as codes. Those of numbers are in order, and the last is for missing values."""

    def __init__(self, place: int, values: Array, cuts: Array | None = None) -> None:
        self.place, self.values, self.ordered = place, values, values.dtype.kind == "f"
        if self.ordered:
            cuts = _quantiles(values[np.isfinite(values)]) if cuts is None else cuts
            self.edges = np.unique(np.concatenate([[-np.inf], cuts, [np.inf]]))
            self.size = len(self.edges)
            self.codes = np.searchsorted(self.edges[1:], values)
        else:
            self.codes, self.levels = pd.factorize(values, use_na_sentinel=False)
            self.size = len(self.levels)

    def finer_around(self, condition: Condition) -> "_Column":
        """The same column, cut finely in the bins on both sides of a condition's bounds."""
        if condition.level is not None:
            return self
        bounds = np.array([condition.low, condition.high])
        places = np.searchsorted(self.edges, bounds[np.isfinite(bounds)])
        near = (self.values[np.isin(self.codes, (place - 1, place))] for place in places)
        cuts = np.concatenate([bounds, *(_quantiles(part[np.isfinite(part)]) for part in near)])
        return _Column(self.place, self.values, cuts)

    def best(self, rows: Array, score: Array) -> tuple[float, Condition]:
        """The condition under which the sum of these rows' scores is largest for its root count."""
        codes = self.codes[rows]
        sums, counts = np.bincount(codes, score, self.size), np.bincount(codes, None, self.size)
        alone = _statistic(sums, counts)
        if not self.ordered:
            return alone.max(), Condition(self.place, level=self.levels[alone.argmax()])
        totals = (np.append(0, part[:-1].cumsum()) for part in (sums, counts))
        between = _statistic(*(total - total[:, None] for total in totals))
        between[1:, :-1] /= _GAIN
        if alone[-1] > between.max():
            return alone[-1], Condition(self.place, level=np.nan)
        low, high = np.unravel_index(between.argmax(), between.shape)
        return between.max(), Condition(self.place, self.edges[low], self.edges[high])


class SegmentSearch:
    """Columns are floats for numbers, and objects for anything else."""

    def __init__(self, columns: Mapping[int, Array]) -> None:
        self.values = columns
        self.columns = {place: _Column(place, values) for place, values in columns.items()}

    def narrowing(self, score: Array, among: Array, places: Sequence[int]) -> Iterator[Segment]:
        """Ever smaller segments of the rows ``among``, each with one more condition."""
        searched, score = (
            [self.columns[place] for place in places],
            score - score[among].sum() / max(1, among.sum()),
        )
        tries = np.log(max(1, sum(column.size for column in searched)))
        conditions, reached = list[Condition](), 0.0
        while searched and len(conditions) < _MOST_CONDITIONS:
            statistic, added = self._best(searched, score, self._meeting(conditions, among))
            if statistic <= _GAIN * reached:
                return
            conditions.append(added)
            reached = statistic
            for place, earlier in enumerate(conditions[:-1]):  # Their best bounds may have moved.
                others = self._meeting(conditions[:place] + conditions[place + 1 :], among)
                reached, conditions[place] = self._best(
                    [self.columns[earlier.column]], score, others
                )
            rows = self._meeting(conditions, among)
            yield Segment(tuple(conditions), rows, tries * len(conditions))

    def _meeting(self, conditions: Sequence[Condition], among: Array) -> Array:
        for condition in conditions:
            among = among & condition.holds(self.values[condition.column])
        return among

    @staticmethod
    def _best(columns: Sequence[_Column], score: Array, among: Array) -> tuple[float, Condition]:
        rows, own = np.flatnonzero(among), score[among]
        found = [(*column.best(rows, own), column) for column in columns]
        _, condition, column = max(found, key=lambda each: each[0])
        return column.finer_around(condition).best(rows, own)


def _quantiles(values: Array) -> Array:
    return np.asarray(np.quantile(values, _QUANTILES, method="lower") if len(values) else [])


def _statistic(sums: Array, counts: Array) -> Array:
    return np.where(counts >= _FEWEST_ROWS, sums / np.sqrt(np.maximum(counts, 1)), 0.0)
