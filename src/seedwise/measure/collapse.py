"""Find runs that failed: those that ignore their input, blew up, or follow no shared signal."""

import numpy as np

from seedwise.core.pool import Pool
from seedwise.core.types import Array
from seedwise.measure.labels import agreement, has_many_labels

_SAMPLE_ROWS = 1000
_SPREAD_RATIO = 10  # How much flatter, or wilder, than its peers a collapsed member is.
_SHARED_SIGNAL = 0.5  # The correlation at which members are taken to have learnt the same thing.
_UNRELATED = 0.15


def collapsed(pool: Pool, ranks: Array, distance: Array) -> Array:
    """Which members collapsed. It needs no labels, and three members or more.

    Args:
        ranks: A random order of the rows, from which a sample is judged.
        distance: Each member's mean distance from the pool's mean. A member that moves with its
            input must also be further out than the median one, over all rows.
    """
    count = pool.n_members
    if count < 3:
        return np.zeros(count, bool)
    rows = np.flatnonzero(ranks < _SAMPLE_ROWS)
    covariance = _covariance(pool, rows)
    spread = np.sqrt(np.maximum(covariance.diagonal(), 0))
    moving = spread > 1e-6 * np.median(spread)
    if not moving.any():
        return np.zeros(count, bool)
    scale = np.where(moving, spread, np.inf)
    correlation = covariance / np.outer(scale, scale)
    np.fill_diagonal(correlation, -1)
    nearest = correlation.max(axis=1)
    # The yardstick is the members that have learnt what another has, however small their range.
    learnt = nearest > _SHARED_SIGNAL
    usual = np.median(spread[learnt if learnt.any() else moving])
    flat = spread < usual / _SPREAD_RATIO
    unrelated = (nearest < _UNRELATED) & (np.median(nearest) > _SHARED_SIGNAL)
    outlying = (unrelated | (spread > usual * _SPREAD_RATIO)) & (distance > np.median(distance))
    if flat.any() and len(rows) < pool.n_rows:  # A rare class may have slipped the sample.
        return collapsed(pool, np.zeros_like(ranks), distance)
    return np.asarray(flat | outlying)


def _covariance(pool: Pool, rows: Array) -> Array:
    """Members x members: how their outputs vary together from row to row, summed over columns."""
    if has_many_labels(pool):
        return _label_covariance(pool.decisions()[:, rows])
    origin = pool.outputs(rows[:1]).astype(float)
    products, sums = np.zeros((pool.n_members,) * 2), np.zeros(origin[:, 0].shape)
    for _, block in pool.blocks(rows):
        moved = block - origin
        flat = moved.reshape(len(moved), -1)
        products += flat @ flat.T
        sums += np.ones(moved.shape[1]) @ moved
    return np.asarray(products - sums @ sums.T / len(rows)) / len(rows)


def _label_covariance(labels: Array) -> Array:
    """How often two members agree, less how often they would by chance."""
    from scipy.sparse import csr_array

    count, rows = labels.shape
    uses = csr_array((np.ones(labels.size), (np.repeat(np.arange(count), rows), labels.ravel())))
    return np.asarray(agreement(labels) - (uses @ uses.T).toarray() / rows**2)
