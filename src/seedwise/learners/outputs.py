"""What a fitted model predicts, in the form that a pool holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from seedwise.core.labels import positions
from seedwise.core.types import Array, Estimator, Label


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
        return np.asarray(model.predict(X))
    scores = model.predict_proba(X)
    if isinstance(scores, list):  # One array a label, each with the columns that label has shown.
        pairs = zip(scores, model.classes_, strict=True)
        return np.column_stack([aligned(p, seen, [0, 1])[:, 1] for p, seen in pairs])
    return np.asarray(scores)


def aligned(probabilities: Array, seen: Any, classes: Sequence[Label]) -> Array:
    """Probabilities with one column for each of ``classes``: zero for those a model never saw."""
    wide = np.zeros((len(probabilities), len(classes)), probabilities.dtype)
    columns = positions(np.asarray(seen), classes)
    wide[:, columns] = probabilities if len(columns) > 1 else 1  # Some models add an idle column.
    return wide
