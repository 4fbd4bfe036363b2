"""log K, where K = det(U' W U) / det Hess R at its minimum, and U spans the zero-loss set.

W is the Hessian of the Lagrangian R - multipliers . F. Without the multipliers' part, the bend of
the zero-loss set would be missed, and K would not match the integral that it stands for.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from seedwise.criteria.networks.cholesky import Factor
from seedwise.criteria.networks.function import Function, gradient
from seedwise.criteria.networks.lanczos import LogDet, log_det
from seedwise.criteria.networks.regularisers import Objective, Regulariser

MOST_FOR_EXACT = 2000

_FLAT = 1e-9  # An eigenvalue under this share of the largest counts as none.
_TOLERANCE = 1e-3
_DEGENERATE = "the regulariser's minimum is degenerate"
_NO_MINIMUM = "the weights are not at a strict minimum of the regulariser among those that fit"

_Product = Callable[[Tensor], Tensor]


def log_curvature(
    function: Function,
    regulariser: Regulariser,
    factor: Factor,
    multipliers: Tensor,
    exact: bool,
    seed: int,
) -> LogDet | str:
    """Or the reason that there is none."""

    def logged(product: _Product) -> LogDet | None:
        if not exact:
            return log_det(product, function.weights, _TOLERANCE * function.size, seed)
        units = torch.eye(len(function.weights)).to(function.weights)
        values = torch.linalg.eigvalsh(torch.stack([*map(product, units)]))
        return LogDet(*[float(values.log().sum())] * 3) if values[0] > _FLAT * values[-1] else None

    if regulariser.least is None:
        return _DEGENERATE
    prior = (
        LogDet(0, 0, 0)
        if regulariser.unit
        else logged(_hessian(regulariser.value, regulariser.least))
    )
    if prior is None:
        return _DEGENERATE
    bend = _hessian(
        lambda w: regulariser.value(w) - multipliers @ function.outputs(w).ravel(), function.weights
    )
    push, pull = function.products()

    def along(v: Tensor) -> Tensor:
        return v - pull(factor.solve(push(v)))

    def restricted(v: Tensor) -> Tensor:
        """W along the zero-loss set, and the identity across it."""
        inside = along(v)
        return along(bend(inside)) + v - inside

    if (own := logged(restricted)) is None:
        return _NO_MINIMUM
    return LogDet(own.value - prior.value, own.low - prior.high, own.high - prior.low)


def _hessian(objective: Objective, at: Tensor) -> _Product:
    weights = at.clone().requires_grad_()
    slope = gradient(objective(weights), weights, create_graph=True)
    return lambda v: gradient(slope, weights, v)
