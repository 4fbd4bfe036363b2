"""The criteria of a linear or kernel model, with n rows, m outputs, N = mn and Gram matrix G.

The IIC is from Hodgkinson, van der Heide, Salomone, Roosta and Mahoney 2023.
"""

import math

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.criteria.factorisation import Factorisation, merged_targets
from seedwise.criteria.records import Criterion, LeaveOneOut

_ILL_CONDITIONED = 1e12
_ALONE = 1e-9  # A row with no more residual freedom than this is fitted exactly.
_NEAR_THRESHOLD = Finding(
    "near_threshold",
    "The model has over half as many parameters as rows, where this criterion rewards overfitting.",
    "Use loo.",
)
_NO_CERTIFICATE = Finding(
    "no_certificate",
    "The prior's scale depends on the data, so this expression guarantees nothing.",
    "Use it to compare models.",
)


def iic(whole: Factorisation) -> Criterion:
    """log(tr(Y' G^-1 Y) / 2) + (1/n) logdet G - log N."""
    found, _, findings = whole.merged
    if not found.interpolates:
        why = f"its kernel has rank {found.rank:,}, to rounding, for {found.rows:,} rows"
        if found.rank >= found.rows:
            why = f"its ridge of {found.design.ridge:g} keeps it from doing so"
        raise InputError(
            f"The IIC is for a model that fits its rows exactly, but {why}.",
            "Use bic, or on either side of the threshold, loo or evidence.",
        )
    spectrum, size = found.eigenvalues + found.design.ridge, found.rows * found.outputs
    if not (norm := found.squared_norm):
        raise InputError("The targets are all alike, so there is nothing to fit.", "Check y.")
    terms = {"regulariser": math.log(norm / 2), "sharpness": float(np.log(spectrum).mean())}
    terms |= {"curvature": 0.0, "size": -math.log(size)}
    condition = float(spectrum.max() / spectrum.min())
    findings += conditioning(condition)
    return Criterion.of(
        "IIC", terms, constraints=size, details={"condition": condition}, findings=findings
    )


def pac_bayes(whole: Factorisation, sigma: float, delta: float) -> Criterion:
    """(m/2) [IIC + 1 + log 4 + log(1 + m tr G^-1 / (2 tr Y' G^-1 Y))], plus noise and doubt."""
    if not 0 < delta <= 1:
        raise InputError(f"delta is {delta}.", "Give a chance above 0, up to 1.")
    criterion, found = iic(whole), whole.merged[0]
    trace = found.outputs * float((1 / (found.eigenvalues + found.design.ridge)).sum())
    bracket = criterion.value + 1 + math.log(4) + math.log1p(trace / (2 * found.squared_norm))
    terms = {"complexity": found.outputs / 2 * bracket, "noise": sigma**2 / 2}
    terms["confidence"] = math.log(1 / delta) / found.rows
    findings = (*criterion.findings, _NO_CERTIFICATE)
    return Criterion.of(
        "PAC-Bayes expression", terms, constraints=criterion.constraints, findings=findings
    )


def penalised(found: Factorisation, name: str) -> Criterion:
    """-2 log likelihood at the best noise variance, plus 2 (AIC) or log N (BIC) a parameter."""
    size, freedom = found.targets.size, float(found.fitted_share.sum()) + found.design.intercept
    squares = float(np.square(_residuals(found)).sum())
    if found.merged[0].interpolates or squares <= 1e-24 * np.square(found.targets).sum():
        raise InputError(
            f"The {name} needs residuals, but this model fits its rows exactly.",
            "Use iic, or on either side of the threshold, loo or evidence.",
        )
    price = math.log(size) if name == "BIC" else 2
    terms = {"fit": size * (math.log(2 * math.pi * squares / size) + 1)}
    terms["parameters"] = price * freedom * found.outputs
    findings = (_NEAR_THRESHOLD,) * (2 * freedom > len(found.targets)) + _rank_findings(found)
    return Criterion.of(
        name, terms, constraints=size, details={"freedom": freedom}, findings=findings
    )


def loo(whole: Factorisation, copies_together: bool = False) -> LeaveOneOut:
    """e / (1 - h), or if that is 0 / 0, its limit without ridge: (G^-1 Y)_i / (G^-1)_ii."""
    found, place, findings = whole.merged
    basis, design, count = found.basis, found.design, len(found.targets)
    squares, inverse = np.square(basis), 1 / (found.eigenvalues + design.ridge)
    weights, precision = basis @ (inverse[:, None] * found.coordinates), squares @ inverse
    outside = (1 - design.intercept / count - squares.sum(axis=1)) * (found.rank < found.rows)
    alone = outside < _ALONE
    spare = np.where(alone, precision, outside + design.ridge * precision)
    residuals = np.where(alone[:, None], weights, _residuals(found)) / spare[:, None]
    if copies_together and found is whole and len(whole.copies[0]) < count:
        copy = whole.copies[1]
        times = np.bincount(copy)[copy]
        # Copies share their leverage.
        shared = 1 - times * (1 - outside - design.ridge * precision)
        lone = shared < _ALONE
        means = merged_targets(np.where(lone[:, None], weights, _residuals(found)), copy)[0][copy]
        residuals = means / np.where(lone, times * precision, shared)[:, None]
        residuals += found.targets - merged_targets(found.targets, copy)[0][copy]
    errors = np.square(residuals).sum(axis=1)
    if found.interpolates:
        own = squares @ (1 / inverse) * (1 + design.intercept / found.rows) ** 2
        leverage, influence = (
            1 / (precision * own),
            errors * precision / (found.squared_norm or 1),
        )
        findings += conditioning(float(inverse.max() / inverse.min()))
    else:
        leverage = 1 - np.where(alone, 0, outside) - design.ridge * precision
        noise = float(np.square(_residuals(found)).sum()) / (count - leverage.sum())
        influence = errors * leverage / (leverage.sum() * noise or 1)
        findings += _rank_findings(found)
    residuals = residuals[place] + whole.targets - found.targets[place]
    return LeaveOneOut.of(
        whole.targets, residuals, leverage[place], influence[place], found.interpolates, findings
    )


def conditioning(condition: float) -> tuple[Finding, ...]:
    message = f"The kernel's condition number is {condition:.0e}, so few digits can be trusted."
    finding = Finding("ill_conditioned", message, "Look for rows that are nearly duplicates.")
    return (finding,) * (condition > _ILL_CONDITIONED)


def _rank_findings(found: Factorisation) -> tuple[Finding, ...]:
    full = found.rank >= min(found.rows, found.design.matrix.shape[1])
    message = f"The kernel is singular, to rounding, and counts as {found.rank:,} parameters."
    finding = Finding("singular", message, "If it is only nearly so, give it a ridge.")
    return (finding,) * (not full and not found.design.ridge)


def _residuals(found: Factorisation) -> Array:
    shrunk = found.design.ridge / (found.eigenvalues + found.design.ridge)
    return np.asarray(found.beyond + found.basis @ (shrunk[:, None] * found.coordinates))
