"""Logistic and ridge regression."""

from sklearn.linear_model import LogisticRegression, Ridge

from seedwise.core.types import Model
from seedwise.learners.base.family import Family


def _build(classifier: bool) -> Model:
    return LogisticRegression(max_iter=1000) if classifier else Ridge()


FAMILY = Family(
    name="linear",
    modules=("sklearn.linear_model._logistic", "sklearn.linear_model._ridge"),
    build=_build,
    ignores_seed=lambda params, rows: params.get("solver") not in ("sag", "saga", "liblinear"),
)
