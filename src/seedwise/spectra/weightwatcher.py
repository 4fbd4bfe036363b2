"""WeightWatcher 0.7.7's choice of layers, eigenvalues and tail, to reproduce its figures."""

import numpy as np

from seedwise.core.types import Array
from seedwise.spectra.eigenvalues import of_array
from seedwise.spectra.tails import NO_TAIL, Tail
from seedwise.spectra.weights import Tensor

_CUT = 1e-5
_PROBES = 16


def refusal(name: str, shape: tuple[int, ...], named: bool) -> str | None:
    """Why it leaves a tensor out. ``named`` says whether the model has any ``.weight``."""
    if len(shape) not in (2, 4) or (named and name.rpartition(".")[2] != "weight"):
        return "not a .weight of 2 or 4 dimensions, which is all that WeightWatcher takes"
    count = min(shape[:2]) * int(np.prod(shape[2:]))
    if not 8 <= count <= 15_000 or max(shape[:2]) > 50_000:
        return "outside WeightWatcher's limits of size"
    return None


def pooled(matrix: Tensor, shape: tuple[int, ...]) -> Array:
    """A convolution's eigenvalues: those of each position of the kernel, halved."""
    slices = matrix.rows().reshape(*shape[:2], -1).transpose(2, 0, 1)
    return np.sort(np.concatenate([of_array(part).values / 2 for part in slices]))[::-1]


def fit_tail(values: Array, around: Tail) -> Tail:
    """The one tail of least Kolmogorov distance, in an interval that holds ``around``'s too.

    The gap at a few ranks bounds each distance from below, so that few are worked out in full.
    """
    logs = np.log(values[values > _CUT][::-1])
    small = len(logs) < 20
    starts = np.arange(len(logs) - (7 if small else 1))
    sizes = len(logs) - starts
    sums = np.cumsum(logs[::-1])[::-1][starts] - sizes * logs[starts]
    starts, sizes, sums = (column[sums > 1e-9] for column in (starts, sizes, sums))
    if not len(starts):
        return NO_TAIL
    slopes = (sizes - small) / sums

    def gaps(which: Array, ranks: Array) -> Array:
        above = np.exp(slopes[which] * (logs[starts[which]] - logs[starts[which] + ranks]))
        return np.asarray(np.abs(1 - above - ranks / sizes[which]).max(axis=-1))

    probes = sizes[:, None] * np.arange(_PROBES) // _PROBES
    bounds = gaps(np.arange(len(starts))[:, None], probes)
    distance, best = np.inf, 0
    for i in np.argsort(bounds):
        if bounds[i] > distance:
            break
        distance, best = min((distance, best), (float(gaps(i, np.arange(sizes[i]))), i))
    shift = abs(np.log(slopes[best] / (around.alpha - 1)))
    xmin = float(np.exp(logs[starts[best]]))
    doubt = float(around.doubt + shift / 1.96)
    return Tail(1 + float(slopes[best]), doubt, xmin, int(sizes[best]), distance)
