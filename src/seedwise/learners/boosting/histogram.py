"""scikit-learn's histogram gradient boosting."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from seedwise.core.types import Array, Model
from seedwise.learners.base.family import Family, Params
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.parameters.scikit_learn import HISTOGRAM_BOOSTING
from seedwise.learners.base.soft_targets import fit_soft_targets
from seedwise.learners.base.steadier import (
    Level,
    boosting_levels,
    boosting_rivals,
    fewer_leaves,
)
from seedwise.learners.base.students import TransferSet
from seedwise.learners.boosting.trees.booster import Booster
from seedwise.learners.boosting.trees.student import booster_fitter

_ROWS_FOR_EARLY_STOPPING = 10_000
_ROWS_FOR_BINNING = 200_000


def _build(classifier: bool) -> Model:
    return HistGradientBoostingClassifier() if classifier else HistGradientBoostingRegressor()


def _ignores_seed(params: Params, rows: int) -> bool:
    stops = params["early_stopping"]
    splits = rows > _ROWS_FOR_EARLY_STOPPING if stops == "auto" else stops
    return not splits and params["max_features"] == 1 and rows <= _ROWS_FOR_BINNING


class HistogramTrees(Booster):
    """scikit-learn has no public interface to these trees, so this uses private attributes."""

    parameters = HISTOGRAM_BOOSTING
    private_attributes = (
        "_predictors",
        "_raw_predict",
        "_preprocess_X",
        "_bin_mapper.make_known_categories_bitsets",
    )

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.rounds = int(model.n_iter_)
        self.monotone = model.monotonic_cst is not None

    def margins(self, X: Any) -> Array:
        return np.asarray(self.model._raw_predict(X))

    def leaf_indices(self, X: Any) -> Sequence[Array]:
        X = self.model._preprocess_X(X, reset=False)
        categories = self.model._bin_mapper.make_known_categories_bitsets()
        found = []
        for tree in copy.deepcopy(_trees(self.model)):  # Each copy predicts its leaf's index.
            tree.nodes["value"] = np.arange(len(tree.nodes))
            reached = tree.predict(X, *categories, n_threads=1)
            found.append(reached.astype(np.min_scalar_type(len(tree.nodes))))
        return found

    def leaf_values(self) -> list[Array]:
        return [np.where(t.nodes["is_leaf"], t.nodes["value"], 0.0) for t in _trees(self.model)]

    def set_leaf_values(self, values: Sequence[Array]) -> None:
        for tree, new in zip(_trees(self.model), values, strict=True):
            tree.nodes["value"] = np.where(tree.nodes["is_leaf"], new, tree.nodes["value"])

    def regrow(self, transfer: TransferSet, rounds: int, rate: float) -> None:
        own = self.model.get_params()
        changes: dict[str, Any] = {
            "max_iter": rounds,
            "learning_rate": rate,
            "early_stopping": False,
            "max_features": 1.0,
            "l2_regularization": 1.0,
            "random_state": transfer.seed,
        }
        if own["max_leaf_nodes"] is None:
            changes["max_leaf_nodes"] = max(2, *(t.get_n_leaf_nodes() for t in _trees(self.model)))
        if own["loss"] in ("absolute_error", "quantile"):
            changes["loss"] = "squared_error"
        self.model = fit_soft_targets(transfer, changes).set_params(**own)


def _trees(model: Model) -> list[Any]:
    return [tree for stage in model._predictors for tree in stage]


def _leaf_count(model: Model) -> int | None:
    if not hasattr(model, "_predictors"):
        return None
    return sum(tree.get_n_leaf_nodes() for tree in _trees(model))


def _levels(model: Model) -> list[Level]:
    own, leaves = model.get_params(), model.max_leaf_nodes
    has_minimum = HISTOGRAM_BOOSTING.active(own, Role.LEAF_SIZE)
    return boosting_levels(
        own,
        model.n_iter_,
        penalty="l2_regularization",
        columns="max_features",
        smaller_trees={"max_leaf_nodes": leaves and fewer_leaves(leaves)},
        smaller_leaves={} if has_minimum else {"min_samples_leaf": 3},
    )


FAMILY = Family(
    name="boosting",
    modules=("sklearn.ensemble._hist_gradient_boosting",),
    build=_build,
    for_rare_classes={"l2_regularization": 1.0},
    ignores_seed=_ignores_seed,
    # Early stopping, which is the default for a large table, holds out a random sample of the rows.
    remedies={"no subsampling": lambda params: {"max_features": 1.0, "early_stopping": False}},
    parameters=HISTOGRAM_BOOSTING,
    leaves=_leaf_count,
    levels=_levels,
    rivals=lambda model: boosting_rivals(model.get_params(), "l2_regularization", "max_leaf_nodes"),
    student_fitters=[booster_fitter(HistogramTrees)],
)
