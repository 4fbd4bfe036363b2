"""scikit-learn's random forests and single trees."""

from dataclasses import replace

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from seedwise.core.types import Estimator
from seedwise.learners.family import Family
from seedwise.learners.lesson import Lesson
from seedwise.learners.soft import GENERAL, fit_softly, with_own_settings


def _build(classifier: bool) -> Estimator:
    return RandomForestClassifier() if classifier else RandomForestRegressor()


def _teach(lesson: Lesson) -> Estimator:
    """On many more rows the trees would grow far larger, so they get the start's own size."""
    leaves = [tree.get_n_leaves() for tree in getattr(lesson.start, "estimators_", [lesson.start])]
    limit = {"max_leaf_nodes": max(2, sum(leaves) // len(leaves))}
    return with_own_settings(fit_softly(lesson, limit), lesson)


FAMILY = Family(
    name="forest",
    modules=("sklearn.ensemble._forest", "sklearn.tree."),
    build=_build,
    teaching=[replace(GENERAL, teach=_teach)],
)
