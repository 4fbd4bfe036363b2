"""Logistic and ridge regression."""

import numpy as np
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, Ridge

from seedwise.core.types import Model
from seedwise.learners.base.family import Family
from seedwise.learners.base.layers import Layers


def _build(classifier: bool) -> Model:
    return LogisticRegression(max_iter=1000) if classifier else Ridge()


def _layers(model: Model) -> Layers:
    weights = np.atleast_2d(model.coef_).T
    link = "softmax" if weights.shape[1] > 1 else "logit" if is_classifier(model) else "identity"
    return Layers([weights], [np.atleast_1d(model.intercept_)], "identity", link)


FAMILY = Family(
    name="linear",
    modules=("sklearn.linear_model._logistic", "sklearn.linear_model._ridge"),
    build=_build,
    arithmetic=_layers,
    ignores_seed=lambda params, rows: params.get("solver") not in ("sag", "saga", "liblinear"),
)
