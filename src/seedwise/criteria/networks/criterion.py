"""A network's IIC, with diagnostics that say how well its theory applies.

IIC = log(R - min R) + (1/N) logdet(J J') + (1/N) log K - log N, at weights that minimise R among
all that fit the rows exactly. Ordinary training meets neither condition, so both are measured.
"""

import math
from typing import Literal, TypeAlias, get_args

import torch
from torch import nn

from seedwise.core.errors import InputError, check_choice
from seedwise.core.memory import check_memory
from seedwise.core.results import Finding, Interval
from seedwise.criteria.linear import condition_findings
from seedwise.criteria.networks.cholesky import CholeskyFactor
from seedwise.criteria.networks.curvature import log_curvature
from seedwise.criteria.networks.function import NetworkFunction, Start, gradient
from seedwise.criteria.networks.lanczos import LogDet, estimate_log_det
from seedwise.criteria.networks.regularisers import RegulariserSpec, regulariser_of
from seedwise.criteria.records import Criterion
from seedwise.display.text import percent

CurvatureMethod: TypeAlias = Literal["auto", "exact", "estimate"]

_MAX_AUTO_EXACT, _MAX_EXACT = 2000, 20_000  # The weights for which the curvature may be exact.
_MAX_TANGENTIAL = 0.05  # The fraction of R's gradient that may lie along the zero-loss set.
_TOLERANCE = 0.005  # The quadrature error that is allowed in the estimated sharpness.


@torch.enable_grad()
def iic(
    module: nn.Module,
    X: object,
    y: object,
    regulariser: RegulariserSpec | None,
    start: Start | None,
    curvature: CurvatureMethod | bool,
    memory: float,
    seed: int,
) -> Criterion:
    check_choice("curvature method", curvature, (*get_args(CurvatureMethod), True, False))
    native, targets, _, findings = NetworkFunction.of(module, X).constraints(y)
    function, size, count = native.in_double, native.size, len(native.weights)
    if curvature == "exact":
        remedy = "Use curvature='auto'."
        if count > _MAX_EXACT:
            raise InputError(f"{count:,} weights are too many for the exact curvature.", remedy)
        # It needs four matrices: the identity, its products, their stack and LAPACK's copy.
        check_memory(4 * 8 * count**2, f"The exact curvature of {count:,} weights", remedy)
    penalty = regulariser_of(regulariser, start, function)
    if not (excess := penalty.excess(function.weights)) > 0:
        raise InputError("The regulariser is already at its minimum.", "Give the trained module.")
    residual, fit_findings = function.relative_residual(targets)
    details: dict[str, float | None] = {"residual": residual, "along": None, "condition": None}

    log_k: LogDet | str = "the kernel does not fit in memory"
    if function.kernel_bytes <= memory:
        # The curvature projects onto the zero-loss set, which needs gradients in double precision.
        factor = CholeskyFactor.of(function if curvature else native)
        log_dets = {"sharpness": LogDet.exact(factor.mean_log_eigenvalue * size)}
        weights, (jvp, vjp) = function.weights.clone().requires_grad_(), function.products()
        slope = gradient(penalty.value(weights), weights)
        multipliers = factor.solve(jvp(slope))
        along = float((slope - vjp(multipliers)).norm() / slope.norm())
        details |= {"along": along, "condition": (condition := factor.condition())}
        findings += _stationarity_findings(along) + condition_findings(condition)
        if curvature:
            exact = curvature == "exact" or (curvature != "estimate" and count <= _MAX_AUTO_EXACT)
            log_k = log_curvature(function, penalty, factor, multipliers, exact, seed)
    else:
        log_dets = {"sharpness": _estimate_sharpness(function, seed)}
    if isinstance(log_k, LogDet):
        log_dets["curvature"] = log_k
    elif curvature:
        message = f"The curvature is withheld and left out of the value, since {log_k}."
        advice = "Compare only with values that lack it too."
        findings += (Finding("curvature_withheld", message, advice),)

    terms = {"regulariser": math.log(excess), "sharpness": None, "curvature": None}
    terms |= {name: part.value / size for name, part in log_dets.items()}
    terms["size"] = -math.log(size)
    intervals = _intervals(log_dets, math.log(excess / size), size)
    findings += fit_findings
    return Criterion.of("IIC", terms, size, details=details, intervals=intervals, findings=findings)


def _intervals(log_dets: dict[str, LogDet], exact_terms: float, size: int) -> dict[str, Interval]:
    """Give an interval for each term that was estimated, and for the IIC if there is any."""
    ends = {name: (d.low / size, d.high / size) for name, d in log_dets.items() if d.low < d.high}
    if ends:
        _, lows, highs = zip(*log_dets.values(), strict=True)
        ends["value"] = exact_terms + sum(lows) / size, exact_terms + sum(highs) / size
    return {name: Interval(low, high, "probes") for name, (low, high) in ends.items()}


def _stationarity_findings(along: float) -> tuple[Finding, ...]:
    message = (
        f"{percent(along)} of the regulariser's gradient lies along directions that keep the fit, "
        "so these weights are not the constrained minimum that the theory describes."
    )
    advice = "Treat the IIC as rough and never choose among seeds by it, or call interpolate."
    return (Finding("not_stationary", message, advice),) if along > _MAX_TANGENTIAL else ()


def _estimate_sharpness(function: NetworkFunction, seed: int) -> LogDet:
    jvp, vjp = function.products()
    like = function.weights.new_empty(function.size)
    estimate = estimate_log_det(lambda u: jvp(vjp(u)), like, _TOLERANCE * function.size, seed)
    if estimate is None:
        cause = "The network's tangent kernel is singular."
        raise InputError(cause, "Look for dead units, or widen it.")
    return estimate
