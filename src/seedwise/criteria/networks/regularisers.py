"""Regularisers, each as a function of the flat weights with the place where it is least."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits
from torch import Tensor

from seedwise.core.errors import InputError, check_choice
from seedwise.core.memory import check_memory
from seedwise.criteria.networks.function import FREEZE, Function, gradient
from seedwise.nets.batches import Batch

Objective = Callable[[Tensor], Tensor]

_FAR = 1e6
_HISTORY = 30  # L-BFGS keeps two vectors for each of this many steps.


class Regulariser(NamedTuple):
    """``least`` is None for a degenerate minimum of zero. ``unit``: the Hessian is the identity."""

    value: Objective
    least: Tensor | None
    unit: bool = False

    def excess(self, weights: Tensor) -> float:
        floor = 0.0 if self.least is None else float(self.value(self.least).detach())
        return float(self.value(weights).detach()) - floor


def regulariser_of(given: Any, start: Any, function: Function) -> Regulariser:
    centre = torch.zeros_like(function.weights) if start is None else function.flat(start)
    if callable(given):

        def own(weights: Tensor) -> Tensor:
            return torch.as_tensor(given(function.named(weights))).reshape(())

        least = minimised(own, centre)
        if not least.abs().max() < _FAR * max(1, function.weights.abs().max().item()):
            raise InputError("The regulariser has no minimum.", "Give one that is bounded below.")
        return Regulariser(own, least)
    name = given or ("weight norm" if start is None else "distance")
    check_choice("regulariser", name, ("weight norm", "distance", "input gradients"))
    if name == "input gradients":  # Any constant network has none.
        return Regulariser(lambda weights: _input_gradients(function, weights), None)
    if name == "distance" and start is None:
        raise InputError(
            "The distance is from the weights before training.", "Give them as start=."
        )
    centre = centre * (name == "distance")
    return Regulariser(lambda weights: (weights - centre).square().sum() / 2, centre, unit=True)


def minimised(
    objective: Objective, start: Tensor, tolerance: float = 1e-12, steps: int = 2000
) -> Tensor:
    check_memory(2 * 8 * _HISTORY * len(start), f"Minimising over {len(start):,} weights", FREEZE)

    def with_gradient(point: Any) -> tuple[float, Any]:
        weights = torch.tensor(point).to(start).requires_grad_()
        value = objective(weights)
        return float(value.detach()), gradient(value, weights).numpy(force=True)

    options = {"maxiter": steps, "maxcor": _HISTORY, "ftol": 0, "gtol": tolerance}
    with threadpool_limits(1, "blas"):  # Its many small products are slower when shared out.
        found = minimize(
            with_gradient, start.numpy(force=True), jac=True, method="L-BFGS-B", options=options
        )
    return torch.from_numpy(np.asarray(found.x)).to(start)


def _input_gradients(function: Function, weights: Tensor) -> Tensor:
    """Half the mean over rows of the squared norm of the outputs' gradients."""
    inputs = {
        n: v.clone().requires_grad_(v.is_floating_point()) for n, v in function.rows.inputs.items()
    }
    if not (real := [values for values in inputs.values() if values.requires_grad]):
        raise InputError(
            "The inputs are whole numbers, and have no gradients.", "Use the weight norm."
        )
    totals = function.outputs(weights, Batch(inputs)).sum(dim=0)
    squares = [
        gradient(total, x, create_graph=True).square().sum() for total in totals for x in real
    ]
    return torch.stack(squares).sum() / (2 * function.rows.size)
