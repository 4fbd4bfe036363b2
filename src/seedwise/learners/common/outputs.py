"""What a fitted model predicts, in the form that a pool holds."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from seedwise.core.containers import row_count
from seedwise.core.errors import InputError
from seedwise.core.labels import label_positions
from seedwise.core.memory import check_memory
from seedwise.core.offsets import OFFSET_NAMES, OffsetRows
from seedwise.core.types import Array, Label, Model
from seedwise.learners.base.fitted import Unwrapped, call_errors
from seedwise.learners.boosting.trees.walking import Walker
from seedwise.learners.registry import family_of

_ROUNDING = 1e-4


def is_module(model: Model) -> bool:
    """Whether it is a bare PyTorch module, found without importing PyTorch."""
    return hasattr(model, "state_dict") and not hasattr(model, "predict")


def kind_of(model: Model, y: Any) -> str:
    """The kind of prediction that a fitted model makes."""
    if hasattr(model, "predict_proba"):
        return "multilabel" if np.ndim(y) == 2 and np.shape(y)[1] > 1 else "probabilities"
    if hasattr(model, "__sklearn_tags__"):  # Some regressors have classes_ too.
        return "labels" if is_classifier(model) else "values"
    return "labels" if hasattr(model, "classes_") else "values"


def predict(model: Model, X: Any, kind: str) -> Array:
    """Predictions of the given kind. Probabilities come in the model's own columns."""
    if kind in ("labels", "values"):
        return np.asarray(_call(model, "predict", X))
    scores = _call(model, "predict_proba", X)
    if isinstance(scores, list):  # One array a label, each with the columns that label has shown.
        pairs = zip(scores, model.classes_, strict=True)
        return np.column_stack([align_classes(p, seen, [0, 1])[:, 1] for p, seen in pairs])
    return np.asarray(scores) if kind == "multilabel" else _normalised(np.asarray(scores))


def takes_offset(model: Model) -> bool:
    """Whether the model can add offsets to its margins when it predicts."""
    opened = Unwrapped.of(model)
    family = family_of(opened.learner)
    if family.with_offset is not None:
        return family.objective(opened.learner).usual_link and not opened.transforms_target
    return _offset_argument(opened.learner) is not None and not opened.transforms_target


def _call(model: Model, method: str, X: Any) -> Any:
    """The one place from which a user's model is asked to predict."""
    if isinstance(model, Walker):  # Our own code, which guards its calls to the model.
        return getattr(model, method)(X)
    options = {}
    if isinstance(X, OffsetRows):
        if not takes_offset(model):
            raise InputError(
                f"{type(model).__name__} cannot predict with offsets.", "Leave them out."
            )
        opened = Unwrapped.of(model)
        model, X, offset = opened.learner, opened.features(X), X.offset
        if with_offset := family_of(model).with_offset:
            return with_offset(model, method, X, offset)
        options[str(_offset_argument(model))] = offset
    with call_errors(model, method):
        return getattr(model, method)(X, **options)


def _offset_argument(learner: Model) -> str | None:
    arguments = signature(learner.predict).parameters
    return next((name for name in OFFSET_NAMES if name in arguments), None)


def _normalised(scores: Array) -> Array:
    """A one-against-the-rest objective gives each class a probability of its own."""
    if scores.ndim != 2 or scores.shape[1] < 2:
        return scores
    totals = scores @ np.ones(scores.shape[1], scores.dtype)
    if not np.abs(totals - 1).max() > _ROUNDING or scores.min() < 0 or not totals.all():
        return scores
    return np.asarray(scores / totals[:, None])


def align_classes(probabilities: Array, seen: Any, classes: Sequence[Label]) -> Array:
    """Probabilities with one column for each of ``classes``: zero for those a model never saw."""
    wide = np.zeros((len(probabilities), len(classes)), probabilities.dtype)
    columns = label_positions(np.asarray(seen), classes)
    wide[:, columns] = probabilities if len(columns) > 1 else 1  # Some models add an idle column.
    return wide


def check_output_memory(copies: int, rows: int, classes: int) -> None:
    check_memory(
        8 * copies * rows * classes,
        f"Scoring each of {classes:,} classes on {rows:,} rows",
        "Use fewer rows at a time, and check that the labels are classes, not ids or amounts.",
    )


def predict_outputs(model: Model, X: Any, classes: Sequence[Label]) -> Array:
    """Probabilities, votes where the model gives only labels, or values if there are no classes."""
    if not classes:
        return np.asarray(predict(model, X, "values"), float).reshape(-1, 1)
    check_output_memory(1, row_count(X), len(classes))
    if hasattr(model, "predict_proba"):
        scores = np.asarray(predict(model, X, "probabilities"), float)
        return align_classes(scores, getattr(model, "classes_", classes), classes)
    said = predict(model, X, "labels")
    if said.dtype.kind == "f" and said.min() >= 0 and said.max() <= 1 and (said % 1).any():
        scores = said.reshape(len(said), -1)  # As from a native booster, or a Keras model.
        scores = np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores
        return align_classes(scores.astype(float), classes, classes)
    labels = label_positions(said.ravel(), classes)
    return np.asarray(labels[:, None] == np.arange(len(classes)), float)
