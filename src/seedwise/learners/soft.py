"""The general route to soft targets: each row once for each class, weighted by its probability."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from seedwise.core.memory import check_memory
from seedwise.core.types import Estimator
from seedwise.learners.cloning import unfitted
from seedwise.learners.lesson import FEWER_ROWS, Lesson, Teaching

_NEGLIGIBLE = 1e-3

# The pool's answers already carry the class weights, and a student has no rows to stop early on.
_NEUTRAL = {
    **dict.fromkeys(["class_weight", "class_weights", "auto_class_weights", "priors"]),
    **dict.fromkeys(["early_stopping_rounds", "class_prior"]),
    "scale_pos_weight": 1,
    "is_unbalance": False,
}


def fit_softly(lesson: Lesson, changes: Mapping[str, Any] | None = None) -> Estimator:
    """A new learner like the lesson's, fitted with some settings changed, which it keeps."""
    student = unfitted(lesson.start)
    own = student.get_params(deep=True)
    neutral = {
        name: _NEUTRAL[last]
        for name, value in own.items()
        if (last := name.rpartition("__")[2]) in _NEUTRAL and value is not None
    }
    if own.get("n_estimators"):
        neutral["n_estimators"] = round(own["n_estimators"] * lesson.size)
    if settings := neutral | dict(changes or {}):
        student.set_params(**settings)
    if not lesson.classifies:
        return student.fit(lesson.X, lesson.targets[:, 0])
    wanted = lesson.targets >= np.minimum(_NEGLIGIBLE, lesson.targets.max(axis=0))
    rows, columns = np.nonzero(wanted)
    step = f"Repeating {len(wanted):,} rows for each of their likely classes"
    check_memory(len(rows) * _bytes_a_row(lesson.X), step, FEWER_ROWS)
    labels = np.asarray(lesson.start.classes_)[columns]
    weights = lesson.targets[rows, columns]
    return student.fit(_safe_indexing(lesson.X, rows), labels, sample_weight=weights)


def with_own_settings(student: Estimator, lesson: Lesson) -> Estimator:
    """Give a student its start's settings back, so that a later ``fit`` is an ordinary one."""
    own, now = lesson.start.get_params(deep=True), student.get_params(deep=True)
    names = [name for name in own if name.rpartition("__")[2] in (*_NEUTRAL, "max_leaf_nodes")]
    return student.set_params(**{name: own[name] for name in names if now[name] is not own[name]})


def _bytes_a_row(X: Any) -> float:
    if issparse(X):
        return float(X.nnz * (X.dtype.itemsize + 4) / X.shape[0])
    return np.asarray(X[:1]).nbytes


def _covers(learner: Estimator, X: Any) -> bool:
    """Kernel machines keep their rows, so a student would be larger, and slow to fit."""
    if not hasattr(learner, "get_params") or not hasattr(learner, "__sklearn_tags__"):
        return False
    names = {name.rpartition("__")[2] for name in learner.get_params(deep=True)}
    takes_weights = not is_classifier(learner) or has_fit_parameter(learner, "sample_weight")
    return takes_weights and names.isdisjoint({"kernel", "n_neighbors"})


GENERAL = Teaching(
    covers=_covers,
    rows=lambda real, classes: int(np.clip(4 * real, 5000, 40_000)),
    teach=lambda lesson: with_own_settings(fit_softly(lesson), lesson),
    any_size=True,
)
