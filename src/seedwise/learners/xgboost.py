"""XGBoost's scikit-learn interface."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from sklearn.ensemble import VotingClassifier

from seedwise.core.types import Estimator
from seedwise.learners.family import Family

_SAMPLING = ("subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode")


def _build(classifier: bool) -> Estimator:
    library = import_module("xgboost")
    return library.XGBClassifier() if classifier else library.XGBRegressor()


def _ignores_seed(params: Mapping[str, Any], rows: int) -> bool:
    trees = params.get("booster") in (None, "gbtree") and not params.get("rate_drop")
    return trees and all(params.get(name) in (None, 1) for name in _SAMPLING)


def _with_labels(model: Estimator) -> Estimator:
    """XGBoost takes only the labels 0, 1, 2. A vote of one encodes them, in plain scikit-learn."""
    return VotingClassifier([("xgboost", model)], voting="soft")


FAMILY = Family(
    name="xgboost",
    modules=("xgboost.",),
    build=_build,
    extra="xgboost",
    threads=("n_jobs", "nthread"),
    ignores_seed=_ignores_seed,
    with_labels=_with_labels,
)
