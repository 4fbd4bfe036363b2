"""Estimate the exponent of a power-law tail, allowing for uncertainty in where it begins.

Above the (k+1)-th largest value, Hill's estimate of 1 / (alpha - 1) is the mean of
ln(x_j / x_{k+1}), and its logarithm has a variance of about 1 / k. The usual fit (Clauset, Shalizi
and Newman 2009) keeps the one k whose Kolmogorov distance D is least, and jumps when another k
wins narrowly. Here the estimates for all k are averaged, evenly in ln k and with weights
proportional to D^-6, and their spread is added to the variance.
"""

from typing import NamedTuple

import numpy as np

from seedwise.core.confidence import Z
from seedwise.core.types import Array

MIN_EIGENVALUES = 8

_CANDIDATES = 64
_WEIGHT_POWER = 6


class Tail(NamedTuple):
    """A power-law fit.

    Attributes:
        log_error: The standard error of ln(alpha - 1).
        xmin: Where the best single tail starts.
        size: The number of eigenvalues in that tail.
        distance: That tail's Kolmogorov distance.
    """

    alpha: float
    log_error: float
    xmin: float
    size: int
    distance: float

    @property
    def interval(self) -> tuple[float, float]:
        factor = float(np.exp(Z * self.log_error))
        return 1 + (self.alpha - 1) / factor, 1 + (self.alpha - 1) * factor


NO_TAIL = Tail(np.nan, np.nan, np.nan, 0, np.nan)


def fit_tail(values: Array) -> Tail:
    """Fit positive values, largest first. There is no tail if they are too few, or all alike.

    >>> round(fit_tail((np.arange(1000) + 0.5) ** -0.5).alpha, 1)
    3.0
    """
    if len(values) < MIN_EIGENVALUES:
        return NO_TAIL
    logs = np.log(values)
    grid = np.geomspace(MIN_EIGENVALUES - 1, len(logs) - 1, _CANDIDATES)
    sizes = np.unique(grid.round().astype(int))
    slopes = np.cumsum(logs - logs[0])[sizes - 1] / sizes - (logs[sizes] - logs[0])
    usable = slopes > 1e-9
    if not usable.any():
        return NO_TAIL
    steps = np.diff(np.log(sizes), prepend=np.log(MIN_EIGENVALUES - 2))[usable]
    sizes, slopes = sizes[usable], slopes[usable]
    distances = np.array([_distance(logs, *tail) for tail in zip(sizes, slopes, strict=True)])
    weights = steps * distances**-_WEIGHT_POWER
    centre = np.average(np.log(slopes), weights=weights)
    variance = np.average(1 / sizes + (np.log(slopes) - centre) ** 2, weights=weights)
    size, distance = int(sizes[distances.argmin()]), float(distances.min())
    alpha = 1 + float(np.exp(-centre))
    return Tail(alpha, float(np.sqrt(variance)), float(values[size]), size + 1, distance)


def _distance(logs: Array, size: int, slope: float) -> float:
    above = np.exp((logs[size] - logs[:size]) / slope)
    return float(np.abs(above - (np.arange(size) + 0.5) / size).max() + 0.5 / size)
