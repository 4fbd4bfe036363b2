"""The tangent kernel's Cholesky factor, made in the kernel's own memory."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.linalg import blas, cho_solve, lapack
from torch import Tensor

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.criteria.networks.function import Function
from seedwise.criteria.networks.kernel import lower_kernel

MEMORY = 6_000_000_000


@dataclass(frozen=True)
class Factor:
    """The kernel is ``upper.T @ upper``. What lies below the diagonal means nothing."""

    upper: Array
    diagonal: Array

    @classmethod
    def of(cls, function: Function) -> Self:
        check_overparameterised(function)
        kernel = lower_kernel(function).numpy(force=True).T  # In the order that LAPACK overwrites.
        diagonal = kernel.diagonal().copy()
        upper, failed = lapack.dpotrf(kernel, lower=False, clean=False, overwrite_a=True)
        # A pivot that is all rounding would give a number that means nothing.
        noise = max(
            len(diagonal) * np.finfo(float).eps, (10 * torch.finfo(function.weights.dtype).eps) ** 2
        )
        if failed or not (np.square(upper.diagonal()) > noise * diagonal).all():
            raise InputError(
                "The network's tangent kernel is singular, so it cannot move each output alone.",
                "Look for dead or saturated units and near-duplicate rows, or widen it.",
            )
        return cls(upper, diagonal)

    @property
    def mean_log(self) -> float:
        """The log-determinant, over the size."""
        return float(2 * np.log(self.upper.diagonal()).mean())

    def solve(self, values: Tensor) -> Tensor:
        solved = cho_solve((self.upper, False), values.numpy(force=True), check_finite=False)
        return torch.from_numpy(solved).to(values.device)

    def condition(self, steps: int = 20) -> float:
        """From below, by power iteration on the kernel and on its inverse."""
        large = small = np.random.default_rng(0).standard_normal(len(self.upper))
        for _ in range(steps):
            large = blas.dtrmv(
                self.upper, blas.dtrmv(self.upper, large / np.linalg.norm(large)), trans=1
            )
            small = cho_solve(
                (self.upper, False), small / np.linalg.norm(small), check_finite=False
            )
        return float(np.linalg.norm(large) * np.linalg.norm(small))


def fits(function: Function, memory: float) -> bool:
    return 8 * function.size**2 <= memory


def check_overparameterised(function: Function) -> None:
    if len(function.weights) < function.size:
        raise InputError(
            f"The network has {len(function.weights):,} weights for {function.size:,} targets, too "
            "few to fit them exactly.",
            "Use held-out rows, or give its last hidden layer as features= to bic or loo.",
        )
