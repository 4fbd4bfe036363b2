"""XGBoost's scikit-learn interface."""

from functools import partial
from importlib import import_module
from typing import Any

from sklearn.ensemble import VotingClassifier

from seedwise.core.samples import Samples
from seedwise.core.types import Model
from seedwise.learners.base.family import Family, Params
from seedwise.learners.base.objectives.xgboost import objective_of
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.parameters.xgboost import PARAMETERS
from seedwise.learners.base.steadier import (
    Level,
    boosting_levels,
    boosting_rivals,
)
from seedwise.learners.base.tables import EarlyStopping, NativeColumns
from seedwise.learners.boosting.trees.merging import merge_boosters
from seedwise.learners.boosting.trees.student import booster_fitter
from seedwise.learners.boosting.xgboost.document import read_trees, to_json, trees_in, used_rounds
from seedwise.learners.boosting.xgboost.native import NativeXGBoost
from seedwise.learners.boosting.xgboost.trees import XGBoostTrees, parsed_settings

_SAMPLING = ("subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode")


def _build(classifier: bool) -> Model:
    library = import_module("xgboost")
    return library.XGBClassifier() if classifier else library.XGBRegressor()


def _categorical_settings(params: Params, categorical: list[str]) -> Params | None:
    if params["booster"] == "gblinear" or (categorical and params["tree_method"] == "exact"):
        return None
    return {"enable_categorical": True} if categorical else {}


def _best_round(model: Model, train: Samples, validation: Samples) -> dict[str, Any]:
    model.fit(
        train.X,
        train.y,
        sample_weight=train.sample_weight,
        base_margin=train.fit_params.get("offset"),
        eval_set=[(validation.X, validation.y)],
        sample_weight_eval_set=[validation.sample_weight],
        base_margin_eval_set=[validation.fit_params.get("offset")],
        verbose=False,
    )
    return {"n_estimators": model.best_iteration + 1}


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
    return sum(tree["left_children"].count(-1) for tree in trees_in(to_json(used_rounds(model))))


def _levels(model: Model) -> list[Level]:
    if PARAMETERS.active(model.get_xgb_params(), Role.REFIT):
        return []
    own, params = parsed_settings(model), model.get_params()
    # The exact method cannot sample columns, and with feature weights that means something else.
    all_columns = model.tree_method == "exact" or PARAMETERS.active(params, Role.COLUMNS)
    levels = boosting_levels(
        own,
        used_rounds(model).num_boosted_rounds(),
        penalty="reg_lambda",
        columns=None if all_columns else "colsample_bynode",
        smaller_trees={"max_depth": min(own["max_depth"], max(4, own["max_depth"] - 1))},
        smaller_leaves={},
    )
    return [level.renamed(partial(PARAMETERS.under_given_names, params)) for level in levels]


def _rivals(model: Model) -> list[Params]:
    rivals = boosting_rivals(parsed_settings(model), "reg_lambda", None)
    return [PARAMETERS.under_given_names(model.get_params(), changes) for changes in rivals]


FAMILY = Family(
    name="xgboost",
    modules=("xgboost.",),
    build=_build,
    threads=("n_jobs", "nthread"),
    ignores_seed=_ignores_seed,
    fits_in_threads=True,
    with_labels=_with_labels,
    # XGBoost 3.2 measures a level's name in characters, and then cuts it out by bytes.
    columns=NativeColumns(_categorical_settings, forbidden=r"[\[\]<]", ascii_only=True),
    native=NativeXGBoost,
    offset="base_margin",
    early_stopping=EarlyStopping(
        "n_estimators",
        lambda params: PARAMETERS.unset(params, "early_stopping_rounds"),
        _best_round,
    ),
    remedies={"no subsampling": _no_subsampling, "exact method": _exact},
    parameters=PARAMETERS,
    objective=objective_of,
    leaves=_leaf_count,
    read_trees=read_trees,
    levels=_levels,
    rivals=_rivals,
    merge=partial(merge_boosters, XGBoostTrees),
    student_fitters=[booster_fitter(XGBoostTrees, predicts_fast=True)],
)
