"""scikit-learn's random forests and single trees."""

import math
from dataclasses import replace

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from seedwise.core.types import Model
from seedwise.learners.base.family import Family
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.parameters.scikit_learn import PARAMETERS
from seedwise.learners.base.soft_targets import GENERAL, fit_softly, with_own_settings
from seedwise.learners.base.students import TransferSet


def _build(classifier: bool) -> Model:
    return RandomForestClassifier() if classifier else RandomForestRegressor()


def _leaf_counts(model: Model) -> list[int]:
    return [int(tree.get_n_leaves()) for tree in getattr(model, "estimators_", [model])]


def _teach(lesson: TransferSet) -> Model:
    """On many more rows the trees would grow far larger, so they get the start's own size."""
    leaves = _leaf_counts(lesson.start)
    limits = {"max_leaf_nodes": max(2, sum(leaves) // len(leaves))}
    if minimums := PARAMETERS.chosen(lesson.start.get_params(), Role.LEAF_SIZE):
        # Only training rows may count, and each of those is repeated for up to every class.
        lesson, copies = lesson.on_training_rows(), lesson.targets.shape[1]
        for name in minimums.keys() - {"min_weight_fraction_leaf"}:
            share = isinstance(minimums[name], float)
            limits[name] = copies * math.ceil(minimums[name] * (lesson.real if share else 1))
    return with_own_settings(fit_softly(lesson, limits), lesson, limits)


FAMILY = Family(
    name="forest",
    modules=("sklearn.ensemble._forest", "sklearn.tree."),
    build=_build,
    leaves=lambda model: sum(_leaf_counts(model)),
    student_fitters=[replace(GENERAL, fit_student=_teach, blocked_by=())],
)
