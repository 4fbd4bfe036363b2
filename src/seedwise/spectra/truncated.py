"""The truncated power law, with density x^-beta exp(-lambda x) above xmin.

In u = ln(x / xmin) it is an exponential family with the statistics u and e^u, so the likelihood is
concave, and Newton's method needs only their mean and covariance, which come from quadrature.
"""

from typing import NamedTuple

import numpy as np

from seedwise.core.types import Array
from seedwise.spectra.tails import FEWEST

_NODES = np.exp(np.linspace(-16, 4, 500))  # In units of the mean of u, and evenly in ln u.


class Truncated(NamedTuple):
    """``rate`` is lambda. It is 0 where no cut-off fits better than a plain power law."""

    beta: float
    rate: float
    xmin: float


NO_FIT = Truncated(np.nan, np.nan, np.nan)


def fit_truncated(values: Array) -> Truncated:
    """From positive values, largest first, above the peak of their logarithms' density."""
    xmin = float(values[max(_peak(np.log(values)), FEWEST - 1)])
    u = np.log(values[values >= xmin] / xmin)
    if u.std() < 1e-4:
        return NO_FIT
    seen = np.array([u.mean(), np.expm1(u).mean()])
    if seen[0] < 1 and seen[1] >= seen[0] / (1 - seen[0]):
        return Truncated(1 + 1 / seen[0], 0.0, xmin)
    nodes = np.minimum(seen[0] * _NODES, 200)
    slope, rate = _maximise(np.stack([nodes, np.expm1(nodes)]), seen)
    return Truncated(1 + float(slope), float(rate) / xmin, xmin)


def _peak(logs: Array) -> int:
    """The middle of the narrowest range that holds a quarter of the values. It needs no bins."""
    span = len(logs) // 4
    return int(np.argmin(logs[:-span] - logs[span:])) + span // 2


def _maximise(statistics: Array, seen: Array) -> Array:
    def fitted(at: Array) -> tuple[float, Array]:
        """The negative log-likelihood up to a constant, and the mass at each node."""
        logs = np.log(_NODES) - at @ statistics
        total = np.logaddexp.reduce(logs)
        return float(at @ seen + total), np.exp(logs - total)

    at = np.array([0, 1 / seen[1]])
    loss, mass = fitted(at)
    for _ in range(100):
        mean = statistics @ mass
        centred = (statistics - mean[:, None]) * np.sqrt(mass)
        step = np.linalg.solve(centred @ centred.T, mean - seen)
        if step @ (mean - seen) < 1e-14:
            break
        trials = (at + step / 2**halvings for halvings in range(50))
        better = next((t for t in trials if t[1] > 0 and fitted(t)[0] < loss), None)
        if better is None:
            break
        at, (loss, mass) = better, fitted(better)
    return at
