"""scikit-learn's histogram gradient boosting."""

from collections.abc import Mapping
from typing import Any

from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from seedwise.core.types import Estimator
from seedwise.learners.family import Family

_ROWS_FOR_EARLY_STOPPING = 10_000
_ROWS_FOR_BINNING = 200_000


def _build(classifier: bool) -> Estimator:
    return HistGradientBoostingClassifier() if classifier else HistGradientBoostingRegressor()


def _ignores_seed(params: Mapping[str, Any], rows: int) -> bool:
    stops = params["early_stopping"]
    splits = rows > _ROWS_FOR_EARLY_STOPPING if stops == "auto" else stops
    return not splits and params["max_features"] == 1 and rows <= _ROWS_FOR_BINNING


FAMILY = Family(
    name="boosting",
    modules=("sklearn.ensemble._hist_gradient_boosting",),
    build=_build,
    ignores_seed=_ignores_seed,
)
