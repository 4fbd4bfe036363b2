"""Fit the wrappers around a learner, so that the learner itself can be trained in a stack."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import Pipeline

from seedwise.core.types import Model
from seedwise.core.wrappers import inner_model
from seedwise.learners.base.family import FitJob
from seedwise.learners.base.identity import fingerprint


def innermost(model: Model) -> Model:
    """The learner inside the wrappers that ``fit_wrappers`` can fit separately.

    Those are plain Pipelines and target transforms. A subclass may fit differently, so it is left
    whole. To see through every kind of wrapper, use ``fitted.Unwrapped``.
    """
    inner = inner_model(model) if type(model) in (Pipeline, TransformedTargetRegressor) else None
    return model if inner is None else innermost(inner)


def weight_parameter(model: Model) -> str:
    """The fit parameter by which sample weights reach the learner."""
    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{weight_parameter(last)}"
    return "sample_weight"


def fit_wrappers(jobs: Sequence[FitJob]) -> list[FitJob]:
    """Fit the wrappers of each model, and return the jobs of fitting the innermost learners.

    Preprocessing that several jobs apply to the same data is fitted once and then copied.
    """
    done: dict[tuple[str, int, int], tuple[FitJob, Any, Any]] = {}

    def descend(job: FitJob) -> FitJob:
        model, X, y = job
        if innermost(model) is model:
            return job
        in_pipeline = type(model) is Pipeline
        outer = model[:-1] if in_pipeline else clone(model).set_params(regressor=DummyRegressor())
        key = (fingerprint([outer]), id(X), id(y))
        if key not in done:  # Holding the job keeps the ids in the key from being reused.
            fit_transform = _fit_features if in_pipeline else _fit_targets
            done[key] = (job, outer, fit_transform(outer, X, y))
        _, fitted, transformed = done[key]
        if in_pipeline:
            model.steps = [*copy.deepcopy(fitted.steps), model.steps[-1]]
            return descend(FitJob(model.steps[-1][1], transformed, y))
        learner = {"regressor": model.regressor, "regressor_": clone(model.regressor)}
        model.__dict__.update(copy.deepcopy(vars(fitted)) | learner)
        return descend(FitJob(model.regressor_, X, transformed))

    return [descend(job) for job in jobs]


def _fit_features(head: Pipeline, X: Any, y: Any) -> Any:
    return head.fit_transform(X, y) if head.steps else X


def _fit_targets(wrapper: TransformedTargetRegressor, X: Any, y: Any) -> Any:
    columns = np.asarray(y).reshape(len(y), -1)
    scaled = np.asarray(wrapper.fit(X, y).transformer_.transform(columns))
    return scaled[:, 0] if scaled.shape[1] == 1 else scaled
