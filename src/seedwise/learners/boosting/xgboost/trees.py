"""XGBoost's trees, as a student and a merge read and edit them."""

import math
from collections.abc import Sequence
from importlib import import_module
from typing import Any, Self

import numpy as np

from seedwise.core.queries import without_query_column
from seedwise.core.types import Array, Model
from seedwise.learners.base.objectives.xgboost import objective_of
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.parameters.xgboost import PARAMETERS
from seedwise.learners.base.students import TransferSet
from seedwise.learners.boosting.trees.booster import (
    BINS,
    MIN_LEAF_WEIGHT,
    ExtendableBooster,
    split_by_tree,
)
from seedwise.learners.boosting.trees.evaluator import find_leaves
from seedwise.learners.boosting.trees.limits import unused_columns
from seedwise.learners.boosting.trees.loss import MarginLoss
from seedwise.learners.boosting.xgboost.document import (
    margins_of,
    read_trees,
    rounds_in,
    set_rounds,
    to_bytes,
    to_json,
    trees_in,
    used_rounds,
)

# These objectives reset each new tree's leaves from the labels, even under a custom loss. The
# transfer set has no labels, so squared error replaces them while trees are grown.
_ADAPTIVE = ("reg:absoluteerror", "reg:quantileerror")
_SQUARED_ERROR = {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}}
_DEFAULTS = {"learning_rate": 0.3, "reg_lambda": 1.0, "max_depth": 6, "max_leaves": 0}
_DEFAULTS |= {"colsample_bynode": 1.0}
_MIN_DEPTH, _MAX_DEPTH_LOST = 3, 2


def parsed_settings(model: Model) -> dict[str, Any]:
    """The settings that seedwise changes, as numbers. The user may have given them as text."""
    given = _DEFAULTS | PARAMETERS.by_main_name(model.get_xgb_params())
    return {name: type(default)(given[name]) for name, default in _DEFAULTS.items()}


class XGBoostTrees(ExtendableBooster):
    """XGBoost's trees, read and written in its documented JSON format."""

    parameters = PARAMETERS

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if PARAMETERS.active(model.get_xgb_params(), Role.REFIT):
            raise NotImplementedError
        last = getattr(model, "best_iteration", model.get_booster().num_boosted_rounds() - 1)
        self.rounds = int(last) + 1
        if hasattr(model, "best_iteration"):
            self.model.get_booster().set_attr(best_iteration=None, best_score=None)
            self.truncate(self.rounds)
        self.unused = unused_columns(self)  # This must be read before any trees are dropped.
        self.monotone = bool(model.get_xgb_params().get("monotone_constraints"))

    def margins(self, X: Any) -> Array:
        return margins_of(self.model, X)

    def leaf_indices(self, X: Any) -> Sequence[Array]:
        if found := find_leaves(read_trees, self.model, X):
            return found
        leaves = self.model.get_booster().predict(self._matrix(X), pred_leaf=True)
        return split_by_tree(leaves.reshape(X.shape[0], -1))

    def leaf_values(self) -> list[Array]:
        return [
            np.where(np.less(tree["left_children"], 0), tree["split_conditions"], 0.0)
            for tree in trees_in(self._read())
        ]

    def set_leaf_values(self, values: Sequence[Array]) -> None:
        saved = self._read()
        for tree, new in zip(trees_in(saved), values, strict=True):
            _set_leaves(tree, new)
        self._write(saved)

    def base_score(self, X: Any) -> Array:
        margins = self.margins(X)
        bare = self.model.predict(X, output_margin=True, base_margin=np.zeros_like(margins))
        return np.asarray((margins - bare.reshape(margins.shape)).mean(axis=0))

    def merge(self, members: Sequence[Self], X: Any) -> None:
        bases, documents = [b.base_score(X) for b in members], [b._read() for b in members]
        shifts = np.mean(bases, axis=0) - bases[0]  # The merged model keeps the first base score.
        rounds = [(r, trees) for saved in documents for r, trees in enumerate(rounds_in(saved))]
        rounds.sort(key=lambda pair: pair[0])
        for place, (_, trees) in enumerate(rounds):
            for tree, shift in zip(trees, shifts, strict=True):
                values = np.divide(tree["split_conditions"], len(members))
                _set_leaves(tree, values if place else values + shift)
        set_rounds(documents[0], [trees for _, trees in rounds])
        self._write(documents[0])

    def splits(self) -> set[tuple[int, float]]:
        names = ("split_indices", "split_conditions", "split_type", "left_children")
        return {
            (column, 0.0 if on_categories else threshold)
            for tree in trees_in(self._read())
            for column, threshold, on_categories, child in zip(*map(tree.get, names), strict=True)
            if child >= 0
        }

    def penalised_columns(self) -> Array:
        return np.arange(np.size(self.active(Role.COLUMNS).get("feature_weights", ())))

    def truncate(self, rounds: int) -> None:
        saved = self._read()
        set_rounds(saved, rounds_in(saved)[:rounds])
        self._write(saved)

    def grow(self, transfer: TransferSet, loss: MarginLoss, rounds: int, rate: float) -> None:
        params = {"max_bin": BINS} | self.active(Role.GROWTH, Role.BINS)
        params |= _size_limits(transfer.start)
        params |= {"eta": rate, "min_child_weight": MIN_LEAF_WEIGHT, "seed": transfer.seed}
        library, rows, saved = import_module("xgboost"), self._matrix(transfer.X), self._read()
        if self.unused:  # These weights make each tree sample all the other columns, and no more.
            allowed = ~np.isin(np.arange(rows.num_col()), [*self.unused])
            rows.set_info(feature_weights=np.where(allowed, 1e20, 0.0))
            params["colsample_bytree"] = (allowed.sum() + 0.5) / len(allowed)
        objective = saved["learner"]["objective"]
        if objective["name"] in _ADAPTIVE:
            saved["learner"]["objective"] = _SQUARED_ERROR
        start = library.Booster(model_file=to_bytes(saved))  # This drops the training settings.
        grown = library.train(
            params, rows, rounds, obj=lambda margins, _: loss.derivatives(margins), xgb_model=start
        )
        saved = to_json(grown)
        saved["learner"]["objective"] = objective
        self._write(saved)

    def _read(self) -> Any:
        return to_json(self.model.get_booster())

    def _write(self, saved: Any) -> None:
        self.model.get_booster().load_model(to_bytes(saved))

    def _matrix(self, X: Any) -> Any:
        model = self.model
        X = without_query_column(X) if objective_of(model).ranks else X
        return import_module("xgboost").DMatrix(
            X,
            missing=model.missing,
            feature_types=model.feature_types,
            enable_categorical=model.enable_categorical,
            nthread=model.n_jobs,
        )


def _size_limits(model: Model) -> dict[str, int]:
    """Limits that keep new trees about as quick to evaluate as the model's own.

    A plain fit's trees stop short once it is sure of its rows, and a student's would not.
    """
    own, dumps = parsed_settings(model), used_rounds(model).get_dump()
    if not (limit := own["max_depth"]):
        return {"max_leaves": own["max_leaves"] or max(tree.count("leaf=") for tree in dumps)}
    # Each line of a dump is a node, indented by its depth.
    depths = [max(len(n) - len(n.lstrip("\t")) for n in tree.splitlines()) for tree in dumps]
    usual = math.ceil(sum(depths) / max(1, sum(map(bool, depths))))
    return {"max_depth": min(limit, max(usual, _MIN_DEPTH, limit - _MAX_DEPTH_LOST))}


def _set_leaves(tree: dict[str, Any], values: Array) -> None:
    for name in ("split_conditions", "base_weights"):
        tree[name] = np.where(np.less(tree["left_children"], 0), values, tree[name]).tolist()
