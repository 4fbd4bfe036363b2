"""scikit-learn's random forests and single trees."""

import math
from dataclasses import replace

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from seedwise.core.types import Model
from seedwise.learners.base.family import Family
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.parameters.scikit_learn import PARAMETERS
from seedwise.learners.base.soft_targets import GENERAL, fit_soft_targets, restore_settings
from seedwise.learners.base.steadier import Level
from seedwise.learners.base.students import TransferSet
from seedwise.learners.base.trees import Nodes, Trees


def _build(classifier: bool) -> Model:
    return RandomForestClassifier() if classifier else RandomForestRegressor()


def _leaf_counts(model: Model) -> list[int]:
    return [int(tree.get_n_leaves()) for tree in getattr(model, "estimators_", [model])]


def _fit_student(transfer: TransferSet) -> Model:
    """Refit with the start's mean number of leaves, or the extra rows would enlarge the trees."""
    leaves = _leaf_counts(transfer.start)
    limits = {"max_leaf_nodes": max(2, sum(leaves) // len(leaves))}
    if minimums := PARAMETERS.active(transfer.start.get_params(), Role.LEAF_SIZE):
        # A minimum leaf size counts training rows only, and each is repeated up to once per class.
        count, copies = transfer.training_rows or transfer.real_rows, transfer.targets.shape[1]
        transfer = replace(transfer, X=transfer.X[:count], targets=transfer.targets[:count])
        for name in minimums.keys() - {"min_weight_fraction_leaf"}:
            is_fraction = isinstance(minimums[name], float)
            rows = minimums[name] * count if is_fraction else minimums[name]
            limits[name] = copies * math.ceil(rows)
    return restore_settings(fit_soft_targets(transfer, limits), transfer, limits)


def _levels(model: Model) -> list[Level]:
    larger = {"min_samples_leaf": 5}
    return [Level(larger, larger)] if model.min_samples_leaf == 1 else []


def _trees(model: Model) -> Trees:
    """A tree adds to a single output, so each is repeated for every class."""
    trees, parts = [one.tree_ for one in getattr(model, "estimators_", [model])], []
    for tree in trees:
        shared = (tree.children_left, tree.children_right, tree.feature, tree.threshold)
        unused, goes_left = np.full(tree.node_count, None), tree.missing_go_to_left > 0
        parts += [
            Nodes(np.zeros(1, int), *shared, unused, goes_left, values / len(trees), unused)
            for values in tree.value[:, 0].T
        ]
    predict = getattr(model, "predict_proba", model.predict)
    return Trees(
        Nodes.concat(parts),
        np.float32,
        lambda levels: False,
        lambda X: predict(X).reshape(len(X), -1),
    )


FAMILY = Family(
    name="forest",
    modules=("sklearn.ensemble._forest", "sklearn.tree."),
    build=_build,
    leaves=lambda model: sum(_leaf_counts(model)),
    levels=_levels,
    arithmetic=_trees,
    student_fitters=[replace(GENERAL, fit_student=_fit_student, blocked_by=())],
)
