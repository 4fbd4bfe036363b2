"""Students of boosted trees: keep the start's first trees, grow the rest anew, refit every leaf.

A member's first trees hold the signal, split where real rows lie; its later ones mostly hold its
own noise. New trees on the pool's answers smooth that away. Each library grows them under the
model's own limits and constraints, and the result stays a plain sum of leaves.

A minimum for leaves, a limit on bins and a charge for splits all refer to the training rows, and
synthetic rows would dilute them. Where the user has set one, the student keeps all of its start's
splits, and only its leaves are refitted.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from seedwise.core.memory import check_memory
from seedwise.core.types import Model
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.students import FEWER_ROWS, StudentFitter, TransferSet
from seedwise.learners.boosting.trees import limits
from seedwise.learners.boosting.trees.booster import Booster, Growing
from seedwise.learners.boosting.trees.margins import Goal, link_of
from seedwise.learners.boosting.trees.refitting import centre, refit

_KEPT = 0.1
_KEPT_AFTER_A_SHIFT = 0.8  # Of an anchor, whose own splits may not set the changed rows apart.
_PANEL = 4
_TRIAL_ROWS = 50


def teaching(adapter: Callable[[Model], Booster], *, quick: bool = False) -> StudentFitter:
    """``quick`` says that members predict fast enough for all to answer for every row."""

    def covers(learner: Model, X: Any) -> bool:
        return _is_sum_of_leaves(adapter, learner, X)

    def fit_student(lesson: TransferSet) -> Model:
        return _taught(adapter(lesson.start), lesson)

    def obeys(old: Model, seen: Any, member: Model, X: Any) -> bool:
        return limits.obeys(adapter(old), seen, adapter(member), X)

    return StudentFitter(covers, _rows, fit_student, None if quick else _PANEL, obeys=obeys)


def _rows(real: int, classes: int) -> int:
    """More rows always help, so this follows what the members cost: a tree a class, on each row."""
    return int(np.clip(60 * real, 30_000 if classes > 2 else 50_000, 100_000))


def _taught(booster: Booster, lesson: TransferSet) -> Model:
    link = link_of(booster, lesson.X[:_TRIAL_ROWS])
    assert link is not None
    goal, rounds = Goal.of(lesson, link), round(booster.rounds * lesson.size)
    count, rows = rounds * len(goal.margins), len(lesson.targets)
    step = f"Finding the leaves of {count:,} trees for {rows:,} rows"
    check_memory(4 * count * rows, step, FEWER_ROWS)  # Most libraries give 32-bit numbers.
    if lesson.offset is not None:
        offset = lesson.offset.reshape(rows, -1) - booster.base_score(lesson.X[:_TRIAL_ROWS])
        goal = replace(goal, margins=goal.margins - offset.T)
    if not booster.chosen(Role.LEAF_SIZE, Role.BINS, Role.SPLITS):
        if isinstance(booster, Growing):
            _replace_later_trees(booster, lesson, goal, rounds)
        elif not lesson.anchored:
            booster.regrow(lesson, rounds, _rate(rounds))
    refit(booster, lesson.X, goal)
    return booster.model


def _replace_later_trees(booster: Growing, lesson: TransferSet, goal: Goal, rounds: int) -> None:
    share = _KEPT
    if lesson.anchored:
        share = _KEPT_AFTER_A_SHIFT if lesson.shifted else 1
    if (kept := max(1, round(share * booster.rounds))) < rounds:
        unused = limits.unused(booster)
        booster.cut(kept)
        centre(booster, lesson.X, goal)
        booster.grow(lesson, goal, rounds - kept, _rate(rounds), unused)


def _rate(rounds: int) -> float:
    return min(0.5, 1.5 / float(np.sqrt(rounds)))


def _is_sum_of_leaves(adapter: Callable[[Model], Booster], learner: Model, X: Any) -> bool:
    """Dropout, linear leaves, unusual links and the like are found by trial, not by their names."""
    try:
        booster, X = adapter(learner), X[:_TRIAL_ROWS]
    except NotImplementedError:
        return False
    rest, values = booster.margins(X).T.copy(), booster.values()
    scale = np.abs(rest).max()
    for tree, leaves in enumerate(booster.leaves(X)):
        rest[tree % len(rest)] -= values[tree][leaves]
    return bool(np.ptp(rest, axis=1).max() <= 1e-4 * scale and link_of(booster, X) is not None)
