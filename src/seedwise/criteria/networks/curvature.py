"""The curvature term log K, where K = det(U' W U) / det(Hessian of R at its minimum).

U spans the tangent space of the zero-loss set, and W is the Hessian of the Lagrangian
R - multipliers . F. Without the multipliers' part, the curvature of the zero-loss set would be
missed, and K would not match the integral that it approximates.
"""

import torch
from torch import Tensor

from seedwise.criteria.networks.cholesky import CholeskyFactor
from seedwise.criteria.networks.function import NetworkFunction, TensorMap, gradient
from seedwise.criteria.networks.lanczos import LogDet, estimate_log_det
from seedwise.criteria.networks.regularisers import Regulariser

_ZERO = 1e-9  # An eigenvalue under this fraction of the largest counts as zero.
_TOLERANCE = 1e-3  # The quadrature error that is allowed in the estimated term.


def log_curvature(
    function: NetworkFunction,
    regulariser: Regulariser,
    factor: CholeskyFactor,
    multipliers: Tensor,
    exact: bool,
    seed: int,
) -> LogDet | str:
    """Return log K, or the reason that it is not defined."""

    def log_det(product: TensorMap) -> LogDet | None:
        if not exact:
            return estimate_log_det(product, function.weights, _TOLERANCE * function.size, seed)
        identity = torch.eye(len(function.weights)).to(function.weights)
        values = torch.linalg.eigvalsh(torch.stack([*map(product, identity)]))
        return LogDet.exact(float(values.log().sum())) if values[0] > _ZERO * values[-1] else None

    def lagrangian(weights: Tensor) -> Tensor:
        return regulariser.value(weights) - multipliers @ function.outputs(weights).ravel()

    prior = LogDet.exact(0) if regulariser.identity_hessian else None
    if prior is None and regulariser.minimiser is not None:
        prior = log_det(_hessian_product(regulariser.value, regulariser.minimiser))
    if prior is None:
        return "the regulariser's minimum is degenerate"
    hessian = _hessian_product(lagrangian, function.weights)
    jvp, vjp = function.products()

    def project(v: Tensor) -> Tensor:
        return v - vjp(factor.solve(jvp(v)))

    def projected_hessian(v: Tensor) -> Tensor:
        """Apply W along the zero-loss set, and the identity across it."""
        tangential = project(v)
        return project(hessian(tangential)) + v - tangential

    if (along := log_det(projected_hessian)) is None:
        return "the weights are not at a strict minimum of the regulariser among those that fit"
    return LogDet(along.value - prior.value, along.low - prior.high, along.high - prior.low)


def _hessian_product(objective: TensorMap, at: Tensor) -> TensorMap:
    weights = at.clone().requires_grad_()
    slope = gradient(objective(weights), weights, create_graph=True)
    return lambda v: gradient(slope, weights, v)
