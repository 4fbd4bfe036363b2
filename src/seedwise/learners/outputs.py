"""What a fitted model predicts, in the form that a pool holds."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from seedwise.core.errors import InputError
from seedwise.core.labels import positions
from seedwise.core.types import Array, Estimator, Label
from seedwise.learners import family_of
from seedwise.learners.fitted import Opened, call_errors
from seedwise.learners.offsets import OFFSET_NAMES, OffsetRows
from seedwise.learners.trees.walking import Walker

_ROUNDING = 1e-4


def is_module(model: Estimator) -> bool:
    """Whether it is a bare PyTorch module, found without importing PyTorch."""
    return hasattr(model, "state_dict") and not hasattr(model, "predict")


def kind_of(model: Estimator, y: Any) -> str:
    """The kind of prediction that a fitted model makes."""
    if hasattr(model, "predict_proba"):
        return "multilabel" if np.ndim(y) == 2 and np.shape(y)[1] > 1 else "probabilities"
    if hasattr(model, "__sklearn_tags__"):  # Some regressors have classes_ too.
        return "labels" if is_classifier(model) else "values"
    return "labels" if hasattr(model, "classes_") else "values"


def predict(model: Estimator, X: Any, kind: str) -> Array:
    """Predictions of the given kind. Probabilities come in the model's own columns."""
    if kind in ("labels", "values"):
        return np.asarray(_call(model, "predict", X))
    scores = _call(model, "predict_proba", X)
    if isinstance(scores, list):  # One array a label, each with the columns that label has shown.
        pairs = zip(scores, model.classes_, strict=True)
        return np.column_stack([aligned(p, seen, [0, 1])[:, 1] for p, seen in pairs])
    return np.asarray(scores) if kind == "multilabel" else _normalised(np.asarray(scores))


def takes_offset(model: Estimator) -> bool:
    """Whether the model can add offsets to its margins when it predicts."""
    opened = Opened.of(model)
    family = family_of(opened.learner)
    if family.with_offset is not None:
        return family.objective(opened.learner).usual_link and not opened.transforms_target
    return _offset_argument(opened.learner) is not None and not opened.transforms_target


def _call(model: Estimator, method: str, X: Any) -> Any:
    """The one place from which a user's model is asked to predict."""
    if isinstance(model, Walker):  # Our own code, which guards its calls to the model.
        return getattr(model, method)(X)
    options = {}
    if isinstance(X, OffsetRows):
        if not takes_offset(model):
            raise InputError(
                f"{type(model).__name__} cannot predict with offsets.", "Leave them out."
            )
        opened = Opened.of(model)
        model, X, offset = opened.learner, opened.features(X), X.offset
        if with_offset := family_of(model).with_offset:
            return with_offset(model, method, X, offset)
        options[str(_offset_argument(model))] = offset
    with call_errors(model, method):
        return getattr(model, method)(X, **options)


def _offset_argument(learner: Estimator) -> str | None:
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


def aligned(probabilities: Array, seen: Any, classes: Sequence[Label]) -> Array:
    """Probabilities with one column for each of ``classes``: zero for those a model never saw."""
    wide = np.zeros((len(probabilities), len(classes)), probabilities.dtype)
    columns = positions(np.asarray(seen), classes)
    wide[:, columns] = probabilities if len(columns) > 1 else 1  # Some models add an idle column.
    return wide
