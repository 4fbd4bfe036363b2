"""The student of a booster: grow new trees on the teacher's margins, and then refit every leaf.

Each library grows them under the model's own limits and constraints, and the result is still a
plain sum of leaves. A student that starts from the model in service keeps most of its trees.

A minimum leaf size and a penalty on splits both refer to the training rows, and synthetic rows
would weaken them. If the user has set one, the student keeps all the splits of the model that it
starts from, and only its leaves are refitted.
"""

import sys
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
from seedwise.learners.boosting.trees.refitting import refit

_SLACK_RANGE, _MAX_PENALTY, _SWEEPS_FOR_NEW_TREES = (0.04, 0.08), 8, 3
_FASTER_AFTER_OLD_TREES = 2.5
_SYNTHETIC_ROWS = 20_000  # Retrains share most of them, so more would barely steady a student.
_TEACHERS_PER_ROW = 4
_TRIAL_ROWS = 50


def booster_fitter(adapter: type[Booster], *, predicts_fast: bool = False) -> StudentFitter:
    """The student fitter for one library. If it ``predicts_fast``, all members predict each row."""
    return StudentFitter(
        covers=partial(_is_sum_of_leaves, adapter),
        synthetic_rows=lambda real, classes: _SYNTHETIC_ROWS,
        fit_student=lambda transfer: _fit_student(adapter(transfer.start), transfer),
        teachers_per_row=None if predicts_fast else _TEACHERS_PER_ROW,
        can_regrow=partial(_can_regrow, adapter),
        obeys=lambda old, old_X, member, X: limits.obeys(adapter(old), old_X, adapter(member), X),
    )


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
    # To follow a teacher closely lowers the loss, but brings back noise. So the more room there is
    # in the loss, the lower the learning rate, and the less the leaves are refitted.
    ease = float(np.interp(transfer.slack, _SLACK_RANGE, (0, 1)))
    kept, rate = rounds, min(0.5, (1.5 - 0.5 * ease) / float(np.sqrt(rounds)))
    if isinstance(booster, ExtendableBooster):
        if (kept := _rounds_to_keep(booster, transfer)) < rounds:
            _replace_later_trees(booster, transfer, loss, kept, rounds - kept, rate)
    elif not (transfer.anchored or booster.active(Role.LEAF_SIZE, Role.BINS, Role.SPLITS)):
        booster.regrow(transfer, rounds, rate)
    if kept:
        refit(booster, transfer.X, loss)
    else:
        sweeps = round((2 - ease) * _SWEEPS_FOR_NEW_TREES)
        refit(booster, transfer.X, loss, sweeps, _MAX_PENALTY**ease)
    return booster.model


def _replace_later_trees(
    booster: ExtendableBooster,
    transfer: TransferSet,
    loss: MarginLoss,
    kept: int,
    new: int,
    rate: float,
) -> None:
    booster.truncate(kept)
    if kept:  # The old trees do what they can first, which leaves little noise to the new ones.
        refit(booster, transfer.X, loss, _SWEEPS_FOR_NEW_TREES)
        rate = min(0.5, _FASTER_AFTER_OLD_TREES * rate)
    margins = booster.margins(transfer.X if kept else transfer.X[:1])
    booster.grow(transfer, loss.without_intercepts(margins), new, rate)


def _can_regrow(adapter: type[Booster], learner: Model) -> bool:
    """New trees bring thresholds of their own, which with the old ones could exceed max_bin."""
    fixed = adapter.parameters.active(learner.get_params(), Role.LEAF_SIZE, Role.BINS, Role.SPLITS)
    return issubclass(adapter, ExtendableBooster) and not fixed


def _rounds_to_keep(booster: ExtendableBooster, transfer: TransferSet) -> int:
    """LightGBM refuses to grow trees if no column can be split, so a constant stays a constant."""
    if booster.active(Role.LEAF_SIZE, Role.SPLITS) or not booster.splits():
        return sys.maxsize
    return round(booster.rounds * (1 - transfer.regrown)) if transfer.anchored else 0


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
