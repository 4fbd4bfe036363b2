"""Minimise a regulariser among the weights that fit the rows, by an augmented Lagrangian.

Each round minimises R - multipliers . (F - y) + penalty |F - y|^2 / 2 over the weights. That
minimum is the dual function, in one variable a target, and the multipliers step up it.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from seedwise.core.results import UNEXPORTED, Finding, Record
from seedwise.core.types import Array
from seedwise.criteria.networks.cholesky import check_overparameterised
from seedwise.criteria.networks.function import Function
from seedwise.criteria.networks.regularisers import minimised, regulariser_of
from seedwise.display.text import number
from seedwise.nets.modes import copy_module

_ROUNDS = 30
_FIRST_PENALTY, _MOST_PENALTY = 10.0, 1e8  # Times the regulariser over the targets' squared size.


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Interpolator(Record):
    """A local solution of the constrained problem, and of its dual.

    Attributes:
        model: A copy of the module with those weights, in double precision.
        multipliers: For each distinct row and free output, such that grad R = J' multipliers.
        primal, dual: The regulariser there, and the dual function. They meet at a solution.
        residual: The largest miss of a target, over the targets' root mean square.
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
            f"With targets missed by at most {self.residual:.1e} of their size, the regulariser is "
            f"{number(self.primal)} and its dual {number(self.dual)}."
        ]


@torch.enable_grad()
def interpolate(
    module: nn.Module,
    X: Any,
    y: Any,
    *,
    regulariser: Any = None,
    start: Any = None,
    tolerance: float = 1e-6,
) -> Interpolator:
    given, wanted, _, findings = Function.of(module, X).fitting(y)
    function = given.precise
    check_overparameterised(function)
    cost, weights = regulariser_of(regulariser, start, function), function.weights
    scale = float(wanted.square().mean().sqrt()) or 1.0
    unit = max(cost.excess(weights), 1.0) / (scale**2 * wanted.numel())

    def lagrangian(multipliers: Tensor, penalty: float, weights: Tensor) -> Tensor:
        miss = function.outputs(weights) - wanted
        return cost.value(weights) + ((penalty / 2 * miss - multipliers) * miss).sum()

    multipliers, penalty, residual = torch.zeros_like(wanted), _FIRST_PENALTY * unit, torch.inf
    for _ in range(_ROUNDS):
        objective = partial(lagrangian, multipliers, penalty)
        weights = minimised(objective, weights, tolerance * min(1.0, penalty * scale) / 100)
        miss = function.outputs(weights).detach() - wanted
        multipliers, before, residual = (
            multipliers - penalty * miss,
            residual,
            float(miss.abs().max()) / scale,
        )
        if residual <= tolerance:
            break
        if residual > before / 4:
            penalty = min(10 * penalty, _MOST_PENALTY * unit)

    model = copy_module(function.module)
    for name, values in function.named(weights).items():
        model.get_parameter(name).data.copy_(values)
    if not (converged := residual <= tolerance):
        message = f"After {_ROUNDS} rounds the rows are still not fitted to the tolerance."
        findings += (
            Finding("not_converged", message, "Widen the network, or use a smooth activation."),
        )
    return Interpolator(
        model=model,
        multipliers=multipliers.numpy(force=True),
        primal=float(cost.value(weights).detach()),
        dual=float(objective(weights).detach()),
        residual=residual,
        converged=converged,
        findings=findings,
    )
