"""Read hard labels at a cost that does not grow with the number of classes."""

from collections.abc import Iterator

import numpy as np

from seedwise.core.kinds import row_blocks
from seedwise.core.pool import Pool
from seedwise.core.types import Array

_MAX_ONE_HOT = 1000


def has_many_labels(pool: Pool) -> bool:
    """Whether the pool has hard labels of too many classes to one-hot encode them all."""
    return pool.kind == "labels" and len(pool.classes) > _MAX_ONE_HOT


def narrow_blocks(pool: Pool, *, in_pairs: bool = False) -> Iterator[tuple[slice, Array]]:
    """Like ``pool.blocks()``, for statistics that ignore column order and columns of zeros.

    If there are many labels, each row has columns only for those that some member predicted.
    """
    if not has_many_labels(pool):
        yield from pool.blocks(in_pairs=in_pairs)
        return
    from scipy.stats import rankdata

    for part in row_blocks(pool.n_members, pool.n_rows, pool.n_members):
        columns = rankdata(pool.decisions()[:, part], "dense", axis=0) - 1
        yield part, np.asarray(columns[..., None] == np.arange(columns.max() + 1), float)


def decide_block(pool: Pool, part: slice, block: Array) -> Array:
    """The members' decisions on one of the ``narrow_blocks``."""
    return pool.decisions()[:, part] if pool.kind == "labels" else pool.decision_rule(block)


def agreement(labels: Array) -> Array:
    """The fraction of rows on which two members give the same label, as members x members."""
    return np.array([(labels == member).mean(axis=1) for member in labels])
