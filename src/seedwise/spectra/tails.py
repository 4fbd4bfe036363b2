"""The exponent of a power-law tail, with the doubt about where the tail begins.

Above the (k+1)-th largest value, Hill's estimate of 1 / (alpha - 1) is the mean of
ln(x_j / x_{k+1}), and its logarithm has a variance of about 1 / k. The usual fit (Clauset, Shalizi
and Newman 2009) keeps the one k whose Kolmogorov distance D is least, and jumps when another k
wins by a hair. Here every k has a say, in proportion to D^-6 and evenly in ln k, and the spread of
their answers is added to the variance.
"""

from typing import NamedTuple

import numpy as np

from seedwise.core.types import Array

FEWEST = 8
"""Eigenvalues that a fit needs."""

_CANDIDATES = 64
_SHARPNESS = 6


class Tail(NamedTuple):
    """
    Attributes:
        doubt: The standard deviation of ln(alpha - 1).
        xmin, size, distance: The start, length and Kolmogorov distance of the best single tail.
    """

    alpha: float
    doubt: float
    xmin: float
    size: int
    distance: float

    @property
    def interval(self) -> tuple[float, float]:
        factor = float(np.exp(1.96 * self.doubt))
        return 1 + (self.alpha - 1) / factor, 1 + (self.alpha - 1) * factor


NO_TAIL = Tail(np.nan, np.nan, np.nan, 0, np.nan)


def fit_tail(values: Array) -> Tail:
    """From positive values, largest first. There is no tail if they are too few, or all alike.

    >>> round(fit_tail((np.arange(1000) + 0.5) ** -0.5).alpha, 1)
    3.0
    """
    if len(values) < FEWEST:
        return NO_TAIL
    logs = np.log(values)
    sizes = np.unique(np.geomspace(FEWEST - 1, len(logs) - 1, _CANDIDATES).round().astype(int))
    slopes = np.cumsum(logs - logs[0])[sizes - 1] / sizes - (logs[sizes] - logs[0])
    spread = slopes > 1e-9
    if not spread.any():
        return NO_TAIL
    steps = np.diff(np.log(sizes), prepend=np.log(FEWEST - 2))[spread]
    sizes, slopes = sizes[spread], slopes[spread]
    distances = np.array([_distance(logs, *tail) for tail in zip(sizes, slopes, strict=True)])
    say = steps * distances**-_SHARPNESS
    centre = np.average(np.log(slopes), weights=say)
    variance = np.average(1 / sizes + (np.log(slopes) - centre) ** 2, weights=say)
    best = distances.argmin()
    return Tail(
        1 + float(np.exp(-centre)),
        float(np.sqrt(variance)),
        float(values[sizes[best]]),
        int(sizes[best]) + 1,
        float(distances[best]),
    )


def _distance(logs: Array, size: int, slope: float) -> float:
    above = np.exp((logs[size] - logs[:size]) / slope)
    return float(np.abs(above - (np.arange(size) + 0.5) / size).max() + 0.5 / size)
