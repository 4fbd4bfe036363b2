"""Correct a spectrum for the effect of its matrix's aspect ratio.

The N rows of a matrix are a sample, and the fewer there are for each of its M columns, the further
sampling lifts the eigenvalues and steepens their tail. With c = M / N and m the Stieltjes transform
of the eigenvalues, the Marchenko-Pastur equation takes an eigenvalue z back to
z / (1 - c - c z m(z)) in the rows' population covariance. That is evaluated just off the real axis,
where m is smooth.
"""

import numpy as np

from seedwise.core.types import Array
from seedwise.spectra.tails import MIN_EIGENVALUES, Tail, fit_tail

_OFF_AXIS = 1 + 0.1j
_KNOTS = 48


def fit_corrected_tail(values: Array, rows: int) -> Tail:
    """Fit the tail as it would be with infinitely many rows.

    Only the top quarter of the eigenvalues is used, since the correction fails in the bulk.
    """
    count, ratio = len(values), len(values) / rows
    ranks = np.r_[np.geomspace(1, count, _KNOTS), np.linspace(1, count, _KNOTS)]
    knots = values[np.unique(ranks.round().astype(int)) - 1][::-1]
    z = knots * _OFF_AXIS
    transform = (1 / (values - z[:, None])).mean(axis=1)
    shrinkage = (z / (1 - ratio - ratio * z * transform)).real / knots
    population = values * np.interp(np.log(values), np.log(knots), shrinkage)
    return fit_tail(np.sort(population[population > 0])[::-1][: max(MIN_EIGENVALUES, count // 4)])
