"""XGBoost's scikit-learn interface."""

import json
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.ensemble import VotingClassifier

from seedwise.core.types import Array, Estimator
from seedwise.learners import trees
from seedwise.learners.family import Family
from seedwise.learners.lesson import Lesson
from seedwise.learners.trees.booster import BINS, LEAST_LEAF_WEIGHT, Growing, compact
from seedwise.learners.trees.margins import Goal

_SAMPLING = ("subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode")
# What a student inherits. The other settings guard against noise that the pool's answers lack.
_LIMITS = (
    *("max_depth", "max_leaves", "grow_policy", "max_cat_to_onehot"),
    *("max_cat_threshold", "monotone_constraints", "interaction_constraints", "n_jobs", "nthread"),
)


def _build(classifier: bool) -> Estimator:
    library = import_module("xgboost")
    return library.XGBClassifier() if classifier else library.XGBRegressor()


def _plain_trees(params: Mapping[str, Any]) -> bool:
    return params.get("booster") in (None, "gbtree") and not params.get("rate_drop")


def _ignores_seed(params: Mapping[str, Any], rows: int) -> bool:
    return _plain_trees(params) and not _no_subsampling(params)


def _no_subsampling(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: 1 for name in _SAMPLING if params.get(name) not in (None, 1)}


def _exact(params: Mapping[str, Any]) -> dict[str, Any]:
    """Rows are sampled by position, so exact splits help only once all rows are used."""
    if params.get("tree_method") == "exact" or params.get("booster") == "gblinear":
        return {}
    return {"tree_method": "exact", **_no_subsampling(params)}


def _with_labels(model: Estimator) -> Estimator:
    """XGBoost takes only the labels 0, 1, 2. A vote of one encodes them, in plain scikit-learn."""
    return VotingClassifier([("xgboost", model)], voting="soft")


class _Trees(Growing):
    """Leaves are read and written in the booster's documented JSON form."""

    def __init__(self, model: Estimator) -> None:
        super().__init__(model)
        params = model.get_xgb_params()
        plain = _plain_trees(params)
        one_a_round = params.get("num_parallel_tree") in (None, 1)
        if not (plain and one_a_round) or params.get("multi_strategy") == "multi_output_tree":
            raise NotImplementedError
        self.cut(getattr(model, "best_iteration", self.rounds - 1) + 1)

    @property
    def rounds(self) -> int:
        return int(self.model.get_booster().num_boosted_rounds())

    @property
    def monotone(self) -> bool:
        return bool(self.model.get_xgb_params().get("monotone_constraints"))

    def margins(self, X: Any) -> Array:
        return np.asarray(self.model.predict(X, output_margin=True), float).reshape(X.shape[0], -1)

    def leaves(self, X: Any) -> Sequence[Array]:
        found = self.model.get_booster().predict(self._matrix(X), pred_leaf=True)
        return compact(found.reshape(X.shape[0], -1))

    def values(self) -> list[Array]:
        return [
            np.where(np.less(tree["left_children"], 0), tree["split_conditions"], 0.0)
            for tree in _trees_in(self._saved())
        ]

    def write(self, values: Sequence[Array]) -> None:
        saved = self._saved()
        for tree, new in zip(_trees_in(saved), values, strict=True):
            for name in ("split_conditions", "base_weights"):
                tree[name] = np.where(np.less(tree["left_children"], 0), new, tree[name]).tolist()
        self.model.get_booster().load_model(bytearray(json.dumps(saved), "utf-8"))

    def cut(self, rounds: int) -> None:
        self._become(self.model.get_booster()[:rounds])

    def grow(self, lesson: Lesson, goal: Goal, rounds: int, rate: float) -> None:
        own = self.model.get_xgb_params()
        params = {name: own[name] for name in _LIMITS if own.get(name) is not None}
        if params.get("max_depth") == 0 and not params.get("max_leaves"):
            params["max_leaves"] = max(len(values) + 1 for values in self.values()) // 2
        params |= {"eta": rate, "min_child_weight": LEAST_LEAF_WEIGHT, "seed": lesson.seed}
        params["max_bin"] = BINS
        library, booster = import_module("xgboost"), self.model.get_booster()
        bare = library.Booster(model_file=booster.save_raw())  # Without its training settings.
        grown = library.train(
            params,
            self._matrix(lesson.X),
            rounds,
            obj=lambda margins, _: goal.derivatives(margins),
            xgb_model=bare,
        )
        self._become(grown)

    def _become(self, booster: Any) -> None:
        booster.set_attr(best_iteration=None, best_score=None)
        self.model.get_booster().load_model(booster.save_raw())

    def _saved(self) -> Any:
        return json.loads(self.model.get_booster().save_raw("json"))

    def _matrix(self, X: Any) -> Any:
        model = self.model
        return import_module("xgboost").DMatrix(
            X,
            missing=model.missing,
            feature_types=model.feature_types,
            enable_categorical=model.enable_categorical,
            nthread=model.n_jobs,
        )


def _trees_in(saved: Any) -> Any:
    return saved["learner"]["gradient_booster"]["model"]["trees"]


FAMILY = Family(
    name="xgboost",
    modules=("xgboost.",),
    build=_build,
    extra="xgboost",
    threads=("n_jobs", "nthread"),
    ignores_seed=_ignores_seed,
    with_labels=_with_labels,
    remedies={"no subsampling": _no_subsampling, "exact method": _exact},
    teaching=[trees.teaching(_Trees, quick=True)],
)
