"""Split rows at random, in a way that does not depend on the order they came in."""

import numpy as np

from seedwise.core.types import Array


def shuffled_ranks(*matrices: Array) -> Array:
    """A random place for each row, given members x rows matrices that describe the rows.

    Rows are first sorted by what the matrices say of them, with members weighted by their own
    totals and not their positions. One fixed permutation then shuffles that order. Rows that tie
    are alike in every matrix, so it does not matter which goes where.
    """
    fingerprint = np.zeros(matrices[0].shape[1])
    for i, matrix in enumerate(matrices, start=1):
        totals = matrix.mean(axis=1)
        scale = np.abs(totals).mean() or 1.0
        weights = np.sqrt(i + np.pi + np.abs(totals) / scale) / scale
        fingerprint += weights @ matrix
    ranks = np.empty(len(fingerprint), np.intp)
    ranks[fingerprint.argsort()] = np.random.default_rng(0).permutation(len(ranks))
    return ranks


def assign_folds(ranks: Array, folds: int, units: Array | None) -> Array:
    """A fold for each row, from 0 up, with the rows of a group kept together."""
    if units is not None:
        first = np.full(units.max() + 1, ranks.max() + 1)
        np.minimum.at(first, units, ranks)
        lowest = np.unique(first[units], return_inverse=True)[1]
        # Large groups tend to hold a low rank, so the groups are shuffled once more.
        return np.asarray(np.random.default_rng(0).permutation(lowest.max() + 1)[lowest] % folds)
    return np.asarray(np.unique(ranks, return_inverse=True)[1] % folds)
