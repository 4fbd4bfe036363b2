"""Test whether a spectrum differs from that of independent noise.

For an N x M matrix of noise with variance s, the largest eigenvalue of W'W lies at the
Marchenko-Pastur edge s (sqrt N + sqrt M)^2, give or take a Tracy-Widom term. Eigenvalues past that
are spikes. They are set aside one by one, and s is estimated again from the rest.
"""

from typing import NamedTuple

import numpy as np

from seedwise.core.types import Array
from seedwise.spectra.eigenvalues import array_spectrum

HEAVY, SPIKED, NOISE, LIGHT = "heavy-tailed", "spiked", "noise", "light-tailed"

_TRACY_WIDOM = 3.2724  # The 99.9th percentile of the Tracy-Widom distribution.
_MAX_SPIKES = 4  # More spikes than this count as a heavy tail.
_MAX_SPHERICITY = 5  # John's statistic for noise stays within this many standard deviations.


class Bulk(NamedTuple):
    """The fit of a noise model. The largest eigenvalue of noise would stay below ``edge``."""

    edge: float
    spikes: int
    verdict: str


def fit_bulk(values: Array, rows: int) -> Bulk:
    """Fit positive eigenvalues, largest first, of a matrix whose longer side is ``rows``."""
    removed = np.arange(len(values) // 2 + 1)
    long, short = rows - removed, len(values) - removed
    variances = np.cumsum(values[::-1])[::-1][removed] / (long * short)
    a, b = np.sqrt(long - 0.5), np.sqrt(short - 0.5)
    edges = variances * (a + b) * (a + b + _TRACY_WIDOM * np.cbrt(1 / a + 1 / b))
    last = int(np.argmax(np.append(values[removed][:-1] <= edges[:-1], True)))
    spikes = int(np.sum(values > edges[last]))
    like_noise = abs(_sphericity(values[last:], rows - last)) < _MAX_SPHERICITY
    if not spikes:
        verdict = NOISE if like_noise else LIGHT
    else:
        verdict = SPIKED if like_noise and spikes <= _MAX_SPIKES else HEAVY
    return Bulk(float(edges[last]), spikes, verdict)


def _sphericity(values: Array, rows: int) -> float:
    """Compute John's statistic for the eigenvalues' spread, which is standard normal for noise."""
    return float(rows * np.var(values / values.mean()) - len(values) - 1) / 2


def count_traps(matrix: Array) -> int:
    """Count the spikes that survive shuffling, and so come from a few huge entries or the mean."""
    cells = matrix.astype(np.promote_types(matrix.dtype, np.float32), order="C").ravel()
    np.random.default_rng(0).shuffle(cells)
    return fit_bulk(*array_spectrum(cells.reshape(matrix.shape))).spikes
