"""Reach the learner inside a fitted model, and put another in its place."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from seedwise.core.decisions import DecisionRule
from seedwise.core.errors import model_errors
from seedwise.core.offsets import OffsetRows, without_offset
from seedwise.core.types import Array, Model
from seedwise.learners.base.cloning import clone_unfitted

_CHECK_THE_ROWS = (
    "Check that the rows are like the training rows. To be distilled, a model must also take rows "
    "whose cells are mixed from several of those."
)


@dataclass(frozen=True)
class Unwrapped:
    """A model as its wrappers, outermost first, and the learner that they hold."""

    wrappers: tuple[Model, ...]
    learner: Model

    @classmethod
    def of(cls, model: Model) -> Self:
        wrappers = []
        while (inner := _inside(model)) is not None:
            wrappers.append(model)
            model = inner
        return cls(tuple(wrappers), model)

    @property
    def steps(self) -> list[Model]:
        return [step for wrapper in self.wrappers for step in split_head(wrapper)[0]]

    @property
    def transforms_target(self) -> bool:
        return any(isinstance(wrapper, TransformedTargetRegressor) for wrapper in self.wrappers)

    def features(self, X: Any) -> Any:
        X = apply_transforms(self.steps, without_offset(X))
        return X.tocsr() if issparse(X) else X if hasattr(X, "shape") else np.asarray(X)

    def targets(self, outputs: Array) -> Array:
        """Rows x columns of the model's outputs, as the learner would give them."""
        for wrapper in self.wrappers:
            if isinstance(wrapper, TransformedTargetRegressor):
                outputs = np.asarray(apply_transforms([wrapper.transformer_], outputs))
        return outputs

    def with_estimator(self, learner: Model) -> Model:
        """A copy of the whole model around another learner."""
        return copy.deepcopy((*self.wrappers, self.learner)[0], {id(self.learner): learner})


def split_head(model: Model) -> tuple[list[Model], Model]:
    """A Pipeline's transforms and its last step. Samplers act only while fitting."""
    if not isinstance(model, Pipeline):
        return [], model
    return [step for _, step in model.steps[:-1] if hasattr(step, "transform")], model.steps[-1][1]


def call_errors(model: Model, method: str) -> AbstractContextManager[None]:
    """Around a fitted model's own method: name it and its exception if it refuses the rows."""
    return model_errors(f"{type(model).__name__}.{method}", _CHECK_THE_ROWS)


def apply_transforms(steps: Sequence[Model], X: Any) -> Any:
    if isinstance(X, OffsetRows):
        return OffsetRows(apply_transforms(steps, X.X), X.offset)
    for step in steps:
        with call_errors(step, "transform"):
            X = step.transform(X)
    return X


def with_threshold(model: Model, decision_rule: DecisionRule) -> Model:
    """Build any threshold into a fitted model. A Pipeline stays a Pipeline."""
    if decision_rule.threshold is None:
        return model
    if isinstance(model, Pipeline):
        *steps, (name, learner) = model.steps
        return Pipeline([*steps, (name, with_threshold(learner, decision_rule))])
    cut = FixedThresholdClassifier(
        FrozenEstimator(model),
        threshold=decision_rule.threshold,
        pos_label=decision_rule.classes[decision_rule.positive_column or 0],
        response_method="predict_proba",
    )
    # Around a frozen learner, fitting only checks its arguments.
    return cut.fit(np.zeros((len(model.classes_), 1)), model.classes_)


def without_threshold(model: Model) -> Model:
    """A model without the fixed cut-off that a run folder builds into it."""
    for wrapper in Unwrapped.of(model).wrappers:
        if isinstance(wrapper, FixedThresholdClassifier):
            inner = wrapper.estimator_
            inner = inner.estimator if isinstance(inner, FrozenEstimator) else inner
            return copy.deepcopy(model, {id(wrapper): inner})
    return model


def _searched(search: Model) -> Model | None:
    """The model in an unfitted search, with the settings that all of its candidates share."""
    model, grid = getattr(search, "estimator", None), getattr(search, "param_grid", None)
    grid = getattr(search, "param_distributions", grid)
    if model is None or not isinstance(grid, Mapping):
        return model
    fixed = {name: v[0] for name, v in grid.items() if isinstance(v, list | tuple) and len(v) == 1}
    return clone_unfitted(model).set_params(**fixed)


def _inside(model: Model) -> Model | None:
    if isinstance(model, Pipeline):
        return model.steps[-1][1]
    if isinstance(model, TransformedTargetRegressor):
        return getattr(model, "regressor_", model.regressor)
    if isinstance(model, VotingClassifier):
        voters = getattr(model, "estimators_", [voter for _, voter in model.estimators])
        return voters[0] if len(voters) == 1 else None
    if isinstance(model, FrozenEstimator):
        return model.estimator
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return getattr(model, "estimator_", model.estimator)
    if hasattr(model, "refit") and hasattr(model, "cv") and not hasattr(model, "best_estimator_"):
        return _searched(model)
    return getattr(model, "best_estimator_", None)
