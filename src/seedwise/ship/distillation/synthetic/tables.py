"""Synthetic rows of a table, in which every cell is a copy of a real cell of its column.

So types, categories, missing values and ranges stay valid without being understood. Numbers are
perturbed as normal scores, which keeps skewed and mostly-zero columns in shape, and are then
rounded to the nearest real value. The row that a cell is copied from is called its donor.
"""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors

from seedwise.core.containers import column_names, columns_of, is_rows, recombine_cells
from seedwise.core.hashing import mix_bits
from seedwise.core.types import Array

_NEIGHBOURS = 10
# Neighbours are sought within random blocks of about this many rows, fewer in a large table.
_SEARCH_BLOCK_RANGE, _PAIRS_TO_SEARCH = (700, 2200), 4e7
_RING_BITS, _SLOT_BITS = 16, 4  # The bits of a draw that picks any row, and a neighbour.
_MAX_LEVELS = 12  # In that search, rarer levels of a category share a direction.
_GRID, _MAX_Z = 2048, 4.5  # Scores are rounded to a grid this fine and this wide.
_MAX_SWAPPED, _MAX_JITTER = 0.5, 0.8


class _Draws:
    """Random numbers as ``each`` x rows, by multiply-shift hashing of each row's own seed."""

    def __init__(self, seeds: Array) -> None:
        self._seeds = seeds

    def integers(self, each: int, bits: int) -> Array:
        self._seeds = mix_bits(self._seeds)
        odd = mix_bits(np.arange(1, each + 1)).astype(np.uint32) | 1
        return np.asarray(odd[:, None] * self._seeds.astype(np.uint32) >> 32 - bits).view(np.int32)

    def fractions(self, each: int) -> Array:
        return self.integers(each, 24).astype(np.float32) / 2**24


class TableSampler:
    """Four moves in equal parts: swap cells or add noise, among all rows or among neighbours.

    The global moves cover where new rows might fall, and the local ones keep near the data.
    Other rows are picked by consistent hashing of their keys, so few picks change with the table.
    """

    def __init__(self, X: Any, keys: Array) -> None:
        columns = columns_of(X)
        self.X, self.rows, self.width = X, len(columns[0]), len(columns)
        variables, self.variable_of = _variables(columns)
        numeric = [i for i, values in enumerate(variables) if values.dtype.kind == "f"]
        self.numeric, self.count = np.array(numeric, int), len(variables)
        numbers = np.reshape([variables[i] for i in numeric], (-1, self.rows))
        self.missing, self.scores = np.isnan(numbers), _normal_scores(numbers)
        nearest = [*map(_nearest_rows, self.scores, self.missing)]
        self.nearest = np.array(nearest, np.int32).reshape(-1, _GRID)
        levels = [_indicators(values) for values in variables if values.dtype.kind != "f"]
        neighbours = _neighbours(np.vstack([self.scores, *levels]).T, keys)
        self.anyone, self.neighbours = _ring(keys), _fill_slots(neighbours, keys)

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

    def around(self, bases: Array, seeds: Array) -> Any:
        moves = (self._swap, self._swap_nearby, self._jitter, self._jitter_nearby)
        donors, move_of = np.empty((self.count, len(bases)), np.int32), seeds % len(moves)
        for i, move in enumerate(moves):
            rows = np.flatnonzero(move_of == i)
            donors[:, rows] = move(bases[rows].astype(np.int32), _Draws(seeds[rows]))
        return recombine_cells(self.X, donors[self.variable_of])

    def _swap(self, bases: Array, draws: _Draws) -> Array:
        anyone = self.anyone.take(draws.integers(self.count, _RING_BITS))
        return self._mix(bases, anyone, _MAX_SWAPPED * draws.fractions(1), draws)

    def _swap_nearby(self, bases: Array, draws: _Draws) -> Array:
        nearby = self._draw_neighbours(bases, self.count, draws)
        return self._mix(bases, nearby, draws.fractions(1), draws)

    def _jitter(self, bases: Array, draws: _Draws) -> Array:
        """Add noise with the columns' own covariance, and shrink so as to keep their variance."""
        h = _MAX_JITTER * draws.fractions(1)
        one, other = self.anyone.take(draws.integers(2, _RING_BITS))
        noise = (self.scores[:, one] - self.scores[:, other]) * 0.5**0.5
        moved = np.sqrt(1 - h * h) * self.scores[:, bases] + h * noise
        return self._round_to_donors(np.tile(bases, (self.count, 1)), bases, moved)

    def _jitter_nearby(self, bases: Array, draws: _Draws) -> Array:
        h, (one, other) = draws.fractions(1), self._draw_neighbours(bases, 2, draws)
        moved = self.scores[:, bases] + h * (self.scores[:, one] - self.scores[:, other])
        return self._round_to_donors(self._mix(bases, one, h / 2, draws), bases, moved)

    def _draw_neighbours(self, bases: Array, each: int, draws: _Draws) -> Array:
        slots = (bases << _SLOT_BITS) + draws.integers(each, _SLOT_BITS)
        return np.asarray(self.neighbours.take(slots))

    def _mix(self, bases: Array, others: Array, probability: Array, draws: _Draws) -> Array:
        return np.where(draws.fractions(self.count) < probability, others, bases)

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


def _neighbours(points: Array, keys: Array) -> Array:
    """The number of blocks is a power of two, so that it seldom changes as a table grows."""
    found = np.empty((len(points), _NEIGHBOURS), np.int32)
    size = np.clip(_PAIRS_TO_SEARCH / len(points), *_SEARCH_BLOCK_RANGE)
    block_of = keys % 2 ** max(0, round(math.log2(len(points) / size)))
    for block in (np.flatnonzero(block_of == index) for index in np.unique(block_of)):
        count = min(_NEIGHBOURS + 1, len(block))
        search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points[block])
        nearest = search.kneighbors(points[block], return_distance=False)
        found[block] = block[nearest[:, np.arange(1, _NEIGHBOURS + 1) % count]]
    return found


def _ring(keys: Array) -> Array:
    """For each of some evenly spaced points on the ring of keys, the row whose key comes next."""
    order, points = np.argsort(keys), np.arange(2**_RING_BITS, dtype=np.uint64) << 64 - _RING_BITS
    return order.astype(np.int32).take(np.searchsorted(keys[order], points), mode="wrap")


def _fill_slots(neighbours: Array, keys: Array) -> Array:
    """Rendezvous hashing: each of a row's slots holds the neighbour with the lowest hash there."""
    hashes = _Draws(keys).integers(2**_SLOT_BITS, 24)
    winners = np.column_stack([slot.take(neighbours).argmin(axis=1) for slot in hashes])
    return np.take_along_axis(neighbours, winners, axis=1)
