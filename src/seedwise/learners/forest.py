"""scikit-learn's random forests."""

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from seedwise.core.types import Estimator
from seedwise.learners.family import Family


def _build(classifier: bool) -> Estimator:
    return RandomForestClassifier() if classifier else RandomForestRegressor()


FAMILY = Family(name="forest", modules=("sklearn.ensemble._forest",), build=_build)
