"""Synthetic rows of a table, in which every cell is a copy of a real cell of its column.

So types, categories, missing values and ranges stay valid without being understood. Numbers are
perturbed as normal scores, which keeps skewed and mostly-zero columns in shape, and are then
rounded to the nearest real value. The row that a cell is copied from is called its donor.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors

from seedwise.core.containers import column_names, columns_of, is_rows, recombine_cells
from seedwise.core.types import Array

_NEIGHBOURS = 10
_SEARCH_BLOCK = 2500  # Neighbours are sought within random blocks of this many rows.
_MAX_LEVELS = 12  # In that search, rarer levels of a category share a direction.
_GRID, _MAX_Z = 2048, 4.5  # Scores are rounded to a grid this fine and this wide.
_MAX_SWAPPED, _MAX_JITTER = 0.5, 0.8


class TableSampler:
    """Four moves in equal parts: swap cells or add noise, among all rows or among neighbours.

    The global moves cover where new rows might fall, and the local ones keep near the data.
    """

    def __init__(self, X: Any, rng: np.random.Generator) -> None:
        columns = columns_of(X)
        self.X, self.rng, self.rows, self.width = X, rng, len(columns[0]), len(columns)
        variables, self.variable_of = _variables(columns)
        numeric = [i for i, values in enumerate(variables) if values.dtype.kind == "f"]
        self.numeric, self.count = np.array(numeric, int), len(variables)
        numbers = np.reshape([variables[i] for i in numeric], (-1, self.rows))
        self.missing, self.scores = np.isnan(numbers), _normal_scores(numbers)
        nearest = [*map(_nearest_rows, self.scores, self.missing)]
        self.nearest = np.array(nearest, np.int32).reshape(-1, _GRID)
        levels = [_indicators(values) for values in variables if values.dtype.kind != "f"]
        self.neighbours = _neighbours(np.vstack([self.scores, *levels]).T, rng)

    @staticmethod
    def accepts(X: Any) -> bool:
        """Whether all rows have the same columns, with a number or a level in each cell."""
        if column_names(X) is not None:
            return bool(column_names(X))
        if not hasattr(X, "shape") and len({len(row) if is_rows(row) else None for row in X}) > 1:
            return False
        cells = np.asarray(X) if hasattr(X, "shape") else np.asarray(X, object)
        plain = cells.dtype != object or all(isinstance(cell, Hashable) for cell in cells.flat)
        return bool(cells.size) and plain

    def around(self, bases: Array) -> Any:
        moves = (self._swap, self._swap_nearby, self._jitter, self._jitter_nearby)
        donors = np.empty((self.count, len(bases)), np.int32)
        for i, move in enumerate(moves):
            donors[:, i :: len(moves)] = move(bases[i :: len(moves)].astype(np.int32))
        return recombine_cells(self.X, donors[self.variable_of])

    def _swap(self, bases: Array) -> Array:
        anyone = self.rng.integers(self.rows, size=(self.count, len(bases)), dtype=np.int32)
        return self._mix(bases, anyone, self._strength(bases, _MAX_SWAPPED))

    def _swap_nearby(self, bases: Array) -> Array:
        return self._mix(bases, self._draw_neighbours(bases, self.count), self._strength(bases, 1))

    def _jitter(self, bases: Array) -> Array:
        """Add noise with the columns' own covariance, and shrink so as to keep their variance."""
        h = self._strength(bases, _MAX_JITTER)
        one, other = self.rng.integers(self.rows, size=(2, len(bases)))
        noise = (self.scores[:, one] - self.scores[:, other]) * 0.5**0.5
        moved = np.sqrt(1 - h * h) * self.scores[:, bases] + h * noise
        return self._round_to_donors(np.tile(bases, (self.count, 1)), bases, moved)

    def _jitter_nearby(self, bases: Array) -> Array:
        h, (one, other) = self._strength(bases, 1), self._draw_neighbours(bases, 2)
        moved = self.scores[:, bases] + h * (self.scores[:, one] - self.scores[:, other])
        return self._round_to_donors(self._mix(bases, one, h / 2), bases, moved)

    def _strength(self, bases: Array, limit: float) -> Array:
        return limit * self.rng.random(len(bases), np.float32)

    def _draw_neighbours(self, bases: Array, each: int) -> Array:
        picks = self.rng.integers(_NEIGHBOURS, size=(each, len(bases)), dtype=np.int32)
        return np.asarray(self.neighbours.take(bases * _NEIGHBOURS + picks))

    def _mix(self, bases: Array, others: Array, probability: Array) -> Array:
        draws = self.rng.random((self.count, len(bases)), np.float32)
        return np.where(draws < probability, others, bases)

    def _round_to_donors(self, donors: Array, bases: Array, scores: Array) -> Array:
        """Give each number the donor whose score is nearest. A missing value stays missing."""
        cells = np.clip((scores + _MAX_Z) * (_GRID / 2 / _MAX_Z), 0, _GRID - 1).astype(np.intp)
        found = np.take_along_axis(self.nearest, cells, axis=1)
        donors[self.numeric] = np.where(self.missing[:, bases], bases, found)
        return donors


def _variables(columns: list[Array]) -> tuple[list[Array], list[int]]:
    """The table's variables, as floats or integer levels, and each column's variable.

    Adjacent two-valued columns that are never on together are one one-hot encoded category.
    """
    variables: list[Array] = []
    variable_of, levels = [], None
    for column in columns:
        on = _as_indicator(column)
        if on is not None and levels is not None and not levels[on].any():
            levels[on] = levels.max() + 1
            variables[-1] = levels
        else:
            levels = None if on is None else on.astype(int)
            variables.append(column if column.dtype.kind == "f" else pd.factorize(column)[0] + 1)
        variable_of.append(len(variables) - 1)
    return variables, variable_of


def _as_indicator(column: Array) -> Array | None:
    """Where a two-valued column has its higher value. None for any other column."""
    if column.dtype.kind != "f":
        return None
    on = column > column.min()
    return on if np.where(on, column == column.max(), column == column.min()).all() else None


def _normal_scores(numbers: Array) -> Array:
    """Each variable's ranks as normal quantiles with mean zero. Missing values get zero."""
    ranks, known = rankdata(numbers, axis=1, nan_policy="omit"), ~np.isnan(numbers)
    count = np.maximum(known.sum(axis=1, keepdims=True), 1)
    scores = np.nan_to_num(ndtri((ranks - 0.5) / count))
    return np.asarray((scores - scores.sum(axis=1, keepdims=True) / count) * known, np.float32)


def _nearest_rows(scores: Array, missing: Array) -> Array:
    """For each cell of the grid, a row whose score is nearest to it."""
    rows = np.flatnonzero(~missing | missing.all())
    levels, first = np.unique(scores[rows], return_index=True)
    centres = (np.arange(_GRID) + 0.5) * (2 * _MAX_Z / _GRID) - _MAX_Z
    return np.asarray(rows[first[np.searchsorted((levels[1:] + levels[:-1]) / 2, centres)]])


def _indicators(levels: Array) -> Array:
    ranks = np.argsort(np.argsort(-np.bincount(levels), kind="stable"))[levels] % _MAX_LEVELS
    return np.asarray(ranks == np.arange(ranks.max() + 1)[:, None], np.float32)


def _neighbours(points: Array, rng: np.random.Generator) -> Array:
    found = np.empty((len(points), _NEIGHBOURS), np.int32)
    for block in np.array_split(rng.permutation(len(points)), -(-len(points) // _SEARCH_BLOCK)):
        count = min(_NEIGHBOURS + 1, len(block))
        search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points[block])
        nearest = search.kneighbors(points[block], return_distance=False)
        found[block] = block[nearest[:, np.arange(1, _NEIGHBOURS + 1) % count]]
    return found
