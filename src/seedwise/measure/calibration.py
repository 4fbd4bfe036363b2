"""The entropy, confidence and expected calibration error of predicted probabilities."""

import numpy as np

from seedwise.core.pool import Pool
from seedwise.core.types import Array

_BINS = 10


def entropy(pool: Pool, outputs: Array) -> Array:
    """The entropy over the last axis, in nats. It is summed over a multi-label row's labels."""
    sides = (outputs, 1 - outputs) if pool.kind == "multilabel" else (outputs,)
    tiny = np.finfo(outputs.dtype).tiny
    return np.asarray(0.0 - sum(np.vecdot(p, np.log(np.maximum(p, tiny))) for p in sides))


def confidence(pool: Pool, outputs: Array, decisions: Array) -> Array:
    """The probability that each member gives to its own decision, as members x rows."""
    if pool.kind == "multilabel":
        return np.asarray(np.where(decisions, outputs, 1 - outputs).prod(axis=2))
    return np.take_along_axis(outputs, decisions[..., None], axis=2)[..., 0]


def calibration_residuals(confidences: Array, correct: Array) -> Array:
    """Sum ``correct - confidence`` in ten confidence bins of equal width, as members x bins."""
    edges, pairs = np.arange(1, _BINS) / _BINS, zip(confidences, correct, strict=True)
    return np.array([np.bincount(np.digitize(p, edges, True), c - p, _BINS) for p, c in pairs])


def calibration_error(residuals: Array, n_rows: int) -> Array:
    """Each member's expected calibration error, from its ``calibration_residuals``."""
    return np.asarray(np.abs(residuals).sum(axis=1) / n_rows)
