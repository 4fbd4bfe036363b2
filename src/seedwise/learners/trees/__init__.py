"""Students of boosted trees: keep the start's first trees, grow the rest anew, refit every leaf.

A member's first trees hold the signal, split where real rows lie; its later ones mostly hold its
own noise. New trees on the pool's answers smooth that away. Each library grows them under the
model's own limits and constraints, and the result stays a plain sum of leaves.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from seedwise.core.memory import check_memory
from seedwise.core.types import Estimator
from seedwise.learners.lesson import FEWER_ROWS, Lesson, Teaching
from seedwise.learners.trees.booster import Booster, Growing
from seedwise.learners.trees.margins import Goal, link_of
from seedwise.learners.trees.refitting import centre, refit

_KEPT = 0.1
_PANEL = 4
_TRIAL_ROWS = 50


def teaching(adapter: Callable[[Estimator], Booster], *, quick: bool = False) -> Teaching:
    """``quick`` says that members predict fast enough for all to answer for every row."""

    def covers(learner: Estimator, X: Any) -> bool:
        return _is_sum_of_leaves(adapter, learner, X)

    def teach(lesson: Lesson) -> Estimator:
        return _taught(adapter(lesson.start), lesson)

    return Teaching(covers, _rows, teach, None if quick else _PANEL)


def _rows(real: int, classes: int) -> int:
    """More rows always help, so this follows what the members cost: a tree a class, on each row."""
    return int(np.clip(60 * real, 30_000 if classes > 2 else 50_000, 100_000))


def _taught(booster: Booster, lesson: Lesson) -> Estimator:
    link = link_of(booster, lesson.X[:_TRIAL_ROWS])
    assert link is not None
    goal, rounds = Goal.of(lesson, link), round(booster.rounds * lesson.size)
    count, rows = rounds * len(goal.margins), len(lesson.targets)
    step = f"Finding the leaves of {count:,} trees for {rows:,} rows"
    check_memory(4 * count * rows, step, FEWER_ROWS)  # Most libraries give 32-bit numbers.
    if isinstance(booster, Growing):
        kept = booster.rounds if lesson.anchored else max(1, round(_KEPT * booster.rounds))
        if kept < rounds:
            booster.cut(kept)
            centre(booster, lesson.X, goal)
            booster.grow(lesson, goal, rounds - kept, _rate(rounds))
    elif not lesson.anchored:
        booster.regrow(lesson, rounds, _rate(rounds))
    refit(booster, lesson.X, goal)
    return booster.model


def _rate(rounds: int) -> float:
    return min(0.5, 1.5 / float(np.sqrt(rounds)))


def _is_sum_of_leaves(adapter: Callable[[Estimator], Booster], learner: Estimator, X: Any) -> bool:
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
