"""Minimise a regulariser among the weights that fit the rows, by an augmented Lagrangian.

Each round minimises R - multipliers . (F - y) + penalty |F - y|^2 / 2 over the weights. That
minimum is the dual function, which has one variable for each target, and the multipliers then take
a step of gradient ascent on it.
"""

from dataclasses import field
from functools import partial

import torch
from torch import Tensor, nn

from seedwise.core.results import UNEXPORTED, Finding, Record
from seedwise.core.types import Array
from seedwise.criteria.networks.function import NetworkFunction, Start
from seedwise.criteria.networks.regularisers import RegulariserSpec, minimise, regulariser_of
from seedwise.display.text import number
from seedwise.nets.modes import copy_module

_ROUNDS = 30
_FIRST_PENALTY, _MAX_PENALTY = 10.0, 1e8  # In units of R over the squared norm of the targets.


class Interpolator(Record):
    """A network that fits its rows exactly, at a local minimum of the regulariser R.

    Attributes:
        model: A copy of the module with those weights, in double precision.
        multipliers: The Lagrange multipliers, for each distinct row and free output, such that
            grad R = J' multipliers.
        primal: The value of the regulariser.
        dual: The value of the dual function, which equals ``primal`` at a solution.
        residual: The largest absolute residual, divided by the targets' root mean square.
        converged: Whether ``residual`` is within the tolerance.
    """

    model: nn.Module = field(metadata=UNEXPORTED)
    multipliers: Array
    primal: float
    dual: float
    residual: float
    converged: bool

    @property
    def verdict(self) -> list[str]:
        return [
            f"The largest relative residual is {self.residual:.1e}. The regulariser is "
            f"{number(self.primal)}, and its dual is {number(self.dual)}."
        ]


@torch.enable_grad()
def interpolate(
    module: nn.Module,
    X: object,
    y: object,
    regulariser: RegulariserSpec | None,
    start: Start | None,
    tolerance: float,
) -> Interpolator:
    native, targets, _, findings = NetworkFunction.of(module, X).constraints(y)
    function = native.in_double
    cost, weights = regulariser_of(regulariser, start, function), function.weights
    scale = float(targets.square().mean().sqrt()) or 1.0
    unit = max(cost.excess(weights), 1.0) / (scale**2 * targets.numel())

    def lagrangian(multipliers: Tensor, penalty: float, weights: Tensor) -> Tensor:
        errors = function.outputs(weights) - targets
        return cost.value(weights) + ((penalty / 2 * errors - multipliers) * errors).sum()

    multipliers, penalty, residual = torch.zeros_like(targets), _FIRST_PENALTY * unit, torch.inf
    for _ in range(_ROUNDS):
        objective = partial(lagrangian, multipliers, penalty)
        weights = minimise(objective, weights, tolerance * min(1.0, penalty * scale) / 100)
        errors = function.outputs(weights).detach() - targets
        multipliers = multipliers - penalty * errors
        previous, residual = residual, float(errors.abs().max()) / scale
        if residual <= tolerance:
            break
        if residual > previous / 4:
            penalty = min(10 * penalty, _MAX_PENALTY * unit)
    else:
        message = f"After {_ROUNDS} rounds the rows are still not fitted to the tolerance."
        advice = "Widen the network, or use a smooth activation."
        findings += (Finding("not_converged", message, advice),)

    model = copy_module(function.module)
    for name, values in function.unflatten(weights).items():
        model.get_parameter(name).data.copy_(values)
    return Interpolator(
        model=model,
        multipliers=multipliers.numpy(force=True),
        primal=float(cost.value(weights).detach()),
        dual=float(objective(weights).detach()),
        residual=residual,
        converged=residual <= tolerance,
        findings=findings,
    )
