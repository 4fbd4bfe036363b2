"""Model families, one a file. Nothing outside this package treats a family specially."""

from collections import Counter
from importlib.util import find_spec
from typing import Any

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from seedwise.core.errors import InputError, unknown
from seedwise.core.types import Estimator
from seedwise.learners import (
    boosting,
    catboost,
    classic_boosting,
    forest,
    lightgbm,
    linear,
    mlp,
    network,
    xgboost,
)
from seedwise.learners.family import Family
from seedwise.learners.lesson import Teaching
from seedwise.learners.soft import GENERAL

FAMILIES = {
    module.FAMILY.name: module.FAMILY
    for module in (
        mlp,
        boosting,
        classic_boosting,
        forest,
        linear,
        xgboost,
        lightgbm,
        catboost,
        network,
    )
}
DEFAULT = mlp.FAMILY.name
BASELINES = {"linear model": linear.FAMILY.name, "booster": boosting.FAMILY.name}

_NAMED = [name for name, family in FAMILIES.items() if family.build]
_RARE = 0.02
_OTHER = Family("other")


def family_of(model: Estimator) -> Family:
    homes = [base.__module__ for base in type(model).__mro__]
    owners = (f for f in FAMILIES.values() if any(home.startswith(f.modules) for home in homes))
    return next(owners, _OTHER)


def teaching_of(learner: Estimator, X: Any) -> Teaching | None:
    """The best way to make a student of a fitted learner, given a few rows as it sees them."""
    ways = (*family_of(learner).teaching, GENERAL)
    return next((way for way in ways if way.covers(learner, X)), None)


def scaled_default(classifier: bool) -> Estimator:
    return make_pipeline(StandardScaler(), build(DEFAULT, classifier))


def build(name: str, classifier: bool, y: Any = None) -> Estimator:
    """An unfitted model of the named family, with the settings that ``seedwise fit`` uses.

    Where a class of ``y`` is rare, a booster's Hessians are tiny, and without a penalty its Newton
    steps diverge.
    """
    family = FAMILIES.get(name)
    if family is None or family.build is None:
        raise unknown(f"There is no model {name!r}.", name, [*_NAMED, "module:function"])
    if family.extra and find_spec(family.extra) is None:
        raise InputError(f"{name} is not installed.", f"Run: pip install {family.extra}")
    model: Estimator = family.build(classifier)
    if classifier and y is not None and min(Counter(y).values()) < _RARE * len(y):
        model.set_params(**family.for_rare_classes)
    return model
