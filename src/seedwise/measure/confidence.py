"""How sure probabilities are, and whether they are right to be."""

import numpy as np

from seedwise.core.pool import Pool
from seedwise.core.types import Array

_BINS = 10


def entropy(pool: Pool, outputs: Array) -> Array:
    """In nats, over the last axis. The labels of a multi-label row add up."""
    sides = (outputs, 1 - outputs) if pool.kind == "multilabel" else (outputs,)
    least = np.finfo(outputs.dtype).tiny
    return np.asarray(0.0 - sum(np.vecdot(p, np.log(np.maximum(p, least))) for p in sides))


def confidence(pool: Pool, outputs: Array, decisions: Array) -> Array:
    """Members x rows: the probability given to each decision."""
    if pool.kind == "multilabel":
        return np.asarray(np.where(decisions, outputs, 1 - outputs).prod(axis=2))
    return np.take_along_axis(outputs, decisions[..., None], axis=2)[..., 0]


def calibration_gaps(sure: Array, right: Array) -> Array:
    """Members x ten bins of equal width: right decisions less confidence, summed over the rows."""
    edges, pairs = np.arange(1, _BINS) / _BINS, zip(sure, right, strict=True)
    return np.array([np.bincount(np.digitize(p, edges, True), r - p, _BINS) for p, r in pairs])


def calibration_error(gaps: Array, rows: int) -> Array:
    return np.asarray(np.abs(gaps).sum(axis=1) / rows)
