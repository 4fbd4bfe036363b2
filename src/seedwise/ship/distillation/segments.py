"""Subgroup discovery: find the rows, by a few conditions on columns, on which a score is high."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from seedwise.core.types import Array
from seedwise.display.text import number

_MIN_ROWS = 8
_MAX_CONDITIONS = 3
_TAIL = np.array([0.002, 0.005, 0.01, 0.015])
_QUANTILES = np.concatenate([_TAIL, np.arange(1, 50) / 50, 1 - _TAIL])
_MIN_GAIN = 1.05  # A further condition or bound must raise the test statistic by this factor.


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
    """The rows that meet some conditions.

    Attributes:
        conditions: At most three conditions on the columns.
        rows: A mask of the rows that meet them all.
        log_candidates: The logarithm of the number of segments that it was picked from.
    """

    conditions: tuple[Condition, ...]
    rows: Array
    log_candidates: float


class _Bins:
    """A column as integer codes. Numbers are binned in order, with missing values last."""

    def __init__(self, index: int, values: Array, cuts: Array | None = None) -> None:
        self.index, self.values, self.ordered = index, values, values.dtype.kind == "f"
        if self.ordered:
            cuts = _quantiles(values[np.isfinite(values)]) if cuts is None else cuts
            self.edges = np.unique(np.concatenate([[-np.inf], cuts, [np.inf]]))
            self.size = len(self.edges)
            self.codes = np.searchsorted(self.edges[1:], values)
        else:
            self.codes, self.levels = pd.factorize(values, use_na_sentinel=False)
            self.size = len(self.levels)

    def rebin_around(self, condition: Condition) -> "_Bins":
        """The same column, cut finely in the bins on both sides of a condition's bounds."""
        if condition.level is not None:
            return self
        bounds = np.array([condition.low, condition.high])
        indices = np.searchsorted(self.edges, bounds[np.isfinite(bounds)])
        near = (self.values[np.isin(self.codes, (index - 1, index))] for index in indices)
        cuts = np.concatenate([bounds, *(_quantiles(part[np.isfinite(part)]) for part in near)])
        return _Bins(self.index, self.values, cuts)

    def best(self, rows: Array, score: Array) -> tuple[float, Condition]:
        """The condition whose rows have the largest sum of scores over the root of their count."""
        codes = self.codes[rows]
        sums, counts = np.bincount(codes, score, self.size), np.bincount(codes, None, self.size)
        by_code = _statistic(sums, counts)
        if not self.ordered:
            return by_code.max(), Condition(self.index, level=self.levels[by_code.argmax()])
        totals = (np.append(0, part[:-1].cumsum()) for part in (sums, counts))
        by_range = _statistic(*(total - total[:, None] for total in totals))
        by_range[1:, :-1] /= _MIN_GAIN
        if by_code[-1] > by_range.max():
            return by_code[-1], Condition(self.index, level=np.nan)
        low, high = np.unravel_index(by_range.argmax(), by_range.shape)
        return by_range.max(), Condition(self.index, self.edges[low], self.edges[high])


class SegmentSearch:
    """A greedy search. Numeric columns are given as floats, and all others as objects."""

    def __init__(self, columns: Mapping[int, Array]) -> None:
        self.columns = {index: _Bins(index, values) for index, values in columns.items()}

    def refine(self, score: Array, among: Array, indices: Sequence[int]) -> Iterator[Segment]:
        """Ever smaller segments of the rows ``among``, each with one more condition."""
        searched = [self.columns[index] for index in indices]
        score = score - score[among].sum() / max(1, among.sum())
        log_candidates = np.log(max(1, sum(column.size for column in searched)))
        conditions, reached = list[Condition](), 0.0
        while searched and len(conditions) < _MAX_CONDITIONS:
            statistic, added = self._best(searched, score, self._filter(conditions, among))
            if statistic <= _MIN_GAIN * reached:
                return
            conditions.append(added)
            reached = statistic
            for index, earlier in enumerate(conditions[:-1]):  # Their best bounds may have moved.
                others = self._filter(conditions[:index] + conditions[index + 1 :], among)
                column = self.columns[earlier.column]
                reached, conditions[index] = self._best([column], score, others)
            rows = self._filter(conditions, among)
            yield Segment(tuple(conditions), rows, log_candidates * len(conditions))

    def _filter(self, conditions: Sequence[Condition], among: Array) -> Array:
        for condition in conditions:
            among = among & condition.holds(self.columns[condition.column].values)
        return among

    @staticmethod
    def _best(columns: Sequence[_Bins], score: Array, among: Array) -> tuple[float, Condition]:
        rows, own = np.flatnonzero(among), score[among]
        found = [(*column.best(rows, own), column) for column in columns]
        _, condition, column = max(found, key=lambda each: each[0])
        return column.rebin_around(condition).best(rows, own)


def _quantiles(values: Array) -> Array:
    return np.asarray(np.quantile(values, _QUANTILES, method="lower") if len(values) else [])


def _statistic(sums: Array, counts: Array) -> Array:
    return np.where(counts >= _MIN_ROWS, sums / np.sqrt(np.maximum(counts, 1)), 0.0)
