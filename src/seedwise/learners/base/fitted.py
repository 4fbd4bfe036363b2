"""Reach the learner inside a model, and replace it with another."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from seedwise.core.decisions import DecisionRule
from seedwise.core.errors import model_errors
from seedwise.core.offsets import OffsetRows, without_offset
from seedwise.core.types import Array, Model
from seedwise.core.wrappers import inner_model, is_unfitted_search
from seedwise.learners.base.cloning import clone_unfitted
from seedwise.learners.base.reading import is_reader, read_quickly

_CHECK_THE_ROWS = (
    "Check that the rows are like the training rows. To be distilled, a model must also accept "
    "synthetic rows, which mix the values of several training rows."
)


@dataclass(frozen=True)
class Unwrapped:
    """A model split into its wrappers, outermost first, and the learner inside them."""

    wrappers: tuple[Model, ...]
    learner: Model

    @classmethod
    def of(cls, model: Model) -> Self:
        wrappers = []
        while (inner := inner_model(model)) is not None:
            wrappers.append(model)
            model = _with_fixed_settings(inner, model) if is_unfitted_search(model) else inner
        return cls(tuple(wrappers), model)

    @property
    def transforms_target(self) -> bool:
        return any(isinstance(wrapper, TransformedTargetRegressor) for wrapper in self.wrappers)

    def features(self, X: Any) -> Any:
        """The rows as the learner gets them, after all preprocessing."""
        steps = [step for wrapper in self.wrappers for step in split_head(wrapper)[0]]
        X = apply_transforms(steps, without_offset(X))
        if issparse(X):
            return X.tocsr()
        return X if hasattr(X, "shape") else np.asarray(X)

    def targets(self, outputs: Array) -> Array:
        """Convert rows x columns of the model's outputs to the learner's own scale."""
        for wrapper in self.wrappers:
            if isinstance(wrapper, TransformedTargetRegressor):
                outputs = np.asarray(apply_transforms([wrapper.transformer_], outputs))
        return outputs

    def with_estimator(self, learner: Model) -> Model:
        """A copy of the whole model, with another learner in place of this one."""
        return copy.deepcopy((*self.wrappers, self.learner)[0], {id(self.learner): learner})


def split_head(model: Model) -> tuple[list[Model], Model]:
    """A Pipeline's transforms and its last step. Samplers are left out: they only act in fit."""
    if not isinstance(model, Pipeline):
        return [], model
    return [step for _, step in model.steps[:-1] if hasattr(step, "transform")], model.steps[-1][1]


def call_errors(model: Model, method: str) -> AbstractContextManager[None]:
    """Wrap a call to a fitted model's method, so that a failure becomes a ``ModelError``."""
    return model_errors(f"{type(model).__name__}.{method}", _CHECK_THE_ROWS)


def apply_transforms(steps: Sequence[Model], X: Any) -> Any:
    if isinstance(X, OffsetRows):
        return OffsetRows(apply_transforms(steps, X.X), X.offset)
    for step in steps:
        with call_errors(step, "transform"):
            X = read_quickly(step, X) if is_reader(step, X) else step.transform(X)
    return X


def with_threshold(model: Model, decision_rule: DecisionRule) -> Model:
    """Build the decision threshold, if any, into a fitted model. A Pipeline stays one."""
    if decision_rule.threshold is None:
        return model
    if isinstance(model, Pipeline):
        *steps, (name, learner) = model.steps
        return Pipeline([*steps, (name, with_threshold(learner, decision_rule))])
    thresholded = FixedThresholdClassifier(
        FrozenEstimator(model),
        threshold=decision_rule.threshold,
        pos_label=decision_rule.classes[decision_rule.positive_column or 0],
        response_method="predict_proba",
    )
    # The learner is frozen, so this fit only validates its arguments.
    return thresholded.fit(np.zeros((len(model.classes_), 1)), model.classes_)


def without_threshold(model: Model) -> Model:
    """A model without the decision threshold that a run folder builds into it."""
    for wrapper in Unwrapped.of(model).wrappers:
        if isinstance(wrapper, FixedThresholdClassifier):
            inner = wrapper.estimator_
            inner = inner.estimator if isinstance(inner, FrozenEstimator) else inner
            return copy.deepcopy(model, {id(wrapper): inner})
    return model


def _with_fixed_settings(model: Model, search: Model) -> Model:
    """A copy of a search's model, with the settings that all of the candidates share."""
    grid = getattr(search, "param_distributions", getattr(search, "param_grid", None))
    if not isinstance(grid, Mapping):
        return model
    fixed = {name: v[0] for name, v in grid.items() if isinstance(v, list | tuple) and len(v) == 1}
    return clone_unfitted(model).set_params(**fixed)
