"""XGBoost's scikit-learn interface."""

import json
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.ensemble import VotingClassifier

from seedwise.core.queries import without_query_column
from seedwise.core.types import Array, Model
from seedwise.learners.base.family import Family, Params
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
from seedwise.learners.boosting.trees.limits import unused_columns
from seedwise.learners.boosting.trees.loss import MarginLoss
from seedwise.learners.boosting.trees.student import booster_fitter

_SAMPLING = ("subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode")
# These objectives reset each new tree's leaves from the labels, even under a custom loss. The
# transfer set has no labels, so squared error replaces them while trees are grown.
_ADAPTIVE = ("reg:absoluteerror", "reg:quantileerror")
_SQUARED_ERROR = {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}}


def _build(classifier: bool) -> Model:
    library = import_module("xgboost")
    return library.XGBClassifier() if classifier else library.XGBRegressor()


def _ignores_seed(params: Params, rows: int) -> bool:
    plain_trees = params.get("booster") in (None, "gbtree") and not params.get("rate_drop")
    may_draw = callable(params.get("objective")) or params.get("lambdarank_pair_method") == "mean"
    return plain_trees and not (may_draw or _no_subsampling(params))


def _no_subsampling(params: Params) -> dict[str, Any]:
    return {name: 1 for name in _SAMPLING if params.get(name) not in (None, 1)}


def _exact(params: Params) -> dict[str, Any]:
    """Exact splits. They help only without subsampling, which picks rows by their position."""
    if params.get("tree_method") == "exact" or params.get("booster") == "gblinear":
        return {}
    return {"tree_method": "exact", **_no_subsampling(params)}


def _with_labels(model: Model) -> Model:
    """XGBoost needs labels 0, 1, 2 and so on. A VotingClassifier of one model encodes them."""
    return VotingClassifier([("xgboost", model)], voting="soft")


def _leaf_count(model: Model) -> int | None:
    if model.booster == "gblinear":
        return None
    booster = model.get_booster()
    if hasattr(model, "best_iteration"):  # The later trees are stored, but never used.
        booster = booster[: model.best_iteration + 1]
    return sum(tree["left_children"].count(-1) for tree in _trees_in(_to_json(booster)))


class XGBoostTrees(ExtendableBooster):
    """XGBoost's trees, read and written in its documented JSON format."""

    parameters = PARAMETERS

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if PARAMETERS.active(model.get_xgb_params(), Role.REFIT):
            raise NotImplementedError
        last = getattr(model, "best_iteration", model.get_booster().num_boosted_rounds() - 1)
        self.rounds = int(last) + 1
        self.truncate(self.rounds)
        self.unused = unused_columns(self)  # This must be read before any trees are dropped.
        self.monotone = bool(model.get_xgb_params().get("monotone_constraints"))

    def margins(self, X: Any) -> Array:
        return np.asarray(self.model.predict(X, output_margin=True), float).reshape(X.shape[0], -1)

    def leaf_indices(self, X: Any) -> Sequence[Array]:
        found = self.model.get_booster().predict(self._matrix(X), pred_leaf=True)
        return split_by_tree(found.reshape(X.shape[0], -1))

    def leaf_values(self) -> list[Array]:
        return [
            np.where(np.less(tree["left_children"], 0), tree["split_conditions"], 0.0)
            for tree in _trees_in(_to_json(self.model.get_booster()))
        ]

    def set_leaf_values(self, values: Sequence[Array]) -> None:
        saved = _to_json(self.model.get_booster())
        for tree, new in zip(_trees_in(saved), values, strict=True):
            for name in ("split_conditions", "base_weights"):
                tree[name] = np.where(np.less(tree["left_children"], 0), new, tree[name]).tolist()
        self.model.get_booster().load_model(_to_bytes(saved))

    def base_score(self, X: Any) -> Array:
        margins = self.margins(X)
        bare = self.model.predict(X, output_margin=True, base_margin=np.zeros_like(margins))
        return np.asarray((margins - bare.reshape(margins.shape)).mean(axis=0))

    def splits(self) -> set[tuple[int, float]]:
        names = ("split_indices", "split_conditions", "split_type", "left_children")
        return {
            (column, 0.0 if on_categories else threshold)
            for tree in _trees_in(_to_json(self.model.get_booster()))
            for column, threshold, on_categories, child in zip(*map(tree.get, names), strict=True)
            if child >= 0
        }

    def penalised_columns(self) -> Array:
        return np.arange(np.size(self.active(Role.COLUMNS).get("feature_weights", ())))

    def truncate(self, rounds: int) -> None:
        kept = self.model.get_booster()[:rounds]
        kept.set_attr(best_iteration=None, best_score=None)
        self.model.get_booster().load_model(kept.save_raw())

    def grow(self, transfer: TransferSet, loss: MarginLoss, rounds: int, rate: float) -> None:
        params = self.active(Role.GROWTH) | {"max_bin": BINS}
        if params.get("max_depth") == 0 and not params.get("max_leaves"):
            params["max_leaves"] = max(len(values) + 1 for values in self.leaf_values()) // 2
        params |= {"eta": rate, "min_child_weight": MIN_LEAF_WEIGHT, "seed": transfer.seed}
        library, rows = import_module("xgboost"), self._matrix(transfer.X)
        saved = _to_json(self.model.get_booster())
        if self.unused:  # These weights make each tree sample all the other columns, and no more.
            allowed = ~np.isin(np.arange(rows.num_col()), [*self.unused])
            rows.set_info(feature_weights=np.where(allowed, 1e20, 0.0))
            params["colsample_bytree"] = (allowed.sum() + 0.5) / len(allowed)
        objective = saved["learner"]["objective"]
        if objective["name"] in _ADAPTIVE:
            saved["learner"]["objective"] = _SQUARED_ERROR
        start = library.Booster(model_file=_to_bytes(saved))  # This drops the training settings.
        grown = library.train(
            params, rows, rounds, obj=lambda margins, _: loss.derivatives(margins), xgb_model=start
        )
        saved = _to_json(grown)
        saved["learner"]["objective"] = objective
        self.model.get_booster().load_model(_to_bytes(saved))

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


def _to_json(booster: Any) -> Any:
    return json.loads(booster.save_raw("json"))


def _trees_in(saved: Any) -> Any:
    booster = saved["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]["trees"]  # DART wraps its trees once more.


def _to_bytes(saved: Any) -> bytearray:
    return bytearray(json.dumps(saved), "utf-8")


FAMILY = Family(
    name="xgboost",
    modules=("xgboost.",),
    build=_build,
    threads=("n_jobs", "nthread"),
    ignores_seed=_ignores_seed,
    with_labels=_with_labels,
    remedies={"no subsampling": _no_subsampling, "exact method": _exact},
    parameters=PARAMETERS,
    objective=objective_of,
    leaves=_leaf_count,
    student_fitters=[booster_fitter(XGBoostTrees, predicts_fast=True)],
)
