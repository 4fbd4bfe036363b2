"""WeightWatcher 0.7.7's choice of layers, eigenvalues and tail, to reproduce its results."""

import numpy as np

from seedwise.core.confidence import Z
from seedwise.core.types import Array
from seedwise.spectra.eigenvalues import array_spectrum
from seedwise.spectra.tails import NO_TAIL, Tail
from seedwise.spectra.weights import LazyTensor

_MIN_EIGENVALUE = 1e-5
_PROBES = 16


def reason_to_skip(name: str, shape: tuple[int, ...], named: bool) -> str | None:
    """Say why WeightWatcher would skip a tensor. ``named`` is whether any name ends in .weight."""
    if len(shape) not in (2, 4) or (named and name.rpartition(".")[2] != "weight"):
        return "not a .weight of 2 or 4 dimensions, which is all that WeightWatcher takes"
    count = min(shape[:2]) * int(np.prod(shape[2:]))
    if not 8 <= count <= 15_000 or max(shape[:2]) > 50_000:
        return "outside WeightWatcher's size limits"
    return None


def convolution_eigenvalues(matrix: LazyTensor, shape: tuple[int, ...]) -> Array:
    """Pool the eigenvalues of each position of the kernel, and halve them."""
    slices = matrix.rows().reshape(*shape[:2], -1).transpose(2, 0, 1)
    return np.sort(np.concatenate([array_spectrum(part).values / 2 for part in slices]))[::-1]


def fit_tail(values: Array, default: Tail) -> Tail:
    """Fit the one tail of least Kolmogorov distance. Its interval also covers the default fit's.

    The difference at a few ranks bounds each distance from below, so that few are computed in full.
    """
    logs = np.log(values[values > _MIN_EIGENVALUE][::-1])
    small = len(logs) < 20  # It treats short spectra differently, with a bias correction.
    starts = np.arange(len(logs) - (7 if small else 1))
    sizes = len(logs) - starts
    sums = np.cumsum(logs[::-1])[::-1][starts] - sizes * logs[starts]
    starts, sizes, sums = (column[sums > 1e-9] for column in (starts, sizes, sums))
    if not len(starts):
        return NO_TAIL
    slopes = (sizes - 1 if small else sizes) / sums

    def cdf_distance(which: Array, ranks: Array) -> Array:
        above = np.exp(slopes[which] * (logs[starts[which]] - logs[starts[which] + ranks]))
        return np.asarray(np.abs(1 - above - ranks / sizes[which]).max(axis=-1))

    probes = sizes[:, None] * np.arange(_PROBES) // _PROBES
    bounds = cdf_distance(np.arange(len(starts))[:, None], probes)
    distance, best = np.inf, 0
    for i in np.argsort(bounds):
        if bounds[i] > distance:
            break
        distance, best = min((distance, best), (float(cdf_distance(i, np.arange(sizes[i]))), i))
    shift = abs(np.log(slopes[best] / (default.alpha - 1)))
    xmin = float(np.exp(logs[starts[best]]))
    log_error = float(default.log_error + shift / Z)
    return Tail(1 + float(slopes[best]), log_error, xmin, int(sizes[best]), distance)
