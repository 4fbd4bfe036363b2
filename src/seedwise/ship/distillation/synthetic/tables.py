"""New rows of a table, in which every cell is a copy of a real cell of its column.

So types, categories, gaps and ranges stay valid without being understood. Numbers move as normal
scores, which keeps skewed and mostly-zero columns in shape, and land on the nearest real value.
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
_SEARCHED = 2500  # Neighbours are sought within random blocks of this many rows.
_LEVELS_APART = 12  # In that search, rarer levels of a category share a direction.
_GRID, _REACH = 2048, 4.5  # Scores are rounded to a grid this fine and this wide.
_MOST_SWAPPED, _MOST_JITTER = 0.5, 0.8


class TableRows:
    """Four moves in equal parts: swap and jitter, each among all rows and among neighbours.

    The wide moves cover what real rows might reach; the near ones keep to where they lie.
    """

    def __init__(self, X: Any, rng: np.random.Generator) -> None:
        columns = columns_of(X)
        self.X, self.rng, self.rows, self.width = X, rng, len(columns[0]), len(columns)
        variables, self.variable_of = _variables(columns)
        numeric = [i for i, values in enumerate(variables) if values.dtype.kind == "f"]
        self.numeric, self.count = np.array(numeric, int), len(variables)
        numbers = np.reshape([variables[i] for i in numeric], (-1, self.rows))
        self.gaps, self.scores = np.isnan(numbers), _normal_scores(numbers)
        nearest = [_nearest_rows(s, gaps) for s, gaps in zip(self.scores, self.gaps, strict=True)]
        self.nearest = np.array(nearest, np.int32).reshape(-1, _GRID)
        levels = [_indicators(values) for values in variables if values.dtype.kind != "f"]
        self.neighbours = _neighbours(np.vstack([self.scores, *levels]).T, rng)

    @staticmethod
    def describes(X: Any) -> bool:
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
        return self._mixed(bases, anyone, self._strength(bases, _MOST_SWAPPED))

    def _swap_nearby(self, bases: Array) -> Array:
        return self._mixed(bases, self._near(bases, self.count), self._strength(bases, 1))

    def _jitter(self, bases: Array) -> Array:
        """Noise with the columns' own covariance, and a shrink that leaves their spread alone."""
        h = self._strength(bases, _MOST_JITTER)
        one, other = self.rng.integers(self.rows, size=(2, len(bases)))
        noise = (self.scores[:, one] - self.scores[:, other]) * 0.5**0.5
        moved = np.sqrt(1 - h * h) * self.scores[:, bases] + h * noise
        return self._landed(np.tile(bases, (self.count, 1)), bases, moved)

    def _jitter_nearby(self, bases: Array) -> Array:
        h, (one, other) = self._strength(bases, 1), self._near(bases, 2)
        moved = self.scores[:, bases] + h * (self.scores[:, one] - self.scores[:, other])
        return self._landed(self._mixed(bases, one, h / 2), bases, moved)

    def _strength(self, bases: Array, most: float) -> Array:
        return most * self.rng.random(len(bases), np.float32)

    def _near(self, bases: Array, each: int) -> Array:
        picks = self.rng.integers(_NEIGHBOURS, size=(each, len(bases)), dtype=np.int32)
        return np.asarray(self.neighbours.take(bases * _NEIGHBOURS + picks))

    def _mixed(self, bases: Array, others: Array, chance: Array) -> Array:
        draws = self.rng.random((self.count, len(bases)), np.float32)
        return np.where(draws < chance, others, bases)

    def _landed(self, donors: Array, bases: Array, scores: Array) -> Array:
        """Give each number the donor whose score is nearest. A gap stays a gap."""
        cells = np.clip((scores + _REACH) * (_GRID / 2 / _REACH), 0, _GRID - 1).astype(np.intp)
        found = np.take_along_axis(self.nearest, cells, axis=1)
        donors[self.numeric] = np.where(self.gaps[:, bases], bases, found)
        return donors


def _variables(columns: list[Array]) -> tuple[list[Array], list[int]]:
    """What varies, as floats or as integer levels, and which variable each column follows.

    Adjacent two-valued columns that are never on together are one category, already encoded.
    """
    variables: list[Array] = []
    variable_of, levels = [], None
    for column in columns:
        on = _switched_on(column)
        if on is not None and levels is not None and not levels[on].any():
            levels[on] = levels.max() + 1
            variables[-1] = levels
        else:
            levels = None if on is None else on.astype(int)
            variables.append(column if column.dtype.kind == "f" else pd.factorize(column)[0] + 1)
        variable_of.append(len(variables) - 1)
    return variables, variable_of


def _switched_on(column: Array) -> Array | None:
    if column.dtype.kind != "f":
        return None
    on = column > column.min()
    return on if np.where(on, column == column.max(), column == column.min()).all() else None


def _normal_scores(numbers: Array) -> Array:
    """Centred, with gaps at the centre."""
    ranks, known = rankdata(numbers, axis=1, nan_policy="omit"), ~np.isnan(numbers)
    count = np.maximum(known.sum(axis=1, keepdims=True), 1)
    scores = np.nan_to_num(ndtri((ranks - 0.5) / count))
    return np.asarray((scores - scores.sum(axis=1, keepdims=True) / count) * known, np.float32)


def _nearest_rows(scores: Array, gaps: Array) -> Array:
    """For each cell of the grid, a row whose score is nearest to it."""
    rows = np.flatnonzero(~gaps | gaps.all())
    levels, first = np.unique(scores[rows], return_index=True)
    centres = (np.arange(_GRID) + 0.5) * (2 * _REACH / _GRID) - _REACH
    return np.asarray(rows[first[np.searchsorted((levels[1:] + levels[:-1]) / 2, centres)]])


def _indicators(levels: Array) -> Array:
    ranks = np.argsort(np.argsort(-np.bincount(levels), kind="stable"))[levels] % _LEVELS_APART
    return np.asarray(ranks == np.arange(ranks.max() + 1)[:, None], np.float32)


def _neighbours(points: Array, rng: np.random.Generator) -> Array:
    found = np.empty((len(points), _NEIGHBOURS), np.int32)
    for block in np.array_split(rng.permutation(len(points)), -(-len(points) // _SEARCHED)):
        count = min(_NEIGHBOURS + 1, len(block))
        search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points[block])
        nearest = search.kneighbors(points[block], return_distance=False)
        found[block] = block[nearest[:, np.arange(1, _NEIGHBOURS + 1) % count]]
    return found
