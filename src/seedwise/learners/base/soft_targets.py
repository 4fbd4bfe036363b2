"""The general route to soft targets: each row once for each class, weighted by its probability."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from seedwise.core.errors import model_errors
from seedwise.core.memory import check_memory
from seedwise.core.types import Model
from seedwise.io.redaction import drop_row_arrays
from seedwise.learners.base.cloning import clone_unfitted
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.students import FEWER_ROWS, StudentFitter, TransferSet

_NEGLIGIBLE = 1e-3
_SHIP_A_MEMBER = "Ship the central member, or the ensemble."


def fit_softly(
    lesson: TransferSet, changes: Mapping[str, Any] | None = None, **fit_params: Any
) -> Model:
    """A new learner like the lesson's, fitted with some settings changed, which it keeps."""
    student, settings = clone_unfitted(lesson.start), dict(lesson.removals)
    if trees := student.get_params().get("n_estimators"):
        settings["n_estimators"] = round(trees * lesson.size)
    if settings := settings | dict(changes or {}):
        student = clone_unfitted(
            student.set_params(**settings)
        )  # CatBoost drops None only when built.
    X, y = lesson.X, lesson.targets[:, 0]
    if lesson.classifies:
        wanted = lesson.targets >= np.minimum(_NEGLIGIBLE, lesson.targets.max(axis=0))
        rows, columns = np.nonzero(wanted)
        step = f"Repeating {len(wanted):,} rows for each of their likely classes"
        check_memory(len(rows) * _bytes_a_row(lesson.X), step, FEWER_ROWS)
        X, y = _safe_indexing(X, rows), np.asarray(lesson.start.classes_)[columns]
        fit_params["sample_weight"] = lesson.targets[rows, columns]
    with model_errors(f"Fitting {type(student).__name__} as a student", _SHIP_A_MEMBER):
        student.fit(X, y, **fit_params)
    return student


def with_own_settings(student: Model, lesson: TransferSet, changed: Iterable[str] = ()) -> Model:
    """Give a student its start's settings back, so that a later ``fit`` is an ordinary one."""
    own = lesson.start.get_params(deep=True)
    drop_row_arrays(student)
    return student.set_params(**{name: own[name] for name in (*lesson.removals, *changed)})


def _bytes_a_row(X: Any) -> float:
    if issparse(X):
        return float(X.nnz * (X.dtype.itemsize + 4) / X.shape[0])
    return np.asarray(X[:1]).nbytes


def _covers(learner: Model, X: Any) -> bool:
    """Kernel machines keep their rows, so a student would be larger, and slow to fit."""
    if not hasattr(learner, "get_params") or not hasattr(learner, "__sklearn_tags__"):
        return False
    names = {name.rpartition("__")[2] for name in learner.get_params(deep=True)}
    takes_weights = not is_classifier(learner) or has_fit_parameter(learner, "sample_weight")
    return takes_weights and names.isdisjoint({"kernel", "n_neighbors"})


GENERAL = StudentFitter(
    covers=_covers,
    rows=lambda real, classes: int(np.clip(4 * real, 5000, 40_000)),
    fit_student=lambda lesson: with_own_settings(fit_softly(lesson), lesson),
    any_size=True,
    refits=True,
    blocked_by=(Role.LEAF_SIZE, Role.SPLITS),
)
