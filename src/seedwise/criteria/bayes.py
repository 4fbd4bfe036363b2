"""The exact evidence of a linear or kernel model, and its predictive variance.

With likelihood exp(-|residual|^2 / (2 gamma)) and prior exp(-|weights|^2 / (2 tau)), each output is
Gaussian with covariance tau G + gamma I. An intercept has a flat prior, and is integrated out.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.criteria.factorisation import Factorisation
from seedwise.criteria.records import Criterion

_REACH = np.linspace(-36, 36, 145)  # In natural logarithms, around a temperature's own scale.


def evidence(whole: Factorisation, gamma: float | None, tau: float | None) -> Criterion:
    """A temperature that is None is set to its best value."""
    if not (gamma is None or 0 <= gamma < math.inf) or not (tau is None or 0 < tau < math.inf):
        raise InputError("A temperature is out of range.", "Give gamma from 0, and tau above 0.")
    found, _, findings = whole.merged if gamma == 0 else (whole, None, tuple[Finding, ...]())
    if gamma == 0 and found.rank < found.rows:
        raise InputError("Without noise, a singular kernel has no evidence.", "Give gamma above 0.")
    spare, size = found.rows - found.rank, found.rows * found.outputs
    counts = found.outputs * np.append(np.ones(found.rank), [spare] * (spare > 0))
    spectrum = np.append(found.eigenvalues, [0] * (spare > 0))
    squares = np.append(
        np.square(found.coordinates).sum(axis=1), [np.square(found.beyond).sum()] * (spare > 0)
    )
    if not squares.any():
        raise InputError("The targets are all alike, so there is nothing to fit.", "Check y.")

    def terms(gamma: float, tau: float) -> dict[str, float]:
        variances = tau * spectrum + gamma
        volume = -float(counts @ np.log(2 * math.pi * variances)) / 2
        return {"fit": -float((squares / variances).sum()) / 2, "volume": volume}

    def at_ratio(ratio: float) -> tuple[float, float]:
        best_tau = float((squares / (spectrum + ratio)).sum()) / size
        return ratio * best_tau, best_tau

    def best(pair: Callable[[float], tuple[float, float]], scale: float) -> tuple[float, float]:
        def loss(step: float) -> float:
            return -sum(terms(*pair(scale * math.exp(step))).values())

        near = _REACH[np.argmin([*map(loss, _REACH)])]
        refined = minimize_scalar(loss, bounds=(near - 0.5, near + 0.5), options={"xatol": 1e-10})
        return pair(scale * math.exp(refined.x))

    power, typical = float(squares.sum()) / size, float(found.eigenvalues.mean())
    if gamma is not None and tau is not None:
        chosen = gamma, tau
    elif gamma is not None:
        chosen = best(lambda value: (gamma, value), power / typical)
    elif tau is not None:
        chosen = best(lambda value: (value, tau), power)
    else:
        chosen = best(at_ratio, typical)
    if gamma is None and spare and chosen[0] < 1e-12 * power:
        message = "The rows are fitted exactly with room to spare, as when some are duplicates."
        findings += (
            Finding("unbounded", f"{message} The evidence has no maximum.", "Give gamma."),
        )
    details = {"gamma": chosen[0], "tau": chosen[1]}
    return Criterion.of(
        "log evidence", terms(*chosen), constraints=size, details=details, findings=findings
    )


def variance(whole: Factorisation, new: Any) -> Array:
    """Of the function at new rows, without noise: tau (k(x, x) - k' (G + gamma / tau)^-1 k).

    An interpolator has no noise, and a ridge gives gamma / tau. Otherwise the evidence sets both.
    A Gaussian process has its own tau.
    """
    found, design = whole.merged[0], whole.merged[0].design
    if design.ridge or found.interpolates:
        ratio = design.ridge
        unexplained = np.square(found.beyond).sum() / (ratio or 1)
        tau = (found.squared_norm + unexplained) / (found.rows * found.outputs)
    else:
        gamma, tau = evidence(found, None, None).details.values()
        assert gamma is not None
        assert tau is not None
        ratio = gamma / tau
    tau = design.prior or tau
    cross, own = design.kernel_with(new)
    if design.intercept:  # As for centred features.
        means = design.matrix @ design.matrix.mean(axis=0, dtype=float)
        own = own - 2 * cross.mean(axis=1) + means.mean() + ratio / len(means)
        cross = cross - means
    known = np.square(cross @ found.basis) @ (1 / (found.eigenvalues + ratio))
    return np.asarray(tau * np.maximum(own - known, 0))
