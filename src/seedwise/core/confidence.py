"""The confidence level of every interval, and the usual interval for a mean."""

from statistics import NormalDist

import numpy as np

from seedwise.core.types import Array

ALPHA = 0.05
Z = NormalDist().inv_cdf(1 - ALPHA / 2)
"""The half-width of a normal interval, in standard errors."""


def standard_error(values: Array) -> Array:
    """The standard error of the mean along the last axis. It is infinite for a single value."""
    count = values.shape[-1]
    if count < 2:
        return np.full(values.shape[:-1], np.inf)
    return np.asarray(values.std(axis=-1, ddof=1, dtype=float) / np.sqrt(count))


def margin(error: float, count: int) -> float:
    """The half-width of Student's t interval for a mean of ``count`` values."""
    from scipy.special import stdtrit  # Analysing weight spectra must not load SciPy.

    return float(stdtrit(max(count - 1, 1), 1 - ALPHA / 2) * error)
