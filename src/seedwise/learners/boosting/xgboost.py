"""XGBoost's scikit-learn interface."""

import json
from collections.abc import Collection, Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.ensemble import VotingClassifier

from seedwise.core.queries import without_query_column
from seedwise.core.types import Array, Model
from seedwise.learners.base.family import Family
from seedwise.learners.base.objectives.xgboost import objective_of
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.parameters.xgboost import PARAMETERS
from seedwise.learners.base.students import TransferSet
from seedwise.learners.boosting import trees
from seedwise.learners.boosting.trees.booster import BINS, LEAST_LEAF_WEIGHT, Growing, compact
from seedwise.learners.boosting.trees.margins import Goal

_SAMPLING = ("subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode")
# After each tree these set its leaves from the labels, even under another loss. We give no labels.
_ADAPTIVE = ("reg:absoluteerror", "reg:quantileerror")
_SQUARED_ERROR = {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}}


def _build(classifier: bool) -> Model:
    library = import_module("xgboost")
    return library.XGBClassifier() if classifier else library.XGBRegressor()


def _plain_trees(params: Mapping[str, Any]) -> bool:
    return params.get("booster") in (None, "gbtree") and not params.get("rate_drop")


def _ignores_seed(params: Mapping[str, Any], rows: int) -> bool:
    may_draw = callable(params.get("objective")) or params.get("lambdarank_pair_method") == "mean"
    return _plain_trees(params) and not (may_draw or _no_subsampling(params))


def _no_subsampling(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: 1 for name in _SAMPLING if params.get(name) not in (None, 1)}


def _exact(params: Mapping[str, Any]) -> dict[str, Any]:
    """Rows are sampled by position, so exact splits help only once all rows are used."""
    if params.get("tree_method") == "exact" or params.get("booster") == "gblinear":
        return {}
    return {"tree_method": "exact", **_no_subsampling(params)}


def _with_labels(model: Model) -> Model:
    """XGBoost takes only the labels 0, 1, 2. A vote of one encodes them, in plain scikit-learn."""
    return VotingClassifier([("xgboost", model)], voting="soft")


def _leaf_count(model: Model) -> int | None:
    if model.booster == "gblinear":
        return None
    booster = model.get_booster()
    if hasattr(model, "best_iteration"):  # The later trees are stored, but never used.
        booster = booster[: model.best_iteration + 1]
    saved = json.loads(booster.save_raw("json"))
    return sum(tree["left_children"].count(-1) for tree in _trees_in(saved))


class _Trees(Growing):
    """Leaves are read and written in the booster's documented JSON form."""

    parameters = PARAMETERS

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if PARAMETERS.chosen(model.get_xgb_params(), Role.REFIT):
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
        self.model.get_booster().load_model(_as_bytes(saved))

    def base_score(self, X: Any) -> Array:
        margins = self.margins(X)
        bare = self.model.predict(X, output_margin=True, base_margin=np.zeros_like(margins))
        return np.asarray((margins - bare.reshape(margins.shape)).mean(axis=0))

    def splits(self) -> set[tuple[int, float]]:
        names = ("split_indices", "split_conditions", "split_type", "left_children")
        return {
            (column, 0.0 if on_categories else threshold)
            for tree in _trees_in(self._saved())
            for column, threshold, on_categories, child in zip(*map(tree.get, names), strict=True)
            if child >= 0
        }

    def discouraged(self) -> Array:
        return np.arange(np.size(self.chosen(Role.COLUMNS).get("feature_weights", ())))

    def cut(self, rounds: int) -> None:
        self._become(self.model.get_booster()[:rounds])

    def grow(
        self, lesson: TransferSet, goal: Goal, rounds: int, rate: float, unused: Collection[int]
    ) -> None:
        params = self.chosen(Role.GROWTH) | {"max_bin": BINS}
        if params.get("max_depth") == 0 and not params.get("max_leaves"):
            params["max_leaves"] = max(len(values) + 1 for values in self.values()) // 2
        params |= {"eta": rate, "min_child_weight": LEAST_LEAF_WEIGHT, "seed": lesson.seed}
        library, rows, saved = import_module("xgboost"), self._matrix(lesson.X), self._saved()
        if unused:  # Each tree samples exactly the other columns.
            allowed = ~np.isin(np.arange(rows.num_col()), [*unused])
            rows.set_info(feature_weights=allowed * 1e20)
            params["colsample_bytree"] = (allowed.sum() + 0.5) / len(allowed)
        objective = saved["learner"]["objective"]
        if objective["name"] in _ADAPTIVE:
            saved["learner"]["objective"] = _SQUARED_ERROR
        grown = library.train(
            params,
            rows,
            rounds,
            obj=lambda margins, _: goal.derivatives(margins),
            xgb_model=library.Booster(model_file=_as_bytes(saved)),  # Without training settings.
        )
        saved = json.loads(grown.save_raw("json"))
        saved["learner"]["objective"] = objective
        self.model.get_booster().load_model(_as_bytes(saved))

    def _become(self, booster: Any) -> None:
        booster.set_attr(best_iteration=None, best_score=None)
        self.model.get_booster().load_model(booster.save_raw())

    def _saved(self) -> Any:
        return json.loads(self.model.get_booster().save_raw("json"))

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


def _trees_in(saved: Any) -> Any:
    booster = saved["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]["trees"]  # DART wraps its trees once more.


def _as_bytes(saved: Any) -> bytearray:
    return bytearray(json.dumps(saved), "utf-8")


FAMILY = Family(
    name="xgboost",
    modules=("xgboost.",),
    build=_build,
    extra="xgboost",
    threads=("n_jobs", "nthread"),
    ignores_seed=_ignores_seed,
    with_labels=_with_labels,
    remedies={"no subsampling": _no_subsampling, "exact method": _exact},
    parameters=PARAMETERS,
    objective=objective_of,
    leaves=_leaf_count,
    student_fitters=[trees.teaching(_Trees, quick=True)],
)
