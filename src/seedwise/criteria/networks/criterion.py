"""A network's IIC, with the diagnostics that say how far its theory applies.

IIC = log(R - least R) + (1/N) logdet(J J') + (1/N) log K - log N, at weights that minimise R among
all that fit the rows exactly. Ordinary training finds no such weights, so both are measured.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError, check_choice
from seedwise.core.memory import check_memory
from seedwise.core.results import Finding, Interval
from seedwise.criteria.linear import conditioning
from seedwise.criteria.networks.cholesky import MEMORY, Factor, check_overparameterised, fits
from seedwise.criteria.networks.curvature import MOST_FOR_EXACT, log_curvature
from seedwise.criteria.networks.function import Function, gradient
from seedwise.criteria.networks.lanczos import LogDet, log_det
from seedwise.criteria.networks.regularisers import regulariser_of
from seedwise.criteria.records import Criterion
from seedwise.display.text import percent

_CLOSE = 0.05  # For the residual and the gradient along the zero-loss set, as shares.
_TOLERANCE = 0.005
_MOST_EXACT_IF_ASKED = 20_000


@torch.enable_grad()
def iic(
    module: nn.Module,
    X: Any,
    y: Any,
    *,
    regulariser: Any = None,
    start: Any = None,
    curvature: str | bool = "auto",
    memory: float = MEMORY,
    seed: int = 0,
) -> Criterion:
    check_choice("way to get the curvature", curvature, ("auto", "exact", "estimate", True, False))
    given, wanted, _, findings = Function.of(module, X).fitting(y)
    function, size, count = given.precise, given.size, len(given.weights)
    check_overparameterised(function)
    if curvature == "exact" and count > _MOST_EXACT_IF_ASKED:
        raise InputError(
            f"{count:,} weights are too many for the exact curvature.", "Ask for 'auto'."
        )
    if curvature == "exact":  # The identity, its products, their stack and LAPACK's copy.
        check_memory(
            4 * 8 * count**2, f"The exact curvature of {count:,} weights", "Ask for 'auto'."
        )
    penalty = regulariser_of(regulariser, start, function)
    if not (excess := penalty.excess(function.weights)) > 0:
        raise InputError("The regulariser is already at its least.", "Give the trained module.")
    residual, unfitted = interpolation(function, wanted)
    details: dict[str, float | None] = {"residual": residual, "along": None, "condition": None}
    bend: LogDet | str = "the kernel does not fit in memory" if curvature else ""

    if fits(function, memory):
        exact = curvature == "exact" or (curvature != "estimate" and count <= MOST_FOR_EXACT)
        factor = Factor.of(function if curvature else given)  # Projections need every digit.
        sharpness = LogDet(*[factor.mean_log * size] * 3)
        weights, (push, pull) = function.weights.clone().requires_grad_(), function.products()
        slope = gradient(penalty.value(weights), weights)
        multipliers = factor.solve(push(slope))
        along, condition = (
            float((slope - pull(multipliers)).norm() / slope.norm()),
            factor.condition(),
        )
        details |= {"along": along, "condition": condition}
        findings += _stationarity(along) + conditioning(condition)
        if curvature:
            bend = log_curvature(function, penalty, factor, multipliers, exact, seed)
    else:
        sharpness = _estimated_sharpness(function, seed)

    parts = {"sharpness": sharpness} | ({} if isinstance(bend, str) else {"curvature": bend})
    terms: dict[str, float | None] = {
        "regulariser": math.log(excess),
        "sharpness": None,
        "curvature": None,
    }
    terms |= {name: part.value / size for name, part in parts.items()} | {"size": -math.log(size)}
    intervals = {
        n: Interval(p.low / size, p.high / size, "probes")
        for n, p in parts.items()
        if p.low < p.high
    }
    if intervals:
        rest = math.log(excess / size)
        low, high = (rest + sum(part[end] for part in parts.values()) / size for end in (1, 2))
        intervals["value"] = Interval(low, high, "probes")
    if bend and isinstance(bend, str):
        message = f"The curvature is withheld and left out of the value, since {bend}."
        findings += (
            Finding("curvature_withheld", message, "Compare only with values that lack it too."),
        )
    findings += unfitted
    return Criterion.of(
        "IIC", terms, constraints=size, details=details, intervals=intervals, findings=findings
    )


def interpolation(function: Function, wanted: Tensor) -> tuple[float, tuple[Finding, ...]]:
    """The residual's size as a share of the targets'."""
    with torch.no_grad():
        residual = float((function.outputs() - wanted).norm() / (wanted.norm() or 1))
    message = f"The network misses its targets by {percent(residual)} of their size."
    advice = (
        "The theory is for an exact fit: train on squared error for longer, or call interpolate."
    )
    return residual, (Finding("not_interpolating", message, advice),) * (not residual <= _CLOSE)


def _stationarity(along: float) -> tuple[Finding, ...]:
    message = (
        f"{percent(along)} of the regulariser's gradient lies along the weights that fit as well, "
        "so these are not the ones that the theory describes."
    )
    advice = "Read the IIC as rough, never use it to choose among seeds, or call interpolate."
    return (Finding("not_stationary", message, advice),) * (along > _CLOSE)


def _estimated_sharpness(function: Function, seed: int) -> LogDet:
    push, pull = function.products()
    like = function.weights.new_empty(function.size)
    if (found := log_det(lambda u: push(pull(u)), like, _TOLERANCE * function.size, seed)) is None:
        raise InputError(
            "The network's tangent kernel is singular.", "Look for dead units, or widen it."
        )
    return found
