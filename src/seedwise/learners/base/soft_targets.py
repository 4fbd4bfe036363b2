"""The general way to fit a student, which works for any estimator that takes sample weights.

A regressor is fitted to the teacher's predictions. For a classifier, each row is repeated once for
each class, and weighted by the teacher's probability of that class.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from seedwise.core.containers import take_rows
from seedwise.core.errors import model_errors
from seedwise.core.memory import check_memory
from seedwise.core.types import Model
from seedwise.io.redaction import drop_row_arrays
from seedwise.learners.base.cloning import clone_unfitted
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.students import FEWER_ROWS, SHIP_ANOTHER, StudentFitter, TransferSet

_MIN_PROBABILITY = 1e-3


def fit_soft_targets(
    transfer: TransferSet, changes: Mapping[str, Any] | None = None, **fit_params: Any
) -> Model:
    """Fit a clone of the transfer set's start. The result keeps any ``changes`` of settings."""
    student, settings = clone_unfitted(transfer.start), dict(transfer.removals)
    if trees := student.get_params().get("n_estimators"):
        settings["n_estimators"] = round(trees * transfer.size)
    settings.update(changes or {})
    if settings:  # The second clone is for CatBoost, which drops None only in its constructor.
        student = clone_unfitted(student.set_params(**settings))
    X, y = transfer.X, transfer.targets[:, 0]
    if transfer.classifies:
        likely = transfer.targets >= np.minimum(_MIN_PROBABILITY, transfer.targets.max(axis=0))
        rows, columns = np.nonzero(likely)
        step = f"Repeating {len(likely):,} rows for each of their likely classes"
        check_memory(len(rows) * _bytes_per_row(transfer.X), step, FEWER_ROWS)
        X, y = take_rows(X, rows), np.asarray(transfer.start.classes_)[columns]
        fit_params["sample_weight"] = transfer.targets[rows, columns]
    with model_errors(f"Fitting {type(student).__name__} as a student", SHIP_ANOTHER):
        student.fit(X, y, **fit_params)
    return student


def restore_settings(student: Model, transfer: TransferSet, changed: Iterable[str] = ()) -> Model:
    """Restore the start's settings on a student, so that a later ``fit`` is an ordinary one."""
    own = transfer.start.get_params(deep=True)
    drop_row_arrays(student)
    return student.set_params(**{name: own[name] for name in (*transfer.removals, *changed)})


def _bytes_per_row(X: Any) -> float:
    if issparse(X):
        return float(X.nnz * (X.dtype.itemsize + 4) / X.shape[0])
    return np.asarray(X[:1]).nbytes


def _covers(learner: Model, X: Any) -> bool:
    """Kernel and neighbour models store their rows, so a student would be large and slow."""
    if not hasattr(learner, "get_params") or not hasattr(learner, "__sklearn_tags__"):
        return False
    names = {name.rpartition("__")[2] for name in learner.get_params(deep=True)}
    takes_weights = not is_classifier(learner) or has_fit_parameter(learner, "sample_weight")
    return takes_weights and names.isdisjoint({"kernel", "n_neighbors"})


GENERAL = StudentFitter(
    covers=_covers,
    synthetic_rows=lambda real, classes: int(np.clip(4 * real, 5000, 40_000)),
    fit_student=lambda transfer: restore_settings(fit_soft_targets(transfer), transfer),
    refits=True,
    blocked_by=(Role.LEAF_SIZE, Role.SPLITS),
)
