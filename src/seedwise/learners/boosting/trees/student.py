"""The student of a booster: keep the first trees, regrow the rest, and then refit every leaf.

A member's first trees hold most of the signal, and its later trees mostly hold its own noise. New
trees fitted to the teacher's predictions smooth that noise away. Each library grows them under the
model's own limits and constraints, and the result is still a plain sum of leaves.

A minimum leaf size, a limit on bins and a penalty on splits all refer to the training rows, and
synthetic rows would weaken them. If the user has set one, the student keeps all the splits of the
model that it starts from, and only its leaves are refitted.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from seedwise.core.memory import check_memory
from seedwise.core.types import Model
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.students import FEWER_ROWS, StudentFitter, TransferSet
from seedwise.learners.boosting.trees import limits
from seedwise.learners.boosting.trees.booster import Booster, ExtendableBooster
from seedwise.learners.boosting.trees.loss import MarginLoss
from seedwise.learners.boosting.trees.refitting import centre, refit

# The fraction of the rounds that is kept. An anchor keeps them all unless the data has shifted,
# in which case its own splits may not separate the shifted rows.
_KEPT_FRACTION = 0.1
_KEPT_FRACTION_AFTER_SHIFT = 0.8
_TEACHERS_PER_ROW = 4
_TRIAL_ROWS = 50


def booster_fitter(adapter: type[Booster], *, predicts_fast: bool = False) -> StudentFitter:
    """The student fitter for one library. If it ``predicts_fast``, all members predict each row."""
    return StudentFitter(
        covers=partial(_is_sum_of_leaves, adapter),
        synthetic_rows=_synthetic_rows,
        fit_student=lambda transfer: _fit_student(adapter(transfer.start), transfer),
        teachers_per_row=None if predicts_fast else _TEACHERS_PER_ROW,
        obeys=lambda old, old_X, member, X: limits.obeys(adapter(old), old_X, adapter(member), X),
    )


def _synthetic_rows(real: int, classes: int) -> int:
    """More rows always help, so the limit is their cost, which grows with the number of classes."""
    return int(np.clip(60 * real, 30_000 if classes > 2 else 50_000, 100_000))


def _fit_student(booster: Booster, transfer: TransferSet) -> Model:
    link = booster.link(transfer.X[:_TRIAL_ROWS])
    assert link is not None
    loss, rounds = MarginLoss.of(transfer, link), round(booster.rounds * transfer.size)
    trees, rows = rounds * len(loss.margins), len(transfer.targets)
    step = f"Finding the leaves of {trees:,} trees for {rows:,} rows"
    check_memory(4 * trees * rows, step, FEWER_ROWS)  # Most libraries return 32-bit indices.
    if transfer.offset is not None:
        offset = transfer.offset.reshape(rows, -1) - booster.base_score(transfer.X[:_TRIAL_ROWS])
        loss = replace(loss, margins=loss.margins - offset.T)
    if not booster.active(Role.LEAF_SIZE, Role.BINS, Role.SPLITS):
        rate = min(0.5, 1.5 / float(np.sqrt(rounds)))
        if isinstance(booster, ExtendableBooster):
            _replace_later_trees(booster, transfer, loss, rounds, rate)
        elif not transfer.anchored:
            booster.regrow(transfer, rounds, rate)
    refit(booster, transfer.X, loss)
    return booster.model


def _replace_later_trees(
    booster: ExtendableBooster, transfer: TransferSet, loss: MarginLoss, rounds: int, rate: float
) -> None:
    fraction = _KEPT_FRACTION
    if transfer.anchored:
        fraction = _KEPT_FRACTION_AFTER_SHIFT if transfer.shifted else 1
    if (kept := max(1, round(fraction * booster.rounds))) < rounds:
        booster.truncate(kept)
        centre(booster, transfer.X, loss)
        booster.grow(transfer, loss, rounds - kept, rate)


def _is_sum_of_leaves(adapter: type[Booster], learner: Model, X: Any) -> bool:
    """Check on a few rows that the model is a constant plus its leaves, under a standard link.

    This catches dropout, linear leaves and unusual links, whatever their settings are called.
    """
    try:
        booster, X = adapter(learner), X[:_TRIAL_ROWS]
    except NotImplementedError:
        return False
    rest, values = booster.margins(X).T.copy(), booster.leaf_values()
    scale = np.abs(rest).max()
    for tree, leaves in enumerate(booster.leaf_indices(X)):
        rest[tree % len(rest)] -= values[tree][leaves]
    return bool(np.ptp(rest, axis=1).max() <= 1e-4 * scale and booster.link(X) is not None)
