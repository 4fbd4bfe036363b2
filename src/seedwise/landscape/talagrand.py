"""The normalised Fernique-Talagrand functional of a set of points.

    gamma = inf over mu of max_i (1 / rho) integral_0^rho sqrt(ln(1 / mu(ball(w_i, r)))) dr

Every probability measure mu on the points gives an upper bound. L-BFGS minimises increasingly sharp
soft maxima over i, and the lowest bound that it meets is returned.
"""

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.spatial.distance import squareform
from scipy.special import logsumexp, softmax

from seedwise.core.types import Array

_SHARPNESS = (30, 300, 3000)
_ITERATIONS = 30


def functional(distances: Array, rho: float) -> float:
    """Compute the functional from pairwise distances, as SciPy's ``pdist`` gives them.

    >>> round(functional(np.array([0.5]), 1.0) / np.sqrt(np.log(2)).item(), 9)
    0.5
    """
    if not distances.any():
        return 0.0
    clipped = np.minimum(squareform(distances) / rho, 1)
    order = np.argsort(clipped, axis=1)
    widths = np.diff(np.take_along_axis(clipped, order, axis=1), axis=1)
    order = order[:, : np.flatnonzero(widths.any(axis=0))[-1] + 1]  # Later points lie beyond rho.
    widths, best = widths[:, : order.shape[1]], np.inf

    def soft_maximum(logits: Array, sharpness: float) -> tuple[float, Array]:
        nonlocal best
        masses = softmax(logits)
        balls = np.cumsum(masses[order], axis=1)
        heights = np.sqrt(-np.log(balls.clip(1e-300, 1 - 1e-16)))
        integrals = np.vecdot(widths, heights)
        best = min(best, integrals.max())
        slopes = softmax(sharpness * integrals)[:, None] * widths / (-2 * heights * balls)
        outward = np.cumsum(slopes[:, ::-1], axis=1)[:, ::-1]
        gradient = np.bincount(order.ravel(), outward.ravel(), len(masses))
        value = logsumexp(sharpness * integrals) / sharpness
        return value * len(masses), masses * (gradient - masses @ gradient) * len(masses)

    logits = np.zeros(len(order))
    solver = {"jac": True, "bounds": Bounds(-30, 30), "options": {"maxiter": _ITERATIONS}}
    for sharpness in _SHARPNESS:
        logits = minimize(soft_maximum, logits, (sharpness,), "L-BFGS-B", **solver).x
    return float(best)
