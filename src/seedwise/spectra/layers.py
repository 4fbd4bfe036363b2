"""Every figure for one layer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from seedwise.core.types import Array
from seedwise.spectra import noise, weightwatcher
from seedwise.spectra.adapters import Adapter
from seedwise.spectra.aspect import corrected_tail
from seedwise.spectra.eigenvalues import NotFiniteError, Spectrum, of_product, of_tensor
from seedwise.spectra.matrices import Matrix
from seedwise.spectra.tails import FEWEST, NO_TAIL, Tail, fit_tail
from seedwise.spectra.truncated import NO_FIT, fit_truncated

FLAT, LOW_RANK, ADAPTER = "flat", "low rank", "adapter"
NOT_FINITE = "holds NaN or infinite values"

_ZERO = 1e-11  # Of the largest eigenvalue. Below it is the rounding of the weights and of W'W.
_ROUNDING = {1: 2**-4, 2: 2**-8}  # Relative, by the bytes in a weight.
_ALIKE = 1.05  # Orthogonal weights that were rounded to 16 bits stay within this ratio.


@dataclass(frozen=True)
class Layer:
    row: dict[str, Any]
    eigenvalues: Array
    tail: Tail


def measure(matrix: Matrix, as_weightwatcher: bool, traps: bool) -> Layer | str:
    """The layer's figures, or the reason that it has none."""
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            whole, rows = _spectrum(matrix)
    except NotFiniteError:
        return NOT_FINITE
    if not whole[0]:
        return "all zero"
    values = _above_rounding(whole, matrix)
    bulk, tail, corrected = noise.Bulk(np.nan, 0, LOW_RANK), NO_TAIL, NO_TAIL
    if len(values) >= FEWEST and values[0] < _ALIKE * values[-1] and not _could_be_noise(matrix):
        bulk = bulk._replace(verdict=FLAT)
    elif len(values) >= FEWEST:
        tail = fit_tail(values)
        if isinstance(matrix.values, Adapter):
            bulk = bulk._replace(verdict=ADAPTER)
        else:
            bulk, corrected = noise.fit_bulk(values, rows), corrected_tail(values, rows)
    truncated = fit_truncated(values) if tail.size else NO_FIT
    if as_weightwatcher and not isinstance(matrix.values, Adapter):
        values = whole[whole > 0]
        if len(matrix.stored) == 4:
            values = weightwatcher.pooled(matrix.values, matrix.stored)
            bulk, truncated = bulk._replace(edge=np.nan), NO_FIT
        tail = weightwatcher.fit_tail(values, fit_tail(values[values > _ZERO * values[0]]))
    row = {
        "name": matrix.name,
        "part": matrix.part,
        "shape": "x".join(map(str, matrix.shape if matrix.part else matrix.stored)),
        "verdict": bulk.verdict,
        "heavy_tailed": bulk.verdict == noise.HEAVY,
        "alpha": tail.alpha,
        **dict(zip(("alpha_low", "alpha_high"), tail.interval, strict=True)),
        "alpha_corrected": corrected.alpha,
        **_norms(values, tail.alpha),
        "xmin": tail.xmin,
        "tail_size": tail.size,
        "distance": tail.distance,
        "truncated_beta": truncated.beta,
        "truncated_lambda": truncated.rate,
        "truncated_xmin": truncated.xmin,
        "eigenvalues": len(values),
        "lambda_max": values[0],
        "edge": bulk.edge,
        "spikes": bulk.spikes,
        "traps": np.nan,
    }
    if traps and not isinstance(matrix.values, Adapter):
        row["traps"] = float(noise.count_traps(matrix.values.rows(), np.random.default_rng(0)))
    return Layer(row, values, tail)


def _spectrum(matrix: Matrix) -> Spectrum:
    if not isinstance(adapter := matrix.values, Adapter):
        return of_tensor(adapter)
    found, scale = of_product(adapter.up.rows(), adapter.down.rows()), adapter.scale
    return found if scale is None else found._replace(values=found.values * scale**2)


def _above_rounding(values: Array, matrix: Matrix) -> Array:
    """In 16 bits or fewer, the rounding of a low-rank matrix is a bulk of its own."""
    unit = 0 if isinstance(matrix.values, Adapter) else _ROUNDING.get(matrix.values.size, 0)
    real = values > 4 * unit**2 * values.mean()
    return values.compress(real if real.mean() < 0.5 else values > _ZERO * values[0])


def _could_be_noise(matrix: Matrix) -> bool:
    """The spectrum of a very tall matrix of noise is nearly flat too."""
    root = np.sqrt(min(matrix.shape) / max(matrix.shape))
    return bool((1 + root) ** 2 < _ALIKE**2 * (1 - root) ** 2)


def _norms(values: Array, alpha: float) -> dict[str, float]:
    top, shares = float(np.log10(values[0])), values / values[0]
    return {
        "alpha_weighted": alpha * top,
        "log_alpha_norm": alpha * top + float(np.log10(np.sum(shares**alpha))),
        "log_norm": top + float(np.log10(shares.sum())),
        "log_spectral_norm": top,
        "stable_rank": float(shares.sum()),
    }
