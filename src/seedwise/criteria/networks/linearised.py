"""Regression diagnostics of a network, from its linearisation at its present weights.

That linear model has the Jacobian J as its features, the tangent kernel K = J J' as its Gram
matrix, and t = y - f + J (weights - start) as its targets.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy.linalg import lapack, solve_triangular
from torch import Tensor, nn

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.criteria.linear import condition_findings
from seedwise.criteria.networks.cholesky import CholeskyFactor
from seedwise.criteria.networks.function import NetworkFunction, Start
from seedwise.criteria.networks.kernel import full_kernel
from seedwise.criteria.records import LeaveOneOut
from seedwise.nets.batches import concat_batches

_NO_START = Finding(
    "no_start",
    "The network is taken to have started from zero weights, which overstates the residuals.",
    "Give the weights before training as start=.",
)


@torch.enable_grad()
def loo(module: nn.Module, X: object, y: object, start: Start | None, memory: float) -> LeaveOneOut:
    """Leave out all of a row's outputs together. Its residual is ((K^-1)_ii)^-1 (K^-1 t)_i."""
    original = NetworkFunction.of(module, X)
    function, targets, index, findings = original.constraints(y)
    factor, t = _linearise(function, targets, start, memory)
    findings += condition_findings(factor.condition()) + function.relative_residual(targets)[1]
    if start is None:
        findings += (_NO_START,)
    count, free = function.rows.size, function.free
    dual = factor.solve(t).numpy(force=True).reshape(count, free)
    inverse = lapack.dpotri(factor.upper, overwrite_c=True)[0].T  # Only its lower half is filled.
    blocks = np.tril(inverse.reshape(count, free, count, free)[range(count), :, range(count)])
    unexplained = np.linalg.inv(blocks + np.tril(blocks, -1).mT)
    residuals = np.matvec(unexplained, dual)
    leverage = np.linalg.trace(unexplained) / factor.diagonal.reshape(count, free).sum(axis=1)
    influence = np.vecdot(residuals, dual) / (dual.ravel() @ t.numpy(force=True))
    all_targets = original.encode_targets(y)
    residuals = residuals[index] + all_targets[:, :free] - targets.numpy(force=True)[index]
    if free < function.width:  # A softmax's residuals sum to zero.
        residuals = np.c_[residuals, -residuals.sum(axis=1)]
    return LeaveOneOut.of(all_targets, residuals, leverage[index], influence[index], True, findings)


@torch.enable_grad()
def variance(
    module: nn.Module, X: object, y: object, new: object, start: Start | None, memory: float
) -> Array:
    """Compute tau (k(x, x) - k' K^-1 k) for each new row and free output, at the best tau."""
    function, targets, _, _ = NetworkFunction.of(module, X).constraints(y)
    # The factor shares the memory with the larger kernel of the training and new rows together.
    factor, t = _linearise(function, targets, start, memory / 8)
    size, parts = function.size, []
    tau = float(t @ factor.solve(t)) / size
    rows, step = NetworkFunction.of(module, new).rows, max(function.rows.size // 2, 16)
    for first in range(0, rows.size, step):
        both = concat_batches([function.rows, rows.rows(slice(first, first + step))])
        kernel = full_kernel(replace(function, rows=both.like(function.module)))
        cross = solve_triangular(factor.upper, kernel[:size, size:], trans="T", check_finite=False)
        parts.append(kernel.diagonal()[size:] - np.square(cross).sum(axis=0))
    variances = tau * np.maximum(np.concatenate(parts), 0).reshape(rows.size, -1)
    return np.asarray(variances[:, 0] if function.width == 1 else variances)


def _linearise(
    function: NetworkFunction, targets: Tensor, start: Start | None, memory: float
) -> tuple[CholeskyFactor, Tensor]:
    """Return the factor of K, and the targets t."""
    if not function.kernel_bytes <= memory:
        cause = f"The kernel of {function.size:,} targets does not fit in the memory allowed."
        raise InputError(cause, "Use a sample of the rows, or raise memory=.")
    factor, function = CholeskyFactor.of(function), function.in_double
    change = function.weights - (0 if start is None else function.flatten(start))
    return factor, (targets - function.outputs().detach()).ravel() + function.products()[0](change)
