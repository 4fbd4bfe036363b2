"""Apply a scikit-learn scorer, which expects a model, to saved predictions.

scikit-learn has no public way to inspect a scorer. Where one of its private attributes is read
here, a missing attribute costs only the scorer's name, or the one feature that needs it.
"""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.utils.metaestimators import available_if

from seedwise.core.errors import InputError, first_line, unknown_choice
from seedwise.core.memory import check_memory
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Metric

_FROM_CONFUSION_MATRIX = ("balanced_accuracy", "cohen_kappa", "matthews_corrcoef")


def scorer_name(function: object) -> str | None:
    """The name of the standard scorer for a function of ``sklearn.metrics``, if it has one.

    >>> scorer_name(metrics.roc_auc_score), scorer_name(metrics.brier_score_loss)
    ('roc_auc', 'neg_brier_score')
    """
    name = getattr(function, "__name__", "")
    if getattr(metrics, name, None) is not function:
        return None
    negated = f"neg_{name}"
    candidates = (name, name.removesuffix("_score"), negated, negated.removesuffix("_loss"))
    return next((c for c in candidates if c in metrics.get_scorer_names()), None)


@dataclass(frozen=True)
class ScikitLearnMetric:
    """A scikit-learn scorer, with the name and direction of its metric.

    Attributes:
        by_name: Whether the scorer was given by name. It then sees the classes as 0, 1, 2 and so
            on, with the positive class of two as 1, so that ``"f1"`` works for any labels.
    """

    name: str
    greater_is_better: bool
    scorer: Callable[..., Any]
    by_name: bool = False

    @classmethod
    def of(cls, metric: Metric) -> Self:
        """Wrap a scorer's name, a scorer, or a function of the truth and the predictions."""
        if isinstance(metric, str):
            names = {full.removeprefix("neg_"): full for full in metrics.get_scorer_names()}
            if (name := metric.removeprefix("neg_")) not in names:
                raise unknown_choice(f"There is no metric {metric!r}.", metric, names)
            return cls(name, name == names[name], metrics.get_scorer(names[name]), by_name=True)
        if not callable(metric):
            raise InputError(f"The metric is {metric!r}.", "Give a name, a scorer or a function.")
        if isinstance(metric, type(metrics.get_scorer("r2"))):
            name = getattr(getattr(metric, "_score_func", None), "__name__", "score")
            return cls(name, getattr(metric, "_sign", 1) > 0, metric)
        function = getattr(metric, "func", metric)  # A partial has no name of its own.
        name, method = getattr(function, "__name__", "score"), "predict"
        if standard_name := scorer_name(function):
            method = getattr(metrics.get_scorer(standard_name), "_response_method", "")
        if not method:
            cause = f"It is not known whether {name} takes decisions or probabilities."
            raise InputError(cause, "Wrap it with sklearn.metrics.make_scorer.")
        # By scikit-learn's convention, a function named for a loss or an error is minimised.
        greater = not name.endswith(("loss", "error", "deviance"))
        scorer = metrics.make_scorer(metric, greater_is_better=greater, response_method=method)
        return cls(name, greater, scorer)

    def score(self, pool: Pool, member: int, subsets: Iterable[Array]) -> Array:
        """One member's score on each subset of the rows, in the metric's natural sign."""
        if self.name.removesuffix("_score") in _FROM_CONFUSION_MATRIX:
            check_memory(
                8 * len(pool.classes) ** 2,
                f"The metric {self.name}, on {len(pool.classes):,} classes,",
                "Choose one that needs no confusion matrix, such as accuracy or recall_macro.",
            )
        model = self._replay(pool, member)
        is_binary = pool.kind == "probabilities" and len(pool.classes) == 2
        if self.by_name and self.name == "roc_auc" and is_binary and model.proba is not None:
            return _roc_auc(model.truth, model.proba[:, 1], subsets)
        try:
            with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
                scores = np.array([self.scorer(model, s, model.truth[s]) for s in subsets], float)
        except (ValueError, AttributeError, TypeError) as error:
            cause = f"The metric {self.name} does not apply to these {pool.kind}"
            raise InputError(f"{cause}: {first_line(error)}.", "Choose another metric.") from error
        return scores if self.greater_is_better else -scores

    def _replay(self, pool: Pool, member: int) -> "SavedPredictions":
        """Make a model that repeats one member's predictions, in the labels the scorer expects."""
        assert pool.target is not None
        rule, own = pool.decision_rule, slice(member, member + 1)
        if pool.kind == "values":
            return SavedPredictions(pool.target, pool.outputs(members=own)[0, :, 0])
        if pool.kind == "multilabel":
            proba = pool.outputs(members=own)[0]
            # A scorer keeps a single column if it sees two classes, so it is shown at least three.
            classes = np.arange(max(3, proba.shape[1]))
            truth, decisions = pool.target.astype(int), rule(proba).astype(int)
            return SavedPredictions(truth, decisions, classes, proba)
        order = rule.sorted_columns  # The pool's columns, in the order that the scorer sees.
        if self.by_name and len(order) == 2 and rule.positive_column is not None:
            order = np.array([1 - rule.positive_column, rule.positive_column])
        classes = np.arange(len(order)) if self.by_name else np.array(pool.classes)[order]
        labels = classes[order.argsort()]  # The label of each of the pool's columns.
        if pool.kind == "labels":
            return SavedPredictions(labels[pool.target], labels[pool.decisions()[member]], classes)
        proba = pool.outputs(members=own)[0]
        return SavedPredictions(labels[pool.target], labels[rule(proba)], classes, proba[:, order])


def _roc_auc(truth: Array, scores: Array, subsets: Iterable[Array]) -> Array:
    """The AUC on each subset, or NaN if it has one class. The scores are sorted only once."""
    distinct, ranks = np.unique(scores, return_inverse=True)
    cells, found = 2 * ranks + truth, []
    for rows in subsets:
        negatives, positives = (
            np.bincount(cells[rows], minlength=2 * len(distinct)).reshape(-1, 2).T
        )
        pairs = negatives.sum() * positives.sum()
        found.append(positives @ (negatives.cumsum() - negatives / 2) / pairs if pairs else np.nan)
    return np.array(found)


@dataclass(eq=False)
class SavedPredictions(BaseEstimator):  # type: ignore[misc]
    """A stand-in model whose inputs are row numbers. Without classes it is a regressor."""

    truth: Array
    predictions: Array
    classes_: Array | None = None
    proba: Array | None = None

    def predict(self, rows: Array) -> Array:
        return np.asarray(self.predictions[rows])

    @available_if(lambda self: self.proba is not None)  # type: ignore[untyped-decorator]
    def predict_proba(self, rows: Array) -> Array:
        return np.asarray(self.proba)[rows]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags
