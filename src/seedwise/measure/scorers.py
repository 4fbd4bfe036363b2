"""Hand saved predictions to a scikit-learn scorer, which expects a model."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from seedwise.core.errors import InputError, first_line, unknown_choice
from seedwise.core.memory import check_memory
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Metric
from seedwise.measure.metrics import Measure, resolve_metric

_FROM_CONFUSION_MATRIX = ("balanced_accuracy", "cohen_kappa", "matthews_corrcoef")


def from_scikit_learn(metric: Metric, kind: str) -> Measure:
    names = get_scorer_names()
    if isinstance(metric, str):
        name = metric.removeprefix("neg_")
        if name not in names and f"neg_{name}" not in names:
            choices = [known.removeprefix("neg_") for known in names]
            raise unknown_choice(f"There is no metric {metric!r}.", metric, choices)
        return Measure(
            name, name in names, scorer=get_scorer(name if name in names else f"neg_{name}")
        )
    if not callable(metric):
        raise InputError(f"The metric is {metric!r}.", "Give a name, a scorer or a function.")
    if hasattr(metric, "_score_func"):
        name = getattr(metric._score_func, "__name__", "score")
        return Measure(name, getattr(metric, "_sign", 1) > 0, scorer=metric, named=False)
    function = getattr(metric, "func", metric)  # A partial has no name of its own.
    name = getattr(function, "__name__", "score")
    known = [known for known in sorted(names, key=len) if get_scorer(known)._score_func is function]
    if known and function is metric:
        return resolve_metric(known[0], kind)
    # scikit-learn's convention: a function named for a loss or an error is to be minimised.
    greater = not name.endswith(("loss", "error", "deviance"))
    wants = get_scorer(known[0])._response_method if known else "predict"
    scorer = make_scorer(metric, greater_is_better=greater, response_method=wants)
    return Measure(name, greater, scorer=scorer, named=False)


class _Values(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A stand-in model whose inputs are row numbers."""

    def __init__(self, values: Array) -> None:
        self.values = values

    def predict(self, rows: Array) -> Array:
        return np.asarray(self.values[rows])


class _Labels(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, classes: Array, decisions: Array) -> None:
        self.classes_, self.decisions = classes, decisions

    def predict(self, rows: Array) -> Array:
        return np.asarray(self.decisions[rows])


class _Probabilities(_Labels):
    def __init__(self, classes: Array, decisions: Array, probabilities: Array) -> None:
        super().__init__(classes, decisions)
        self.probabilities = probabilities

    def predict_proba(self, rows: Array) -> Array:
        return np.asarray(self.probabilities[rows])


def scores_on(pool: Pool, measure: Measure, member: int, subsets: list[Array]) -> Array:
    """One member's score on each subset of rows."""
    if measure.on_rows is not None:
        values = pool.outputs(members=slice(member, member + 1))[0, :, 0]
        return np.array([measure.on_rows(pool, values, rows) for rows in subsets])
    assert measure.scorer is not None
    if measure.name.removesuffix("_score") in _FROM_CONFUSION_MATRIX:
        check_memory(
            8 * len(pool.classes) ** 2,
            f"The metric {measure.name}, on {len(pool.classes):,} classes,",
            "Choose one that needs no confusion matrix, such as accuracy or recall_macro.",
        )
    model, truth = _replay(pool, measure, member)
    try:
        with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
            scores = np.array([measure.scorer(model, rows, truth[rows]) for rows in subsets], float)
    except (ValueError, AttributeError, TypeError) as error:
        raise InputError(
            f"The metric {measure.name} does not apply to these {pool.kind}: {first_line(error)}.",
            "Choose another metric.",
        ) from error
    return np.asarray(measure.sign * scores)


def _replay(pool: Pool, measure: Measure, member: int) -> tuple[Any, Array]:
    assert pool.target is not None
    if pool.kind == "labels":
        _, labels, label_of_column = _shown_classes(pool, measure)
        decisions = pool.decisions()[member]
        return _Labels(labels, label_of_column[decisions]), label_of_column[pool.target]
    outputs = pool.outputs(members=slice(member, member + 1))[0]
    if pool.kind == "values":
        return _Values(outputs[:, 0]), pool.target
    decisions = pool.decision_rule(outputs)
    if pool.kind == "multilabel":
        # A scorer keeps a single column if it sees two classes, so it is shown at least three.
        model = _Probabilities(np.arange(max(3, outputs.shape[1])), decisions.astype(int), outputs)
        return model, pool.target.astype(int)
    order, labels, label_of_column = _shown_classes(pool, measure)
    model = _Probabilities(labels, label_of_column[decisions], outputs[:, order])
    return model, label_of_column[pool.target]


def _shown_classes(pool: Pool, measure: Measure) -> tuple[Array, Array, Array]:
    """The columns in the order that a scorer sees, their labels, and those in the pool's order."""
    order, positive = pool.decision_rule.sorted_columns, pool.decision_rule.positive_column
    if measure.named and len(order) == 2 and positive is not None:
        order = np.array([1 - positive, positive])
    labels = np.arange(len(order)) if measure.named else np.array(pool.classes)[order]
    return order, labels, labels[order.argsort()]
