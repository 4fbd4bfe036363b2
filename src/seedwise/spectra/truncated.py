"""The truncated power law, with density x^-beta exp(-lambda x) above xmin.

In u = ln(x / xmin) it is an exponential family with the statistics u and e^u, so the likelihood is
concave, and Newton's method needs only their mean and covariance, which come from quadrature.
"""

from typing import NamedTuple

import numpy as np

from seedwise.core.types import Array
from seedwise.spectra.tails import MIN_EIGENVALUES

_NODES = np.exp(np.linspace(-16, 4, 500))  # Quadrature nodes, in units of the mean of u.


class TruncatedFit(NamedTuple):
    """The fit. ``rate`` is lambda, which is 0 if a plain power law fits better than any cut-off."""

    beta: float
    rate: float
    xmin: float


NO_FIT = TruncatedFit(np.nan, np.nan, np.nan)


def fit_truncated(values: Array) -> TruncatedFit:
    """Fit positive values, largest first, from the mode of their logarithms upwards."""
    xmin = float(values[max(_mode_index(np.log(values)), MIN_EIGENVALUES - 1)])
    u = np.log(values[values >= xmin] / xmin)
    if u.std() < 1e-4:
        return NO_FIT
    observed = np.array([u.mean(), np.expm1(u).mean()])
    if observed[0] < 1 and observed[1] >= observed[0] / (1 - observed[0]):
        return TruncatedFit(1 + 1 / observed[0], 0.0, xmin)
    nodes = np.minimum(observed[0] * _NODES, 200)
    slope, rate = _maximise(np.stack([nodes, np.expm1(nodes)]), observed)
    return TruncatedFit(1 + float(slope), float(rate) / xmin, xmin)


def _mode_index(logs: Array) -> int:
    """Find the mode without bins: the middle of the narrowest range with a quarter of the data."""
    span = len(logs) // 4
    return int(np.argmin(logs[:-span] - logs[span:])) + span // 2


def _maximise(statistics: Array, observed: Array) -> Array:
    """Find the natural parameters at which the statistics' means equal the observed ones."""

    def evaluate(params: Array) -> tuple[float, Array]:
        """Return the negative log-likelihood up to a constant, and the mass at each node."""
        logs = np.log(_NODES) - params @ statistics
        total = np.logaddexp.reduce(logs)
        return float(params @ observed + total), np.exp(logs - total)

    params = np.array([0, 1 / observed[1]])
    loss, mass = evaluate(params)
    for _ in range(100):
        mean = statistics @ mass
        centred = (statistics - mean[:, None]) * np.sqrt(mass)
        step = np.linalg.solve(centred @ centred.T, mean - observed)
        if step @ (mean - observed) < 1e-14:
            break
        trials = (params + step / 2**halvings for halvings in range(50))
        better = next((t for t in trials if t[1] > 0 and evaluate(t)[0] < loss), None)
        if better is None:
            break
        params, (loss, mass) = better, evaluate(better)
    return params
