"""Undo what a matrix's aspect ratio does to its spectrum.

The N rows of a matrix are a sample, and the fewer there are for each of its M columns, the further
sampling lifts the eigenvalues and steepens their tail. With c = M / N and m the Stieltjes transform
of the eigenvalues, the Marchenko-Pastur equation takes an eigenvalue z back to
z / (1 - c - c z m(z)) in the rows' own covariance. That is evaluated just off the real line, where
m is smooth.
"""

import numpy as np

from seedwise.core.types import Array
from seedwise.spectra.tails import FEWEST, Tail, fit_tail

_OFF_THE_LINE = 1 + 0.1j
_KNOTS = 48


def corrected_tail(values: Array, rows: int) -> Tail:
    """The tail as it would be with endless rows. The map holds in the top quarter, not the bulk."""
    count, ratio = len(values), len(values) / rows
    ranks = np.r_[np.geomspace(1, count, _KNOTS), np.linspace(1, count, _KNOTS)]
    knots = values[np.unique(ranks.round().astype(int)) - 1][::-1]
    z = knots * _OFF_THE_LINE
    transform = (1 / (values - z[:, None])).mean(axis=1)
    shrinkage = (z / (1 - ratio - ratio * z * transform)).real / knots
    own = values * np.interp(np.log(values), np.log(knots), shrinkage)
    return fit_tail(np.sort(own[own > 0])[::-1][: max(FEWEST, count // 4)])
