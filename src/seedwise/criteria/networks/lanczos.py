"""Estimate a log-determinant from matrix-vector products, by stochastic Lanczos quadrature.

There are two errors. The random probes give a standard error. The quadrature always makes the
estimate too high, so the interval extends down by twice the change over the last half of the steps.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg import eigh_tridiagonal
from scipy.special import stdtrit
from torch import Tensor

from seedwise.core.confidence import standard_error
from seedwise.criteria.networks.function import TensorMap

_PROBES, _CHECK_EVERY, _MAX_STEPS = 16, 16, 512
_MAX_CELLS = 2**28  # The limit on the size of the Lanczos basis.
_QUANTILE = 0.99  # The probes' values are skewed, so the usual 0.975 would cover too seldom.


class LogDet(NamedTuple):
    """A log-determinant, with the ends of its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def exact(cls, value: float) -> "LogDet":
        return cls(value, value, value)


def estimate_log_det(matvec: TensorMap, like: Tensor, tolerance: float, seed: int) -> LogDet | None:
    """Estimate it for a symmetric matrix, or return None if that proves not positive definite.

    ``like`` is any vector with the length, type and device that ``matvec`` takes.
    """
    rng, size, results = np.random.default_rng(seed), len(like), []
    for _ in range(_PROBES):
        probe = torch.from_numpy(rng.choice([-1.0, 1.0], size)).to(like) / math.sqrt(size)
        if (result := _quadrature(matvec, probe, tolerance / size)) is None:
            return None
        results.append(result)
    values, drifts = size * np.transpose(results)
    mean, margin = values.mean(), stdtrit(_PROBES - 1, _QUANTILE) * standard_error(values)
    return LogDet(float(mean), float(mean - margin - 2 * drifts.mean()), float(mean + margin))


def _quadrature(matvec: TensorMap, probe: Tensor, tolerance: float) -> tuple[float, float] | None:
    """Return probe' log(A) probe, and how much the last half of the steps changed it."""
    limit = min(len(probe), _MAX_STEPS, max(2 * _CHECK_EVERY, _MAX_CELLS // len(probe)))
    basis, diagonal, off_diagonal = probe.new_empty(limit, len(probe)), list[float](), list[float]()

    def estimate_after(steps: int) -> float:
        nodes, vectors = eigh_tridiagonal(diagonal[:steps], off_diagonal[: steps - 1])
        definite = nodes.min() > 1e-15 * nodes.max()
        return float(np.square(vectors[0]) @ np.log(nodes)) if definite else math.nan

    for steps in range(1, limit + 1):
        basis[steps - 1] = probe
        new = matvec(probe)
        diagonal.append(float(new @ probe))
        for _ in range(2):  # Two passes of Gram-Schmidt keep the basis orthogonal.
            new = new - (basis[:steps] @ new) @ basis[:steps]
        exhausted = float(new.norm()) <= 1e-12 * max(map(abs, diagonal)) or steps == len(probe)
        if exhausted or steps == limit or steps % _CHECK_EVERY == 0:
            if math.isnan(value := estimate_after(steps)):
                return None
            drift = 0.0 if exhausted else abs(estimate_after(steps // 2) - value)
            if drift <= tolerance:
                break
        off_diagonal.append(float(new.norm()))
        probe = new / off_diagonal[-1]
    return value, drift
