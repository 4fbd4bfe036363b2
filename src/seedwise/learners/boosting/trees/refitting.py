"""Refit all leaf values together: ridge least squares on the leaf indicators, a tree at a time."""

from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from seedwise.core.types import Array
from seedwise.learners.boosting.trees.booster import Booster
from seedwise.learners.boosting.trees.margins import Goal

_RIDGE = 250.0  # On each leaf's change, in rows of average weight.
_ROWS_A_RIDGE = 120  # A short lesson, as for a very wide table, gets a weaker one.
_SWEEPS = 15
_ROWS_FOR_BASE = 8


def centre(booster: Booster, X: Any, goal: Goal) -> None:
    """Shift the first trees, so that each margin is right on average."""
    errors, values = goal.margins - booster.margins(X).T, booster.values()
    errors -= (goal.shares * errors).sum(axis=0)
    for c, shift in enumerate(np.average(errors, axis=1, weights=goal.weights)):
        values[c] = values[c] + shift
    booster.write(values)


def refit(booster: Booster, X: Any, goal: Goal) -> None:
    """Change the booster's leaves to bring its margins nearer the goal.

    Under monotone constraints each tree keeps the order of its own leaves. Every tree then rises
    and falls just where it did before, so the sum stays monotone.
    """
    reach, before = np.abs(goal.margins).max(), booster.values()
    if any(np.abs(values).max() > reach for values in before):
        # An unchecked Newton step can blow a leaf up further than the ridge would let it return.
        booster.write([values.clip(-reach, reach) for values in before])
        before = booster.values()
    leaves, monotone = booster.leaves(X), booster.monotone
    count, errors = len(goal.margins), goal.margins.copy()
    for t, where in enumerate(leaves):
        errors[t % count] -= before[t].take(where)
    few = slice(_ROWS_FOR_BASE)  # Enough to find what the model adds to its leaves.
    base = booster.margins(X[few]).T - (goal.margins - errors)[:, few]
    errors -= base.mean(axis=1, keepdims=True)
    common = (goal.shares * errors).sum(axis=0)
    ridge = min(_RIDGE, errors.shape[1] / _ROWS_A_RIDGE)
    changes = [np.zeros(len(values)) for values in before]
    stiffness = [
        np.bincount(where, goal.curvature[t % count], len(before[t])) + ridge
        for t, where in enumerate(leaves)
    ]
    levels = np.zeros(count)

    def move(c: int, by_row: Array | float) -> None:
        errors[c] -= by_row
        if count > 1:
            common[:] -= goal.shares[c] * by_row

    def pull(c: int) -> Array:
        return np.asarray(goal.weights[c] * (errors[c] - common if count > 1 else errors[c]))

    for _ in range(_SWEEPS):
        for c in range(count):  # A margin's overall level is free of the ridge.
            shift = pull(c).sum() / goal.curvature[c].sum()
            levels[c] += shift
            move(c, shift)
        for t, narrow in enumerate(leaves):
            c, where = t % count, narrow.astype(np.intp)
            force = np.bincount(where, pull(c), len(before[t])) - ridge * changes[t]
            step = force / stiffness[t]
            if monotone:
                now = before[t] + changes[t]
                step = _in_order_of(before[t], now + step, stiffness[t]) - now
            changes[t] += step
            move(c, step.take(where))
    for c in range(count):
        changes[c] += levels[c]
    booster.write([values + change for values, change in zip(before, changes, strict=True)])


def _in_order_of(model: Array, wanted: Array, weights: Array) -> Array:
    """The values nearest to ``wanted`` that are ordered, and tied, as ``model`` is."""
    ranks = np.unique(model, return_inverse=True)[1]
    totals = np.bincount(ranks, weights)
    means = np.bincount(ranks, weights * wanted) / totals
    return np.asarray(isotonic_regression(means, weights=totals).x[ranks])
