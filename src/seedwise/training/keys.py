"""Samples of rows that are decided by each row's key, and so barely change when the table does.

Two retrains that draw their samples afresh differ by all their sampling noise. With keyed samples
they share that noise, and differ only in the rows that were added or removed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from seedwise.core.hashing import mix_bits
from seedwise.core.order import content_hashes
from seedwise.core.samples import Samples
from seedwise.core.types import Array

_MAX_GROUP_SHARE = 0.05  # With a larger group, samples could not be of about equal size.
_KEPT_OF_EACH_CLASS = 2


@dataclass(frozen=True)
class RowKeys:
    """A key for each row, or for each of a ranker's queries.

    Attributes:
        hashes: The keys. Rows of one group share theirs.
        optional: Which rows may be left out. A few of each class may not, so every fit sees all.
        duplicated: The share of rows that have exactly one copy, which a fold can part them from.
    """

    hashes: Array
    optional: Array
    duplicated: float

    @classmethod
    def of(cls, rows: Samples, classifies: bool) -> Self:
        """Key rows by their group if all groups are small, and otherwise by their content."""
        grouped = rows.groups is not None and rows.queries is None
        if grouped and _count_within(rows.groups).max() < _MAX_GROUP_SHARE * rows.size:
            hashes, duplicated = content_hashes(rows.groups), 0.0
        else:
            # Copies of a row count separately, or a sample would lose all of them at once.
            hashes = rows.content_keys()
            duplicated = (
                2 * float((np.unique(hashes, return_counts=True)[1] == 2).sum()) / rows.size
            )
            hashes = distinct_keys(hashes)
        optional = np.ones(len(hashes), bool)
        if classifies and rows.queries is None:
            order = np.argsort(hashes, kind="stable")
            optional[order] = _count_within(np.ravel(rows.y)[order]) >= _KEPT_OF_EACH_CLASS
        return cls(hashes, optional, duplicated)

    def block(self, salt: int, index: int, count: int, among: Array | None = None) -> Array:
        """A mask of one of ``count`` equal blocks, into which ``salt`` divides the optional rows.

        Without groups all blocks have exactly one size, so that networks can train in one stack.
        """
        eligible = self.optional if among is None else self.optional & among
        values = mix_bits(self.hashes + mix_bits(np.array([salt + 1])))
        size = int(eligible.sum()) // count
        if not size:
            return np.zeros_like(eligible)
        low, high = index * size, (index + 1) * size - 1
        first, last = np.partition(values[eligible], [low, high])[[low, high]]
        return np.asarray(eligible & (values >= first) & (values <= last))


def distinct_keys(hashes: Array) -> Array:
    """Keys from hashes of the rows' content, which differ between the copies of a row too."""
    return mix_bits(hashes + _count_within(hashes).astype(np.uint64))


def _count_within(values: Array) -> Array:
    """For each value, how many equal ones come before it."""
    return np.asarray(pd.Series(values).groupby(values).cumcount())
