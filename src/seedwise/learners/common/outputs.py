"""What a fitted model predicts, in the form that a pool holds."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from seedwise.core.containers import row_count
from seedwise.core.errors import InputError
from seedwise.core.labels import label_positions
from seedwise.core.memory import check_memory
from seedwise.core.offsets import OFFSET_NAMES, OffsetRows
from seedwise.core.types import Array, Kind, Label, Model
from seedwise.learners.base.fitted import Unwrapped, apply_transforms, call_errors
from seedwise.learners.base.links import apply_offset
from seedwise.learners.base.reading import is_reader
from seedwise.learners.registry import family_of

_SUM_TOLERANCE = 1e-4


def is_module(model: Model) -> bool:
    """Whether it is a bare PyTorch module, which is checked without importing PyTorch."""
    return hasattr(model, "state_dict") and not hasattr(model, "predict")


def kind_of(model: Model, y: Any) -> Kind:
    """The kind of prediction that a fitted model makes."""
    if hasattr(model, "predict_proba"):
        return "multilabel" if np.ndim(y) == 2 and np.shape(y)[1] > 1 else "probabilities"
    if hasattr(model, "__sklearn_tags__"):  # Some regressors have classes_ too.
        return "labels" if is_classifier(model) else "values"
    return "labels" if hasattr(model, "classes_") else "values"


def predict(model: Model, X: Any, kind: Kind) -> Array:
    """Predictions of the given kind. Probabilities are in the order of the model's classes."""
    if kind in ("labels", "values"):
        return np.asarray(_call(model, "predict", X))
    scores = _call(model, "predict_proba", X)
    if isinstance(scores, list):  # Each label has an array, with the values seen in training.
        pairs = zip(scores, model.classes_, strict=True)
        return np.column_stack([align_classes(p, seen, [0, 1])[:, 1] for p, seen in pairs])
    return np.asarray(scores) if kind == "multilabel" else _normalise(np.asarray(scores))


def takes_offset(model: Model) -> bool:
    """Whether the model can add offsets to its margins when it predicts."""
    unwrapped = Unwrapped.of(model)
    family = family_of(unwrapped.learner)
    if family.raw_margins is not None:
        return family.objective(unwrapped.learner).usual_link and not unwrapped.transforms_target
    return _offset_argument(unwrapped.learner) is not None and not unwrapped.transforms_target


def _call(model: Model, method: str, X: Any) -> Any:
    """Call a model's prediction method. Every such call in seedwise goes through here."""
    if isinstance(X, OffsetRows):
        return _call_with_offset(model, method, X)
    if type(model) is Pipeline and is_reader(model[0], X):
        model, X = model[1:], apply_transforms([model[0]], X)
    with call_errors(model, method):
        return getattr(model, method)(X)


def _call_with_offset(model: Model, method: str, rows: OffsetRows) -> Any:
    if not takes_offset(model):
        raise InputError(f"{type(model).__name__} cannot predict with offsets.", "Leave them out.")
    unwrapped = Unwrapped.of(model)
    learner, X = unwrapped.learner, unwrapped.features(rows)
    raw_margins = family_of(learner).raw_margins
    with call_errors(learner, method):
        if raw_margins is None:
            return getattr(learner, method)(X, **{str(_offset_argument(learner)): rows.offset})
        margins, outputs = raw_margins(learner, X), getattr(learner, method)(X)
    return apply_offset(margins, outputs, rows.offset)


def _offset_argument(learner: Model) -> str | None:
    arguments = signature(learner.predict).parameters
    return next((name for name in OFFSET_NAMES if name in arguments), None)


def _normalise(scores: Array) -> Array:
    """Rescale rows to sum to 1, which those of a one-vs-rest objective do not."""
    if scores.ndim != 2 or scores.shape[1] < 2:
        return scores
    totals = scores @ np.ones(scores.shape[1], scores.dtype)
    if not np.abs(totals - 1).max() > _SUM_TOLERANCE or scores.min() < 0 or not totals.all():
        return scores
    return np.asarray(scores / totals[:, None])


def align_classes(probabilities: Array, seen: Any, classes: Sequence[Label]) -> Array:
    """Probabilities with a column for each of ``classes``, which is zero if it was not seen."""
    wide = np.zeros((len(probabilities), len(classes)), probabilities.dtype)
    columns = label_positions(np.asarray(seen), classes)
    # Some models that saw only one class still return two columns.
    wide[:, columns] = probabilities if len(columns) > 1 else 1
    return wide


def check_output_memory(copies: int, rows: int, classes: int) -> None:
    check_memory(
        8 * copies * rows * classes,
        f"Scoring each of {classes:,} classes on {rows:,} rows",
        "Use fewer rows at a time, and check that the labels are classes, not ids or amounts.",
    )


def predict_outputs(model: Model, X: Any, classes: Sequence[Label]) -> Array:
    """Rows x columns of probabilities, one-hot labels, or (without classes) values."""
    if not classes:
        return np.asarray(predict(model, X, "values"), float).reshape(-1, 1)
    check_output_memory(1, row_count(X), len(classes))
    if hasattr(model, "predict_proba"):
        scores = np.asarray(predict(model, X, "probabilities"), float)
        return align_classes(scores, getattr(model, "classes_", classes), classes)
    predicted = predict(model, X, "labels")
    in_unit_range = predicted.dtype.kind == "f" and 0 <= predicted.min() <= predicted.max() <= 1
    if in_unit_range and (predicted % 1).any():
        # A Keras model returns probabilities from predict.
        scores = predicted.reshape(len(predicted), -1)
        scores = np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores
        return align_classes(scores.astype(float), classes, classes)
    labels = label_positions(predicted.ravel(), classes)
    return np.asarray(labels[:, None] == np.arange(len(classes)), float)
