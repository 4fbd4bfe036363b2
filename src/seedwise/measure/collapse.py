"""Find runs that failed: those that ignore their input, blew up, or follow no shared signal."""

import numpy as np

from seedwise.core.pool import Pool
from seedwise.core.types import Array
from seedwise.measure.labels import agreement, has_many_labels

_SAMPLE_ROWS = 1000
_SPREAD_RATIO = 10  # How much flatter, or wilder, than its peers a collapsed member is.
_SHARED_SIGNAL = 0.5  # The correlation at which members are taken to have learnt the same thing.
_UNRELATED = 0.15
_ROWS_FOR_SPREAD, _ROWS_FOR_CORRELATION = 10, 30  # On fewer, a healthy run may look collapsed.


def sampled_covariance(pool: Pool, ranks: Array) -> Array:
    """Members x members: how their outputs vary together, on the first rows of a random order."""
    covariance = _covariance(pool, np.flatnonzero(ranks < _SAMPLE_ROWS))
    spread = _spread(covariance)
    if pool.n_rows > _SAMPLE_ROWS and spread.min() <= spread.max() / _SPREAD_RATIO:
        return _covariance(pool, np.arange(pool.n_rows))  # The sample may have missed a rare class.
    return covariance


def collapsed(pool: Pool, covariance: Array, distance: Array, unique: Array) -> Array:
    """Which members collapsed. It needs no labels.

    Args:
        distance: Each member's mean distance from the pool's mean. A member that moves with its
            input must also be further out than the median one, over all rows.
        unique: The members to judge, and to judge by. A copy would vouch for its original.
    """
    failed = np.zeros(len(pool), bool)
    covariance, distance = covariance[np.ix_(unique, unique)], distance[unique]
    spread = _spread(covariance)
    moving = spread > 1e-6 * np.median(spread)
    if not moving.any():
        return failed
    scale = np.where(moving, spread, np.inf)
    correlation = covariance / np.outer(scale, scale)
    np.fill_diagonal(correlation, -1)
    nearest = correlation.max(axis=1)
    # The yardstick is the members that have learnt what another has, however small their range.
    learnt = nearest > _SHARED_SIGNAL
    usual = np.median(spread[learnt if learnt.any() else moving])
    # Of hard labels, only the rows outside the commonest class say anything.
    rows = pool.n_rows * (usual**2 / 2 if pool.kind == "labels" else 1)
    if rows < _ROWS_FOR_SPREAD:
        return failed
    if len(spread) < 3:  # Of two runs that differ, only a constant one is clearly the failure.
        failed[unique] = ~moving
        return failed
    outlying = spread > usual * _SPREAD_RATIO
    if rows >= _ROWS_FOR_CORRELATION and np.median(nearest) > _SHARED_SIGNAL:
        outlying |= nearest < _UNRELATED
    flat = spread < usual / _SPREAD_RATIO
    failed[unique] = flat | (outlying & (distance > np.median(distance)))
    return failed


def _spread(covariance: Array) -> Array:
    return np.asarray(np.sqrt(np.maximum(covariance.diagonal(), 0)))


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
