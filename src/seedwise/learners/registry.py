"""The list of model families. ``docs/architecture.md`` explains how to add one."""

from collections import Counter
from typing import Any

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from seedwise.core.errors import missing_extra, unknown_choice
from seedwise.core.types import Model
from seedwise.learners import forest, linear, mlp, network
from seedwise.learners.base.family import Family, Params
from seedwise.learners.base.soft_targets import GENERAL
from seedwise.learners.base.students import StudentFitter
from seedwise.learners.boosting import catboost, classic, histogram, lightgbm, xgboost

_MODULES = (mlp, histogram, classic, forest, linear, xgboost, lightgbm, catboost, network)

FAMILIES: dict[str, Family] = {module.FAMILY.name: module.FAMILY for module in _MODULES}
"""Every family, by name. If several claim a model, the first one gets it."""

DEFAULT = mlp.FAMILY.name
"""The family of the estimators, when the user gives no model."""

PREFERRED = histogram.FAMILY.name
"""The family that a command uses when the user names none, unless a challenger clearly beats it."""

PREFERRED_SETTINGS: tuple[Params, ...] = (
    {"l2_regularization": 30.0, "max_leaf_nodes": 12, "max_features": 0.5},
    {},
)
"""It competes with the better of these, since what is shipped is regularised where that helps."""

CHALLENGERS = (linear.FAMILY.name, mlp.FAMILY.name, forest.FAMILY.name)
"""The other families that need no extra."""

BASELINES = {"linear model": linear.FAMILY.name, "booster": histogram.FAMILY.name}
"""The families that ``seedwise fit`` compares its model with, by their labels in the report."""

_OTHER = Family("other")
_RARE_CLASS_FRACTION = 0.02
_LARGE_TABLE = 20_000


def family_of(model: Model) -> Family:
    """The family of a bare learner. An unknown model gets a family with all the defaults."""
    modules = [base.__module__ for base in type(model).__mro__]
    for family in FAMILIES.values():
        if any(module.startswith(family.modules) for module in modules):
            return family
    return _OTHER


def student_fitter_of(learner: Model, X: Any) -> StudentFitter | None:
    """The best way to fit a student of a fitted learner, given a few rows of its input."""
    fitters = (*family_of(learner).student_fitters, GENERAL)
    return next((fitter for fitter in fitters if fitter.covers(learner, X)), None)


def scaled_default(classifier: bool) -> Model:
    """The default model, in a Pipeline that standardises its features."""
    return make_pipeline(StandardScaler(), build(DEFAULT, classifier))


def build(name: str, classifier: bool, y: Any = None) -> Model:
    """An unfitted model of the named family, with the settings that ``seedwise fit`` uses.

    If a class of ``y`` is rare, the model also gets its family's settings for that case. A
    booster's Hessians are then tiny, and without a penalty its Newton steps diverge. A large
    table may get more rounds, since it can support them.
    """
    family = FAMILIES.get(name)
    if family is None or family.build is None:
        choices = [other.name for other in FAMILIES.values() if other.build]
        raise unknown_choice(f"There is no model {name!r}.", name, [*choices, "module:function"])
    with missing_extra(name, f"The model {name!r}"):
        model: Model = family.build(classifier)
    if classifier and y is not None and min(Counter(y).values()) < _RARE_CLASS_FRACTION * len(y):
        model.set_params(**family.for_rare_classes)
    if family.for_large_tables and y is not None and len(y) >= _LARGE_TABLE:
        model.set_params(**family.for_large_tables)
    return model
