"""Regression diagnostics of a network, as those of its linearisation where it stands.

That linear model has the Jacobian as features, and the targets y - f + J (weights - start).
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.linalg import lapack, solve_triangular
from torch import Tensor, nn

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.criteria.linear import conditioning
from seedwise.criteria.networks.cholesky import MEMORY, Factor, fits
from seedwise.criteria.networks.criterion import interpolation
from seedwise.criteria.networks.function import Function
from seedwise.criteria.networks.kernel import full_kernel
from seedwise.criteria.records import LeaveOneOut
from seedwise.nets.batches import concat_batches

_NO_START = Finding(
    "no_start",
    "The network is taken to have started from zero weights, which overstates the residuals.",
    "Give the weights before training as start=.",
)


@torch.enable_grad()
def loo(
    module: nn.Module, X: Any, y: Any, *, start: Any = None, memory: float = MEMORY
) -> LeaveOneOut:
    """A row's outputs go together: the inverse of its block of K^-1, times K^-1 t there."""
    whole = Function.of(module, X)
    function, wanted, place, findings = whole.fitting(y)
    factor, target = _factor(function, memory), _target(function, wanted, start)
    findings += conditioning(factor.condition()) + interpolation(function, wanted)[1]
    weights = factor.solve(target).numpy(force=True).reshape(-1, function.free)
    inverse = lapack.dpotri(factor.upper, overwrite_c=True)[0].T
    rows, free = np.arange(len(weights)), function.free
    blocks = np.tril(inverse.reshape(len(rows), free, len(rows), free)[rows, :, rows])
    unexplained = np.linalg.inv(blocks + np.tril(blocks, -1).mT)
    residuals = np.matvec(unexplained, weights)
    leverage = np.trace(unexplained, axis1=1, axis2=2) / factor.diagonal.reshape(-1, free).sum(
        axis=1
    )
    influence = np.vecdot(residuals, weights) / (weights.ravel() @ target.numpy(force=True))
    targets = whole.targets_of(y)
    residuals = residuals[place] + targets[:, :free] - wanted.numpy(force=True)[place]
    if free < function.width:  # A softmax's residuals sum to zero.
        residuals = np.c_[residuals, -residuals.sum(axis=1)]
    findings += (_NO_START,) * (start is None)
    return LeaveOneOut.of(targets, residuals, leverage[place], influence[place], True, findings)


@torch.enable_grad()
def variance(
    module: nn.Module, X: Any, y: Any, new: Any, *, start: Any = None, memory: float = MEMORY
) -> Array:
    """tau (k(x, x) - k' K^-1 k), for each new row and free output, at the best tau."""
    function, wanted, _, _ = Function.of(module, X).fitting(y)
    factor, target = _factor(function, memory / 8), _target(function, wanted, start)
    tau, size, found = float(target @ factor.solve(target)) / function.size, function.size, []
    rows, step = Function.of(module, new).rows, max(function.rows.size // 2, 16)
    for first in range(0, rows.size, step):
        both = concat_batches([function.rows, rows.rows(slice(first, first + step))]).like(
            function.module
        )
        kernel = full_kernel(replace(function, rows=both))
        known = solve_triangular(factor.upper, kernel[:size, size:], trans="T", check_finite=False)
        found.append(kernel.diagonal()[size:] - np.square(known).sum(axis=0))
    variances = tau * np.maximum(np.concatenate(found), 0).reshape(rows.size, -1)
    return np.asarray(variances[:, 0] if function.width == 1 else variances)


def _factor(function: Function, memory: float) -> Factor:
    if not fits(function, memory):
        cause = f"The kernel of {function.size:,} targets does not fit in the memory allowed."
        raise InputError(cause, "Use a sample of the rows, or raise memory=.")
    return Factor.of(function)


def _target(function: Function, wanted: Tensor, start: Any) -> Tensor:
    precise = function.precise
    moved = precise.weights - (0 if start is None else precise.flat(start))
    return (wanted - precise.outputs().detach()).ravel() + precise.products()[0](moved)
