"""Estimate a log-determinant from products alone, by stochastic Lanczos quadrature.

There are two errors. The probes' is a standard error. The quadrature's always makes the estimate
too high, and is allowed for by twice what the second half of the steps still changed.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg import eigh_tridiagonal
from scipy.special import stdtrit
from torch import Tensor

_PROBES, _FIRST_STEPS, _MOST_STEPS = 16, 16, 512
_MOST_CELLS = 2**28
_QUANTILE = 0.99  # Probes are skewed, so at 0.975 the interval covers too seldom.


class LogDet(NamedTuple):
    """With the ends of its 95% interval."""

    value: float
    low: float
    high: float


def log_det(
    product: Callable[[Tensor], Tensor], like: Tensor, tolerance: float, seed: int
) -> LogDet | None:
    """Of a symmetric matrix, or None if it is seen not to be positive definite."""
    rng, size = np.random.default_rng(seed), len(like)
    found = []
    for _ in range(_PROBES):
        probe = torch.from_numpy(rng.choice([-1.0, 1.0], size)).to(like) / math.sqrt(size)
        if (one := _quadrature(product, probe, tolerance / size)) is None:
            return None
        found.append(one)
    values, drifts = size * np.transpose(found)
    mean, half = (
        values.mean(),
        stdtrit(_PROBES - 1, _QUANTILE) * values.std(ddof=1) / math.sqrt(_PROBES),
    )
    return LogDet(float(mean), float(mean - half - 2 * drifts.mean()), float(mean + half))


def _quadrature(
    product: Callable[[Tensor], Tensor], probe: Tensor, tolerance: float
) -> tuple[float, float] | None:
    """The probe's quadratic form with log A, and how much the last half of the steps changed it."""
    most = min(len(probe), _MOST_STEPS, max(2 * _FIRST_STEPS, _MOST_CELLS // len(probe)))
    basis, diagonal, beside = probe.new_empty(most, len(probe)), list[float](), list[float]()

    def after(steps: int) -> float:
        nodes, vectors = eigh_tridiagonal(diagonal[:steps], beside[: steps - 1])
        return (
            float(np.square(vectors[0]) @ np.log(nodes))
            if nodes.min() > 1e-15 * nodes.max()
            else math.nan
        )

    for steps in range(1, most + 1):
        basis[steps - 1] = probe
        new = product(probe)
        diagonal.append(float(new @ probe))
        for _ in range(2):  # Twice is enough to stay orthogonal.
            new = new - (basis[:steps] @ new) @ basis[:steps]
        exhausted = float(new.norm()) <= 1e-12 * max(map(abs, diagonal)) or steps == len(probe)
        if exhausted or steps == most or steps % _FIRST_STEPS == 0:
            if math.isnan(value := after(steps)):
                return None
            drift = 0.0 if exhausted else abs(after(steps // 2) - value)
            if drift <= tolerance:
                break
        beside.append(float(new.norm()))
        probe = new / beside[-1]
    return value, drift
