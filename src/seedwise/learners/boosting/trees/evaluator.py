"""Evaluate thousands of trees on many rows, with one bit for each row.

A library walks a tree row by row, and spends its time on mispredicted branches. Here a set of rows
is a bit string, so that one operation on a 64-bit word sends 64 rows through a split.

Number a tree's leaves from left to right, and let ``beyond[p]`` be the rows whose leaf is number p
or later. A split whose leaves run from ``first`` up to ``end``, and whose right child's begin at
``middle``, gives ``beyond[middle] = beyond[end] | (beyond[first] & goes_right)``. Bit b of a row's
leaf number is then the parity of the sets ``beyond[k * 2**b]`` that hold the row.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from seedwise.core.types import Array, Model
from seedwise.learners.base.trees import Nodes, Trees

MIN_ROWS = 3000
"""On fewer rows, a library's own prediction is faster."""

_WORDS_AT_ONCE = 2**18  # The sets of the trees that are evaluated together stay in the cache.
_MAX_TABLE_WORDS = 2**23
_ALL = ~np.uint64(0)


def find_leaves(read: Callable[[Model], Trees | None], model: Model, X: Any) -> list[Array] | None:
    """For each tree, the leaf of each row. None if the library should find them instead."""
    if X.shape[0] < MIN_ROWS or (trees := read(model)) is None:
        return None
    columns = numeric_columns([trees], X)
    return None if columns is None else [*Evaluator(trees.nodes).leaf_ids(columns)]


def numeric_columns(boosters: Sequence[Trees], X: Any) -> Sequence[Array] | None:
    """The columns as these boosters read them, or None if their library must read the rows."""
    columns, levels = [], []
    if isinstance(X, pd.DataFrame):
        for _, column in X.items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                levels.append(column.cat.categories.tolist())
                column = column.cat.codes.where(column.notna()).astype(float)
            columns.append(column.to_numpy())
    elif isinstance(X, np.ndarray) and X.ndim == 2:
        columns = list(X.T if X.dtype.kind not in "iu" else X.T.astype(np.float32))
    if not columns or any(column.dtype.kind not in "biuf" for column in columns):
        return None
    if levels and not all(trees.knows_levels(levels) for trees in boosters):
        return None
    with np.errstate(over="ignore"):
        return [column.astype(boosters[0].dtype, copy=False) for column in columns]


class Evaluator:
    """Finds the leaf that each row reaches in each tree."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes, self.n_trees = nodes, len(nodes.roots)
        by_depth, tree = nodes.walk()
        count, first = np.ones_like(tree), np.zeros_like(tree)  # Of the leaves below each node.
        for splits in reversed(by_depth):
            count[splits] = count[nodes.left[splits]] + count[nodes.right[splits]]
        for splits in by_depth:
            first[nodes.left[splits]] = first[splits]
            first[nodes.right[splits]] = first[splits] + count[nodes.left[splits]]

        self._max_leaves, self._max_depth = int(count.max()), max(1, len(by_depth))
        self._splits = splits = np.concatenate([np.zeros(0, int), *by_depth])
        self._tree = tree[splits]
        self._depth = np.repeat(np.arange(len(by_depth)), [*map(len, by_depth)])
        self._bounds = first[splits], first[nodes.right[splits]], first[splits] + count[splits]
        leaves = np.flatnonzero((nodes.left < 0) & (tree >= 0))  # Pruned nodes are in no tree.
        self._leaf_nodes = np.zeros((self.n_trees, self._max_leaves), int)
        self._leaf_nodes[tree[leaves], first[leaves]] = leaves

    def leaf_ids(self, columns: Sequence[Array]) -> Array:
        """The library's index of each leaf that is reached, as trees x rows."""
        ids = self._nodes.leaf_ids[self._leaf_nodes]
        ids = ids.astype(np.min_scalar_type(ids.max()))
        found = np.empty((self.n_trees, len(columns[0])), ids.dtype)
        for tree, rows, leaves in self._leaves(columns):
            ids[tree].take(leaves, out=found[tree, rows], mode="clip")
        return found

    def sums(self, columns: Sequence[Array], outputs: Array) -> Array:
        """Sums of leaf values, as outputs x rows. Tree ``t`` adds to the output ``outputs[t]``."""
        values = self._nodes.values[self._leaf_nodes]
        totals = np.zeros((outputs.max() + 1, len(columns[0])))
        for tree, rows, leaves in self._leaves(columns):
            totals[outputs[tree], rows] += values[tree].take(leaves)
        return totals

    def _leaves(self, columns: Sequence[Array]) -> Iterator[tuple[int, slice, Array]]:
        """For each block of rows and each tree, the leaves by their number from the left."""
        total, step = len(columns[0]), 64 * max(1, _MAX_TABLE_WORDS // self._conditions.count)
        for start in range(0, total, step):
            rows = slice(start, min(start + step, total))
            goes_right = self._conditions.table([column[rows] for column in columns])
            for tree, leaves in enumerate(self._descend(goes_right)):
                yield tree, rows, leaves[: rows.stop - start]

    def _descend(self, goes_right: Array) -> Iterator[Array]:
        """Take a few trees at a time, and in those all the splits of one depth at once."""
        words, height, depths = goes_right.shape[1], self._max_leaves + 1, self._max_depth
        step = max(1, _WORDS_AT_ONCE // (height * words))
        starts = range(0, self.n_trees, step)
        stage = self._tree // step * depths + self._depth
        order = np.argsort(stage, kind="stable")
        edges = np.searchsorted(stage[order], np.arange(len(starts) * depths + 1)).tolist()
        first, middle, end = ((self._tree % step * height + bound)[order] for bound in self._bounds)
        condition = self._conditions.of_split[order]
        for i, start in enumerate(starts):
            beyond = np.zeros((min(step, self.n_trees - start), height, words), np.uint64)
            beyond[:, 0] = _ALL
            flat = beyond.reshape(-1, words)
            for a, b in pairwise(edges[i * depths : (i + 1) * depths + 1]):
                if a == b:
                    break
                rows = goes_right.take(condition[a:b], axis=0)
                rows &= flat.take(first[a:b], axis=0)
                rows |= flat.take(end[a:b], axis=0)
                flat[middle[a:b]] = rows
            leaves = np.zeros((len(beyond), 64 * words), np.min_scalar_type(self._max_leaves))
            for bit in reversed(range((self._max_leaves - 1).bit_length())):
                parity = np.bitwise_xor.reduce(beyond[:, 2**bit :: 2**bit], axis=1)
                leaves += leaves
                leaves += np.unpackbits(parity.view(np.uint8), axis=1, bitorder="little")
            yield from leaves

    @cached_property
    def _conditions(self) -> "_Conditions":
        return _Conditions(self._nodes, self._splits)


class _Conditions:
    """The distinct conditions of some splits. Each is held twice: missing values go right, or left.

    Attributes:
        of_split: The index of each split's condition.
        count: The number of conditions.
    """

    def __init__(self, nodes: Nodes, splits: Array) -> None:
        self._by_column: list[tuple[int, Array]] = []
        self.of_split, self.count = np.empty(len(splits), int), 1
        features = nodes.features[splits]
        order = np.argsort(features, kind="stable")
        columns, starts = np.unique(features[order], return_index=True)
        for column, places in zip(columns.tolist(), np.split(order, starts)[1:], strict=True):
            own = splits[places]
            numeric = nodes.categories[own[0]] is None
            tests = (nodes.thresholds if numeric else nodes.categories)[own]
            distinct, index = np.unique(tests, return_inverse=True)
            self.of_split[places] = (
                self.count + index + len(distinct) * nodes.missing_goes_left[own]
            )
            self._by_column.append((column, distinct if numeric else _goes_left(distinct)))
            self.count += 2 * len(distinct)

    def table(self, columns: Sequence[Array]) -> Array:
        """The rows that go right under each condition, as conditions x words."""
        row = np.arange(len(columns[0]))
        word, bit = row // 64, np.uint64(1) << (row % 64).astype(np.uint64)
        words = int(word[-1]) + 1
        table, start = np.empty((self.count, words), np.uint64), 1
        for column, tests in self._by_column:
            values, n_bins = columns[column], tests.shape[-1]
            if tests.ndim == 1:
                bins = np.searchsorted(tests, values)
            else:
                bins = np.where((values >= 0) & (values < n_bins), values, n_bins).astype(int)
            bins[np.isnan(values)] = n_bins + 1
            in_bin = np.zeros((n_bins + 2, words), np.uint64)
            np.add.at(in_bin.reshape(-1), bins * words + word, bit)
            right = table[start : start + len(tests)]
            if tests.ndim == 1:
                np.invert(np.bitwise_or.accumulate(in_bin[:n_bins]), out=right)
            else:
                right[:] = _ALL
                for code in np.flatnonzero(in_bin[:n_bins].any(axis=1)):
                    right[tests[:, code]] ^= in_bin[code]
            start += 2 * len(tests)
            np.bitwise_and(right, ~in_bin[-1], out=table[start - len(tests) : start])
        return table


def _goes_left(categories: Array) -> Array:
    """Unpack sets of categories to a boolean array of sets x codes."""
    width = int(categories.max()).bit_length() // 8 + 1
    packed = np.frombuffer(b"".join(s.to_bytes(width, "little") for s in categories), np.uint8)
    return np.unpackbits(packed.reshape(-1, width), axis=1, bitorder="little").view(bool)
