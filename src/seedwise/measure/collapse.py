"""Find collapsed runs: those that ignore their input, diverged, or are unrelated to the rest."""

import numpy as np

from seedwise.core.pool import Pool
from seedwise.core.types import Array
from seedwise.measure.labels import agreement, has_many_labels

_SAMPLE_ROWS = 1000
_SPREAD_RATIO = 10  # A collapsed member varies this many times less, or more, than its peers.
_RELATED = 0.5  # Two members with a higher correlation have learnt the same signal.
_UNRELATED = 0.15
# On fewer rows than these, a healthy run may look collapsed by chance.
_MIN_ROWS_FOR_SPREAD, _MIN_ROWS_FOR_CORRELATION = 10, 30


def sample_covariance(pool: Pool, ranks: Array) -> Array:
    """The covariance of the members' outputs, on the rows that come first in a random order."""
    covariance = _covariance(pool, np.flatnonzero(ranks < _SAMPLE_ROWS))
    spread = _spread(covariance)
    if pool.n_rows > _SAMPLE_ROWS and spread.min() <= spread.max() / _SPREAD_RATIO:
        return _covariance(pool, np.arange(pool.n_rows))  # The sample may have missed a rare class.
    return covariance


def find_collapsed(pool: Pool, covariance: Array, distance: Array, unique: Array) -> Array:
    """Return a mask of the members that collapsed. This needs no labels.

    Args:
        pool: The members' predictions.
        covariance: The covariance of their outputs, as members x members.
        distance: Each member's mean distance from the pool's mean, over all rows. A member whose
            outputs vary can be called collapsed only if it is further out than the median member.
        unique: A mask of the members that are not copies. Only these are compared, since a copy
            correlates perfectly with its original and would make it look healthy.
    """
    failed = np.zeros(len(pool), bool)
    covariance, distance = covariance[np.ix_(unique, unique)], distance[unique]
    spread = _spread(covariance)
    varying = spread > 1e-6 * np.median(spread)
    if not varying.any():
        return failed
    scale = np.where(varying, spread, np.inf)
    correlation = covariance / np.outer(scale, scale)
    np.fill_diagonal(correlation, -1)
    nearest = correlation.max(axis=1)
    # The typical spread is that of the members that correlate with a peer, however small it is.
    related = nearest > _RELATED
    typical = np.median(spread[related if related.any() else varying])
    # With hard labels, only the rows outside the most common class carry information.
    effective_rows = pool.n_rows * (typical**2 / 2 if pool.kind == "labels" else 1)
    if effective_rows < _MIN_ROWS_FOR_SPREAD:
        return failed
    if len(spread) < 3:  # Of two runs that differ, only a constant one is clearly the failure.
        failed[unique] = ~varying
        return failed
    outlying = spread > typical * _SPREAD_RATIO
    if effective_rows >= _MIN_ROWS_FOR_CORRELATION and np.median(nearest) > _RELATED:
        outlying |= nearest < _UNRELATED
    flat = spread < typical / _SPREAD_RATIO
    failed[unique] = flat | (outlying & (distance > np.median(distance)))
    return failed


def _spread(covariance: Array) -> Array:
    """The standard deviation of each member's outputs from row to row."""
    return np.asarray(np.sqrt(np.maximum(covariance.diagonal(), 0)))


def _covariance(pool: Pool, rows: Array) -> Array:
    """The covariance of the members' outputs over these rows, summed over the columns."""
    if has_many_labels(pool):
        return _label_covariance(pool.decisions()[:, rows])
    origin = pool.outputs(rows[:1]).astype(float)
    products, sums = np.zeros((pool.n_members,) * 2), np.zeros(origin[:, 0].shape)
    for _, block in pool.blocks(rows):
        shifted = block - origin
        flat = shifted.reshape(len(shifted), -1)
        products += flat @ flat.T
        sums += np.ones(shifted.shape[1]) @ shifted
    return np.asarray(products - sums @ sums.T / len(rows)) / len(rows)


def _label_covariance(labels: Array) -> Array:
    """For one-hot labels, this is how often two members agree, minus the chance agreement."""
    from scipy.sparse import csr_array

    count, rows = labels.shape
    uses = csr_array((np.ones(labels.size), (np.repeat(np.arange(count), rows), labels.ravel())))
    return np.asarray(agreement(labels) - (uses @ uses.T).toarray() / rows**2)
