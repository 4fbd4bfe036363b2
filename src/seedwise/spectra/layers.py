"""Compute every statistic of one layer."""

from typing import Any, NamedTuple

import numpy as np

from seedwise.core.types import Array
from seedwise.spectra import noise, weightwatcher
from seedwise.spectra.adapters import Adapter
from seedwise.spectra.aspect import fit_corrected_tail
from seedwise.spectra.eigenvalues import Spectrum, product_spectrum, tensor_spectrum
from seedwise.spectra.matrices import Matrix
from seedwise.spectra.tails import MIN_EIGENVALUES, NO_TAIL, Tail, fit_tail
from seedwise.spectra.truncated import NO_FIT, fit_truncated

FLAT, LOW_RANK, ADAPTER = "flat", "low rank", "adapter"
NOT_FINITE = "holds NaN or infinite values"

_ZERO = 1e-11  # Below this fraction of the largest, an eigenvalue is rounding error.
_ROUNDING = {1: 2**-4, 2: 2**-8}  # The relative rounding error, by the bytes in a weight.
_FLAT_RATIO = 1.05  # Orthogonal weights that were rounded to 16 bits stay within this ratio.


class Layer(NamedTuple):
    """A layer's row of the table, its eigenvalues and the fit of their tail."""

    row: dict[str, Any]
    eigenvalues: Array
    tail: Tail


def measure_layer(matrix: Matrix, as_weightwatcher: bool, traps: bool) -> Layer | str:
    """Return the layer's statistics, or the reason that it has none."""
    try:
        with np.errstate(all="ignore"):
            all_values, rows = _spectrum(matrix)
    except FloatingPointError:
        return NOT_FINITE
    if not all_values[0]:
        return "all zero"
    values = _drop_rounding_error(all_values, matrix)
    bulk, tail, corrected = noise.Bulk(np.nan, 0, LOW_RANK), NO_TAIL, NO_TAIL
    if len(values) >= MIN_EIGENVALUES:
        if _is_flat(values, matrix.values.shape):
            bulk = bulk._replace(verdict=FLAT)
        elif isinstance(matrix.values, Adapter):
            bulk, tail = bulk._replace(verdict=ADAPTER), fit_tail(values)
        else:
            bulk, tail = noise.fit_bulk(values, rows), fit_tail(values)
            corrected = fit_corrected_tail(values, rows)
    truncated = fit_truncated(values) if tail.size else NO_FIT
    if as_weightwatcher and not isinstance(matrix.values, Adapter):
        values = all_values[all_values > 0]
        if len(matrix.stored) == 4:
            values = weightwatcher.convolution_eigenvalues(matrix.values, matrix.stored)
            bulk, truncated = bulk._replace(edge=np.nan), NO_FIT
        tail = weightwatcher.fit_tail(values, fit_tail(values[values > _ZERO * values[0]]))
    row = {
        "name": matrix.key.removesuffix(".weight"),
        "part": matrix.part,
        "shape": "x".join(map(str, matrix.values.shape if matrix.part else matrix.stored)),
        "verdict": bulk.verdict,
        "heavy_tailed": bulk.verdict == noise.HEAVY,
        "alpha": tail.alpha,
        "alpha_low": tail.interval[0],
        "alpha_high": tail.interval[1],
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
        row["traps"] = float(noise.count_traps(matrix.values.rows()))
    return Layer(row, values, tail)


def _spectrum(matrix: Matrix) -> Spectrum:
    if not isinstance(adapter := matrix.values, Adapter):
        return tensor_spectrum(adapter)
    spectrum, scale = product_spectrum(adapter.up.rows(), adapter.down.rows()), adapter.scale
    return spectrum if scale is None else spectrum._replace(values=spectrum.values * scale**2)


def _drop_rounding_error(values: Array, matrix: Matrix) -> Array:
    """Keep the true eigenvalues. In 16 bits or fewer, rounding gives a low-rank matrix a bulk."""
    unit = 0 if isinstance(matrix.values, Adapter) else _ROUNDING.get(matrix.values.itemsize, 0)
    real = values > 4 * unit**2 * values.mean()
    return values.compress(real if real.mean() < 0.5 else values > _ZERO * values[0])


def _is_flat(values: Array, shape: tuple[int, ...]) -> bool:
    """Whether the weights are orthogonal. Very tall noise has a flat spectrum too, and is not."""
    root = np.sqrt(min(shape) / max(shape))
    noise_is_flat = (1 + root) ** 2 < _FLAT_RATIO**2 * (1 - root) ** 2
    return values[0] < _FLAT_RATIO * values[-1] and not noise_is_flat


def _norms(values: Array, alpha: float) -> dict[str, float]:
    top, relative = float(np.log10(values[0])), values / values[0]
    return {
        "alpha_weighted": alpha * top,
        "log_alpha_norm": alpha * top + float(np.log10(np.sum(relative**alpha))),
        "log_norm": top + float(np.log10(relative.sum())),
        "log_spectral_norm": top,
        "stable_rank": float(relative.sum()),
    }
