"""The list of model families, and the way to find the family of a model."""

from collections import Counter
from importlib.util import find_spec
from typing import Any

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from seedwise.core.errors import InputError, unknown_choice
from seedwise.core.types import Model
from seedwise.learners import forest, linear, mlp, network
from seedwise.learners.base.family import Family
from seedwise.learners.base.soft_targets import GENERAL
from seedwise.learners.base.students import StudentFitter
from seedwise.learners.boosting import catboost, classic, histogram, lightgbm, xgboost

FAMILIES = {
    module.FAMILY.name: module.FAMILY
    for module in (
        mlp,
        histogram,
        classic,
        forest,
        linear,
        xgboost,
        lightgbm,
        catboost,
        network,
    )
}
DEFAULT = mlp.FAMILY.name
BASELINES = {"linear model": linear.FAMILY.name, "booster": histogram.FAMILY.name}

_NAMED = [name for name, family in FAMILIES.items() if family.build]
_RARE = 0.02
_OTHER = Family("other")


def family_of(model: Model) -> Family:
    homes = [base.__module__ for base in type(model).__mro__]
    owners = (f for f in FAMILIES.values() if any(home.startswith(f.modules) for home in homes))
    return next(owners, _OTHER)


def student_fitter_of(learner: Model, X: Any) -> StudentFitter | None:
    """The best way to make a student of a fitted learner, given a few rows as it sees them."""
    ways = (*family_of(learner).student_fitters, GENERAL)
    return next((way for way in ways if way.covers(learner, X)), None)


def scaled_default(classifier: bool) -> Model:
    return make_pipeline(StandardScaler(), build(DEFAULT, classifier))


def build(name: str, classifier: bool, y: Any = None) -> Model:
    """An unfitted model of the named family, with the settings that ``seedwise fit`` uses.

    Where a class of ``y`` is rare, a booster's Hessians are tiny, and without a penalty its Newton
    steps diverge.
    """
    family = FAMILIES.get(name)
    if family is None or family.build is None:
        raise unknown_choice(f"There is no model {name!r}.", name, [*_NAMED, "module:function"])
    if family.extra and find_spec(family.extra) is None:
        raise InputError(f"{name} is not installed.", f"Run: pip install {family.extra}")
    model: Model = family.build(classifier)
    if classifier and y is not None and min(Counter(y).values()) < _RARE * len(y):
        model.set_params(**family.for_rare_classes)
    return model
