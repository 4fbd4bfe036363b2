"""The exact evidence of a linear or kernel model, and its predictive variance.

With likelihood exp(-|residual|^2 / (2 gamma)) and prior exp(-|weights|^2 / (2 tau)), each output is
Gaussian with covariance tau G + gamma I. An intercept has a flat prior, and is integrated out.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.criteria.factorisation import Factorisation
from seedwise.criteria.records import Criterion

_LOG_GRID = np.linspace(-36, 36, 145)  # The search for a variance, around its natural scale.
_UNBOUNDED = Finding(
    "unbounded",
    "The evidence has no maximum: the rows are fitted exactly although the kernel is singular, as "
    "happens when some are duplicates.",
    "Give gamma.",
)


def evidence(fit: Factorisation, gamma: float | None, tau: float | None) -> Criterion:
    """Compute the log evidence, maximised over whichever of the two variances is None."""
    if not (gamma is None or 0 <= gamma < math.inf) or not (tau is None or 0 < tau < math.inf):
        raise InputError("A variance is out of range.", "Give gamma from 0, and tau above 0.")
    findings: tuple[Finding, ...] = ()
    if gamma == 0:
        fit, _, findings = fit.without_duplicates
    nullity, size = fit.rows - fit.rank, fit.rows * fit.outputs
    if gamma == 0 and nullity:
        raise InputError("Without noise, a singular kernel has no evidence.", "Give gamma above 0.")
    counts, spectrum = np.full(fit.rank, float(fit.outputs)), fit.eigenvalues
    squares = np.square(fit.coordinates).sum(axis=1)
    if nullity:  # The null space counts as one eigenvalue of zero, with that multiplicity.
        counts, spectrum = np.append(counts, fit.outputs * nullity), np.append(spectrum, 0)
        squares = np.append(squares, np.square(fit.out_of_span).sum())
    if not squares.any():
        raise InputError("The targets are all alike, so there is nothing to fit.", "Check y.")

    def terms(gamma: float, tau: float) -> dict[str, float]:
        variances = tau * spectrum + gamma
        volume = -float(counts @ np.log(2 * math.pi * variances)) / 2
        return {"fit": -float((squares / variances).sum()) / 2, "volume": volume}

    def best_at_ratio(ratio: float) -> tuple[float, float]:
        best_tau = float((squares / (spectrum + ratio)).sum()) / size
        return ratio * best_tau, best_tau

    def maximise(pair: Callable[[float], tuple[float, float]], scale: float) -> tuple[float, float]:
        """Search along the curve of (gamma, tau) that ``pair`` traces from a positive number."""

        def loss(step: float) -> float:
            return -sum(terms(*pair(scale * math.exp(step))).values())

        near = _LOG_GRID[np.argmin([*map(loss, _LOG_GRID)])]
        refined = minimize_scalar(loss, bounds=(near - 0.5, near + 0.5), options={"xatol": 1e-10})
        return pair(scale * math.exp(refined.x))

    mean_square, mean_eigenvalue = float(squares.sum()) / size, float(fit.eigenvalues.mean())
    if gamma is not None and tau is not None:
        chosen = gamma, tau
    elif gamma is not None:
        chosen = maximise(lambda value: (gamma, value), mean_square / mean_eigenvalue)
    elif tau is not None:
        chosen = maximise(lambda value: (value, tau), mean_square)
    else:
        chosen = maximise(best_at_ratio, mean_eigenvalue)
    if gamma is None and nullity and chosen[0] < 1e-12 * mean_square:
        findings += (_UNBOUNDED,)
    details = {"gamma": chosen[0], "tau": chosen[1]}
    return Criterion.of("log evidence", terms(*chosen), size, details=details, findings=findings)


def variance(fit: Factorisation, new: object) -> Array:
    """Compute the function's variance at new rows: tau (k(x, x) - k' (G + gamma / tau)^-1 k).

    The ratio gamma / tau is the ridge, which is zero for an exact interpolator. Any other model
    without a ridge takes both variances from the evidence. A Gaussian process has its own tau.
    """
    fit = fit.without_duplicates[0]
    design, ratio = fit.design, fit.design.ridge
    if design.ridge or fit.interpolates:
        unexplained = np.square(fit.out_of_span).sum() / (ratio or 1)
        tau = (fit.squared_norm + unexplained) / (fit.rows * fit.outputs)
    else:
        gamma, tau = np.array([*evidence(fit, None, None).details.values()])
        ratio = gamma / tau
    tau = design.prior_variance or tau
    cross, diagonal = design.kernel_with(new)
    if design.intercept:  # Correct the kernel to that of centred features.
        means = design.matrix @ design.matrix.mean(axis=0, dtype=float)
        diagonal = diagonal - 2 * cross.mean(axis=1) + means.mean() + ratio / len(means)
        cross = cross - means
    explained = np.square(cross @ fit.basis) @ (1 / (fit.eigenvalues + ratio))
    return np.asarray(tau * np.maximum(diagonal - explained, 0))
