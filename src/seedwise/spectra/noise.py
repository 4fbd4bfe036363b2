"""Whether a spectrum differs from that of independent noise.

For an N x M matrix of noise with variance s, the largest eigenvalue of W'W lies at the
Marchenko-Pastur edge s (sqrt N + sqrt M)^2, give or take a Tracy-Widom term. Eigenvalues past that
are spikes. They are set aside one by one, and s is estimated again from the rest.
"""

from typing import NamedTuple

import numpy as np

from seedwise.core.types import Array
from seedwise.spectra.eigenvalues import of_array

HEAVY, SPIKED, NOISE, LIGHT = "heavy-tailed", "spiked", "noise", "light-tailed"

_TRACY_WIDOM = 3.2724  # Noise passes this once in a thousand.
_MOST_SPIKES = 4  # More than these are a tail.
_MOST_DEVIATIONS = 5


class Bulk(NamedTuple):
    """``edge`` is the value that the largest eigenvalue of noise stays under."""

    edge: float
    spikes: int
    verdict: str


def fit_bulk(values: Array, rows: int) -> Bulk:
    """From positive eigenvalues, largest first, and the length of the matrix's longer side."""
    aside = np.arange(len(values) // 2 + 1)
    long, short = rows - aside, len(values) - aside
    variances = np.cumsum(values[::-1])[::-1][aside] / (long * short)
    a, b = np.sqrt(long - 0.5), np.sqrt(short - 0.5)
    edges = variances * (a + b) * (a + b + _TRACY_WIDOM * np.cbrt(1 / a + 1 / b))
    last = int(np.argmax(np.append(values[aside][:-1] <= edges[:-1], True)))
    spikes = int(np.sum(values > edges[last]))
    like_noise = abs(_sphericity(values[last:], rows - last)) < _MOST_DEVIATIONS
    if not spikes:
        verdict = NOISE if like_noise else LIGHT
    else:
        verdict = SPIKED if like_noise and spikes <= _MOST_SPIKES else HEAVY
    return Bulk(float(edges[last]), spikes, verdict)


def _sphericity(values: Array, rows: int) -> float:
    """John's statistic: the spread of the eigenvalues, which for noise is standard normal."""
    return float(rows * np.var(values / values.mean()) - len(values) - 1) / 2


def count_traps(matrix: Array, rng: np.random.Generator) -> int:
    """Spikes that survive shuffling the entries, and so come from a few huge ones, or the mean."""
    cells = matrix.astype(np.promote_types(matrix.dtype, np.float32), order="C").ravel()
    rng.shuffle(cells)
    return fit_bulk(*of_array(cells.reshape(matrix.shape))).spikes
