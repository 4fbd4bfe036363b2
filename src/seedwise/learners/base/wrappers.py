"""Fit what surrounds a learner, so that the learner itself can be fitted some other way."""

import copy
from collections.abc import Sequence
from pickle import PicklingError
from typing import Any
from uuid import uuid4

import joblib
import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import Pipeline

from seedwise.core.types import Model
from seedwise.learners.base.family import FitJob


def innermost(model: Model) -> Model:
    """The learner at the end of any Pipelines and target transforms."""
    if type(model) is Pipeline:
        return innermost(model.steps[-1][1])
    if type(model) is TransformedTargetRegressor and model.regressor is not None:
        return innermost(model.regressor)
    return model


def weight_parameter(model: Model) -> str:
    """The fit parameter by which sample weights reach the learner."""
    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{weight_parameter(last)}"
    return "sample_weight"


def fit_around(jobs: Sequence[FitJob]) -> list[FitJob]:
    """Fit everything in each model but its innermost learner, and return what is left to do.

    Equal preprocessing of the same data is fitted once, and copied.
    """
    done: dict[tuple[str, int, int], tuple[FitJob, Any, Any]] = {}

    def descend(job: FitJob) -> FitJob:
        model, X, y = job
        if innermost(model) is model:
            return job
        in_pipeline = type(model) is Pipeline
        outer = model[:-1] if in_pipeline else clone(model).set_params(regressor=DummyRegressor())
        key = (fingerprint(outer), id(X), id(y))
        if key not in done:  # Holding the job keeps the ids in the key from being reused.
            done[key] = (job, outer, (_features if in_pipeline else _targets)(outer, X, y))
        _, fitted, transformed = done[key]
        if in_pipeline:
            model.steps = [*copy.deepcopy(fitted.steps), model.steps[-1]]
            return descend(FitJob(model.steps[-1][1], transformed, y))
        learner = {"regressor": model.regressor, "regressor_": clone(model.regressor)}
        model.__dict__.update(copy.deepcopy(vars(fitted)) | learner)
        return descend(FitJob(model.regressor_, X, transformed))

    return [descend(job) for job in jobs]


def fingerprint(thing: object) -> str:
    """Equal for equal objects. What cannot be pickled, such as a lambda, equals nothing else."""
    try:
        return str(joblib.hash(thing))
    except (PicklingError, TypeError):
        return uuid4().hex


def _features(head: Pipeline, X: Any, y: Any) -> Any:
    return head.fit_transform(X, y) if head.steps else X


def _targets(wrapper: TransformedTargetRegressor, X: Any, y: Any) -> Any:
    columns = np.asarray(y).reshape(len(y), -1)
    scaled = np.asarray(wrapper.fit(X, y).transformer_.transform(columns))
    return scaled[:, 0] if scaled.shape[1] == 1 else scaled
