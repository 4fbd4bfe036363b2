"""The Cholesky factor of the tangent kernel, which overwrites the kernel to save memory."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.linalg import blas, cho_solve, lapack
from torch import Tensor

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.criteria.networks.function import NetworkFunction
from seedwise.criteria.networks.kernel import lower_kernel

_POWER_STEPS = 20


@dataclass(frozen=True)
class CholeskyFactor:
    """The tangent kernel as ``upper.T @ upper``.

    Attributes:
        upper: The factor. The entries below its diagonal are arbitrary.
        diagonal: The diagonal of the kernel itself.
    """

    upper: Array
    diagonal: Array

    @classmethod
    def of(cls, function: NetworkFunction) -> Self:
        kernel = lower_kernel(function).numpy(force=True).T  # LAPACK overwrites only this order.
        diagonal = kernel.diagonal().copy()
        upper, failed = lapack.dpotrf(kernel, lower=False, clean=False, overwrite_a=True)
        # A pivot that is only rounding error would give a meaningless log-determinant.
        gradient_eps = torch.finfo(function.weights.dtype).eps
        rounding = max(len(diagonal) * np.finfo(float).eps, (10 * gradient_eps) ** 2)
        if failed or not (np.square(upper.diagonal()) > rounding * diagonal).all():
            raise InputError(
                "The network's tangent kernel is singular, so its outputs are not independent.",
                "Look for dead or saturated units and near-duplicate rows, or widen it.",
            )
        return cls(upper, diagonal)

    @property
    def mean_log_eigenvalue(self) -> float:
        """The kernel's log-determinant, divided by its size."""
        return float(2 * np.log(self.upper.diagonal()).mean())

    def solve(self, values: Tensor) -> Tensor:
        solution = cho_solve((self.upper, False), values.numpy(force=True), check_finite=False)
        return torch.from_numpy(solution).to(values.device)

    def condition(self) -> float:
        """Estimate the condition number from below, by power iteration and inverse iteration."""
        upper, norm = self.upper, np.linalg.norm
        large = small = np.random.default_rng(0).standard_normal(len(upper))
        for _ in range(_POWER_STEPS):
            large = blas.dtrmv(upper, blas.dtrmv(upper, large / norm(large)), trans=1)
            small = cho_solve((upper, False), small / norm(small), check_finite=False)
        return float(norm(large) * norm(small))
