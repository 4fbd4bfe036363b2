"""Regularisers, each as a function of the flat weights together with its minimiser."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import torch
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits
from torch import Tensor

from seedwise.core.errors import InputError, check_choice
from seedwise.core.memory import check_memory
from seedwise.core.types import Array
from seedwise.criteria.networks.function import FREEZE, NetworkFunction, Start, TensorMap, gradient
from seedwise.nets.batches import Batch

RegulariserName: TypeAlias = Literal["weight norm", "distance", "input gradients"]
RegulariserSpec: TypeAlias = RegulariserName | Callable[[dict[str, Tensor]], Tensor | float]

_DIVERGED = 1e6  # A minimiser this many times larger than the weights means that there is none.
_HISTORY = 30  # L-BFGS keeps two vectors for each of this many steps.


class Regulariser(NamedTuple):
    """A function of the flat weights.

    Attributes:
        minimiser: The weights at which it is least, or None for a degenerate minimum of zero.
        identity_hessian: Whether its Hessian is known to be the identity.
    """

    value: TensorMap
    minimiser: Tensor | None
    identity_hessian: bool = False

    def excess(self, weights: Tensor) -> float:
        """Return its value at these weights, minus its minimum."""
        minimum = 0.0 if self.minimiser is None else float(self.value(self.minimiser).detach())
        return float(self.value(weights).detach()) - minimum


def regulariser_of(
    spec: RegulariserSpec | None, start: Start | None, function: NetworkFunction
) -> Regulariser:
    zeros = torch.zeros_like(function.weights)
    initial = zeros if start is None else function.flatten(start)
    if callable(spec):

        def value(weights: Tensor) -> Tensor:
            return torch.as_tensor(spec(function.unflatten(weights))).reshape(())

        minimiser = minimise(value, initial)
        if not minimiser.abs().max() < _DIVERGED * max(1, function.weights.abs().max().item()):
            raise InputError("The regulariser has no minimum.", "Give one that is bounded below.")
        return Regulariser(value, minimiser)
    name = spec or ("weight norm" if start is None else "distance")
    check_choice("regulariser", name, get_args(RegulariserName))
    if name == "input gradients":  # Every constant network minimises this one.
        return Regulariser(partial(_input_gradients, function), None)
    if name == "distance" and start is None:
        raise InputError("The distance needs the weights before training.", "Give them as start=.")
    centre = initial if name == "distance" else zeros
    return Regulariser(lambda w: (w - centre).square().sum() / 2, centre, identity_hessian=True)


def minimise(objective: TensorMap, start: Tensor, tolerance: float = 1e-12) -> Tensor:
    """Run L-BFGS until no entry of the gradient exceeds the tolerance, or for 2,000 steps."""
    check_memory(2 * 8 * _HISTORY * len(start), f"Minimising over {len(start):,} weights", FREEZE)

    def value_and_gradient(point: Array) -> tuple[float, Array]:
        weights = torch.tensor(point).to(start).requires_grad_()
        value = objective(weights)
        return float(value.detach()), gradient(value, weights).numpy(force=True)

    point = start.numpy(force=True)
    options = {"maxiter": 2000, "maxcor": _HISTORY, "ftol": 0, "gtol": tolerance}
    with threadpool_limits(1, "blas"):  # Its many small products are slower on several threads.
        result = minimize(value_and_gradient, point, jac=True, method="L-BFGS-B", options=options)
    return torch.from_numpy(np.asarray(result.x)).to(start)


def _input_gradients(function: NetworkFunction, weights: Tensor) -> Tensor:
    """Return half the squared norm of the Jacobian with respect to the inputs, averaged by row."""
    inputs = {name: values.clone() for name, values in function.rows.inputs.items()}
    if not (real := [x.requires_grad_() for x in inputs.values() if x.is_floating_point()]):
        raise InputError("The inputs are integers, and have no gradients.", "Use the weight norm.")
    totals = function.outputs(weights, Batch(inputs)).sum(dim=0)
    slopes = (gradient(total, x, create_graph=True) for total in totals for x in real)
    return torch.stack([slope.square().sum() for slope in slopes]).sum() / (2 * function.rows.size)
