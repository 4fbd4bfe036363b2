"""Logistic and ridge regression."""

from sklearn.linear_model import LogisticRegression, Ridge

from seedwise.core.types import Estimator
from seedwise.learners.family import Family


def _build(classifier: bool) -> Estimator:
    return LogisticRegression(max_iter=1000) if classifier else Ridge()


FAMILY = Family(
    name="linear",
    modules=("sklearn.linear_model._logistic", "sklearn.linear_model._ridge"),
    build=_build,
    ignores_seed=lambda params, rows: params.get("solver") not in ("sag", "saga", "liblinear"),
)
