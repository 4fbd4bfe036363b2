"""The criteria of a linear or kernel model, with n rows, m outputs, N = mn and Gram matrix G.

The IIC is from Hodgkinson, van der Heide, Salomone, Roosta and Mahoney 2023.
"""

import math
from typing import Literal

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.criteria.factorisation import Factorisation, merge_targets
from seedwise.criteria.records import Criterion, LeaveOneOut

_MAX_CONDITION = 1e12
_EXACT_FIT = 1e-9  # A row whose leverage is within this of 1 is fitted exactly.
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


def iic(fit: Factorisation) -> Criterion:
    """Compute log(tr(Y' G^-1 Y) / 2) + (1/n) logdet G - log N."""
    fit, _, findings = fit.without_duplicates
    if not fit.interpolates:
        reason = f"its kernel has rank {fit.rank:,}, to rounding, for {fit.rows:,} rows"
        if fit.rank >= fit.rows:
            reason = f"its ridge of {fit.design.ridge:g} keeps it from doing so"
        cause = f"The IIC is for a model that fits its rows exactly, but {reason}."
        raise InputError(cause, "Use bic. Both loo and evidence apply to any fit.")
    if not (norm := fit.squared_norm):
        raise InputError("The targets are all alike, so there is nothing to fit.", "Check y.")
    size, condition = fit.rows * fit.outputs, float(fit.spectrum.max() / fit.spectrum.min())
    terms = {"regulariser": math.log(norm / 2), "sharpness": float(np.log(fit.spectrum).mean())}
    terms |= {"curvature": 0.0, "size": -math.log(size)}
    findings += condition_findings(condition)
    return Criterion.of("IIC", terms, size, details={"condition": condition}, findings=findings)


def pac_bayes(fit: Factorisation, sigma: float, delta: float) -> Criterion:
    """Compute the expression that ``calls.pac_bayes`` documents."""
    if not 0 < delta <= 1:
        raise InputError(f"delta is {delta}.", "Give a probability above 0, up to 1.")
    criterion, fit = iic(fit), fit.without_duplicates[0]
    trace = fit.outputs * float((1 / fit.spectrum).sum())
    bracket = criterion.value + 1 + math.log(4) + math.log1p(trace / (2 * fit.squared_norm))
    terms = {"complexity": fit.outputs / 2 * bracket, "noise": sigma**2 / 2}
    terms["confidence"] = math.log(1 / delta) / fit.rows
    findings = (*criterion.findings, _NO_CERTIFICATE)
    return Criterion.of("PAC-Bayes expression", terms, criterion.constraints, findings=findings)


def penalised_deviance(fit: Factorisation, name: Literal["AIC", "BIC"]) -> Criterion:
    """Compute -2 log likelihood at the best noise variance, plus a penalty for each parameter."""
    size, freedom = fit.targets.size, float(fit.shrinkage.sum()) + int(fit.design.intercept)
    squares = float(np.square(fit.residuals).sum())
    if fit.without_duplicates[0].interpolates or squares <= 1e-24 * np.square(fit.targets).sum():
        cause = f"The {name} needs residuals, but this model fits its rows exactly."
        raise InputError(cause, "Use iic. Both loo and evidence apply to any fit.")
    terms = {"fit": size * (math.log(2 * math.pi * squares / size) + 1)}
    penalty = math.log(size) if name == "BIC" else 2
    terms["parameters"] = penalty * freedom * fit.outputs
    findings = _rank_findings(fit)
    if 2 * freedom > len(fit.targets):
        findings = (_NEAR_THRESHOLD, *findings)
    return Criterion.of(name, terms, size, details={"freedom": freedom}, findings=findings)


def loo(original: Factorisation, group_duplicates: bool = False) -> LeaveOneOut:
    """Compute e / (1 - h), or where that is 0 / 0, its ridgeless limit (G^-1 Y)_i / (G^-1)_ii.

    An interpolator's duplicate rows are always left out together. With ``group_duplicates``, so are
    those of any other model.
    """
    fit, index, findings = original.without_duplicates
    design, count = fit.design, len(fit.targets)
    squares, inverse = np.square(fit.basis), 1 / fit.spectrum
    dual, precision = fit.basis @ (inverse[:, None] * fit.coordinates), squares @ inverse
    # Each row's 1 - h is its part outside the span of the features, plus the ridge's contribution.
    outside = 1 - int(design.intercept) / count - squares.sum(axis=1)
    outside = outside if fit.rank < fit.rows else np.zeros(count)
    exact = outside < _EXACT_FIT
    divisor = np.where(exact, precision, outside + design.ridge * precision)
    residuals = np.where(exact[:, None], dual, fit.residuals) / divisor[:, None]
    if group_duplicates and fit is original and len(fit.duplicates[0]) < count:
        group = fit.duplicates[1]
        copies = np.bincount(group)[group]
        # The leverage of a group is the sum of those of its copies.
        divisor = 1 - copies * (1 - outside - design.ridge * precision)
        exact_group = divisor < _EXACT_FIT
        means = merge_targets(np.where(exact_group[:, None], dual, fit.residuals), group)[0][group]
        residuals = means / np.where(exact_group, copies * precision, divisor)[:, None]
        residuals += fit.targets - merge_targets(fit.targets, group)[0][group]
    errors = np.square(residuals).sum(axis=1)
    if fit.interpolates:
        diagonal = squares @ (1 / inverse) * (1 + int(design.intercept) / fit.rows) ** 2
        leverage = 1 / (precision * diagonal)
        influence = errors * precision / (fit.squared_norm or 1)
        findings += condition_findings(float(inverse.max() / inverse.min()))
    else:
        leverage = 1 - np.where(exact, 0, outside) - design.ridge * precision
        noise = float(np.square(fit.residuals).sum()) / (count - leverage.sum())
        influence = errors * leverage / (leverage.sum() * noise or 1)
        findings += _rank_findings(fit)
    residuals = residuals[index] + original.targets - fit.targets[index]
    return LeaveOneOut.of(
        original.targets, residuals, leverage[index], influence[index], fit.interpolates, findings
    )


def condition_findings(condition: float) -> tuple[Finding, ...]:
    message = f"The kernel's condition number is {condition:.0e}, so few digits can be trusted."
    finding = Finding("ill_conditioned", message, "Look for rows that are nearly duplicates.")
    return (finding,) if condition > _MAX_CONDITION else ()


def _rank_findings(fit: Factorisation) -> tuple[Finding, ...]:
    if fit.design.ridge or fit.rank >= min(fit.rows, fit.design.matrix.shape[1]):
        return ()
    message = f"The kernel is singular, to rounding, and counts as {fit.rank:,} parameters."
    return (Finding("singular", message, "If it is only nearly singular, give it a ridge."),)
