"""Read hard labels at a cost that does not grow with the number of classes."""

from collections.abc import Iterator

import numpy as np

from seedwise.core.kinds import row_blocks
from seedwise.core.pool import Pool
from seedwise.core.types import Array

_MANY = 1000


def has_many_labels(pool: Pool) -> bool:
    """Whether its one-hot outputs are too wide to be worth making."""
    return pool.kind == "labels" and len(pool.classes) > _MANY


def narrow_blocks(pool: Pool, *, in_pairs: bool = False) -> Iterator[tuple[slice, Array]]:
    """``pool.blocks()``, for figures that ignore the order of columns, and columns of zeros.

    Among many labels, each row keeps only the columns of those that it was given.
    """
    if not has_many_labels(pool):
        yield from pool.blocks(in_pairs=in_pairs)
        return
    from scipy.stats import rankdata

    for part in row_blocks(pool.n_members, pool.n_rows, pool.n_members):
        places = rankdata(pool.decisions()[:, part], "dense", axis=0) - 1
        yield part, np.asarray(places[..., None] == np.arange(places.max() + 1), float)


def decide_block(pool: Pool, part: slice, block: Array) -> Array:
    """The members' decisions on a block, which may be a narrow one."""
    return pool.decisions()[:, part] if pool.kind == "labels" else pool.decision_rule(block)


def agreement(labels: Array) -> Array:
    """From members x rows to members x members: the share of rows given the same label."""
    return np.array([(labels == member).mean(axis=1) for member in labels])
