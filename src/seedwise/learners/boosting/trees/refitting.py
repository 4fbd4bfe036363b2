"""Refit all the leaf values of a booster together.

This is ridge regression on the leaf indicators, solved by block coordinate descent with one tree in
each block.
"""

from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from seedwise.core.types import Array
from seedwise.learners.boosting.trees.booster import Booster
from seedwise.learners.boosting.trees.loss import MarginLoss

_MAX_RIDGE = 250.0  # The penalty on each leaf's change, counted in rows of average weight.
_ROWS_PER_RIDGE = 120  # A small transfer set, as for a very wide table, gets a weaker penalty.
_ROWS_FOR_BASE = 8


def refit(booster: Booster, X: Any, loss: MarginLoss, sweeps: int = 15, penalty: float = 1) -> None:
    """Change the booster's leaf values to lower the loss. ``penalty`` scales the ridge.

    Under monotone constraints each tree keeps the order of its own leaves. Every tree then rises
    and falls just where it did before, so the sum stays monotone.
    """
    limit, before = np.abs(loss.margins).max(), booster.leaf_values()
    if any(np.abs(values).max() > limit for values in before):
        # A diverging Newton step can leave a leaf too large for the ridge to bring back.
        booster.set_leaf_values([values.clip(-limit, limit) for values in before])
        before = booster.leaf_values()
    leaves, monotone = booster.leaf_indices(X), booster.monotone
    count, residuals = len(loss.margins), loss.margins.copy()
    for t, indices in enumerate(leaves):
        residuals[t % count] -= before[t].take(indices)
    few = slice(_ROWS_FOR_BASE)  # These suffice to find the constant that is added to the leaves.
    base = booster.margins(X[few]).T - (loss.margins - residuals)[:, few]
    residuals -= base.mean(axis=1, keepdims=True)
    row_mean = (loss.mean_weights * residuals).sum(axis=0)
    ridge = penalty * min(_MAX_RIDGE, residuals.shape[1] / _ROWS_PER_RIDGE)
    changes = [np.zeros(len(values)) for values in before]
    hessians = [
        np.bincount(indices, loss.hessian[t % count], len(before[t])) + ridge
        for t, indices in enumerate(leaves)
    ]
    intercepts = np.zeros(count)

    def shift_margin(c: int, by_row: Array | float) -> None:
        residuals[c] -= by_row
        if count > 1:
            row_mean[:] -= loss.mean_weights[c] * by_row

    def negative_gradient(c: int) -> Array:
        centred = residuals[c] - row_mean if count > 1 else residuals[c]
        return np.asarray(loss.weights[c] * centred)

    for _ in range(sweeps):
        for c in range(count):  # Each margin's intercept is not penalised.
            shift = negative_gradient(c).sum() / loss.hessian[c].sum()
            intercepts[c] += shift
            shift_margin(c, shift)
        for t, compact in enumerate(leaves):
            c, indices = t % count, compact.astype(np.intp)
            by_leaf = np.bincount(indices, negative_gradient(c), len(before[t]))
            step = (by_leaf - ridge * changes[t]) / hessians[t]
            if monotone:
                now = before[t] + changes[t]
                step = _project_isotonic(before[t], now + step, hessians[t]) - now
            changes[t] += step
            shift_margin(c, step.take(indices))
    for c in range(count):
        changes[c] += intercepts[c]
    booster.set_leaf_values([old + change for old, change in zip(before, changes, strict=True)])


def _project_isotonic(reference: Array, wanted: Array, weights: Array) -> Array:
    """The values nearest to ``wanted`` that are ordered, and tied, as ``reference`` is."""
    ranks = np.unique(reference, return_inverse=True)[1]
    totals = np.bincount(ranks, weights)
    means = np.bincount(ranks, weights * wanted) / totals
    return np.asarray(isotonic_regression(means, weights=totals).x[ranks])
