"""Split rows at random, in a way that does not depend on their order."""

import numpy as np

from seedwise.core.types import Array


def shuffle_ranks(*matrices: Array) -> Array:
    """Give each row a random rank that depends on its values in some members x rows matrices.

    The rows are sorted by a weighted sum of those values. Each member's weight follows from its own
    mean, so the order of the members does not matter either. One fixed permutation then shuffles
    the sorted rows. Rows that tie are alike in every matrix, so they are interchangeable.
    """
    fingerprint = np.zeros(matrices[0].shape[1])
    for i, matrix in enumerate(matrices, start=1):
        means = matrix.mean(axis=1)
        scale = np.abs(means).mean() or 1.0
        weights = np.sqrt(i + np.pi + np.abs(means) / scale) / scale
        fingerprint += weights @ matrix
    ranks = np.empty(len(fingerprint), np.intp)
    ranks[fingerprint.argsort()] = np.random.default_rng(0).permutation(len(ranks))
    return ranks


def assign_folds(ranks: Array, folds: int, groups: Array | None) -> Array:
    """Number the folds from 0 and give each row one, keeping the rows of a group together."""
    if groups is not None:
        first = np.full(groups.max() + 1, ranks.max() + 1)
        np.minimum.at(first, groups, ranks)
        lowest = np.unique(first[groups], return_inverse=True)[1]
        # Large groups tend to hold a low rank, so the groups are shuffled once more.
        return np.asarray(np.random.default_rng(0).permutation(lowest.max() + 1)[lowest] % folds)
    return np.asarray(np.unique(ranks, return_inverse=True)[1] % folds)
