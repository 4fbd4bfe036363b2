"""LightGBM's scikit-learn interface."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

from seedwise.core.samples import Samples
from seedwise.core.types import Model
from seedwise.learners.base.family import Family, Params
from seedwise.learners.base.objectives.lightgbm import RANDOM_RANKING, objective_of
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.parameters.lightgbm import PARAMETERS
from seedwise.learners.base.soft_targets import GENERAL, fit_soft_targets, restore_settings
from seedwise.learners.base.steadier import (
    Level,
    boosting_levels,
    boosting_rivals,
    fewer_leaves,
)
from seedwise.learners.base.students import TransferSet
from seedwise.learners.base.tables import EarlyStopping, NativeColumns
from seedwise.learners.boosting.lightgbm import text
from seedwise.learners.boosting.lightgbm.native import NativeLightGBM
from seedwise.learners.boosting.lightgbm.trees import LightGBMTrees, columns_of, parsed_settings
from seedwise.learners.boosting.trees.merging import merge_boosters
from seedwise.learners.boosting.trees.student import booster_fitter

# The effect of these settings on randomness is known. With any other, the seed may matter.
_KNOWN_SETTINGS = {
    *("boosting_type", "class_weight", "colsample_bytree", "importance_type", "learning_rate"),
    *("max_depth", "min_child_samples", "min_child_weight", "min_split_gain", "n_estimators"),
    *("n_jobs", "num_leaves", "objective", "random_state", "reg_alpha", "reg_lambda", "subsample"),
    *("subsample_for_bin", "subsample_freq", "verbose", "verbosity", "force_col_wise"),
}
_NARROW = 200  # Columns.
_ROW_SAMPLING = ("bagging_fraction", "pos_bagging_fraction", "neg_bagging_fraction")
_COLUMN_SAMPLING = ("feature_fraction", "feature_fraction_bynode")


def _build(classifier: bool) -> Model:
    library = import_module("lightgbm")
    return library.LGBMClassifier() if classifier else library.LGBMRegressor()


def _best_round(model: Model, train: Samples, validation: Samples) -> dict[str, Any]:
    model.fit(
        train.X,
        train.y,
        sample_weight=train.sample_weight,
        init_score=train.fit_params.get("offset"),
        eval_X=(validation.X,),
        eval_y=(validation.y,),
        eval_sample_weight=[validation.sample_weight],
        eval_init_score=[validation.fit_params.get("offset")],
        eval_class_weight=[model.class_weight],
    )
    return {"num_iterations": model.best_iteration_ or model.n_iter_}


def _ignores_seed(params: Params, rows: int) -> bool:
    return bool(
        params.keys() <= _KNOWN_SETTINGS
        and params["boosting_type"] == "gbdt"
        and not callable(params["objective"])
        and str(params["objective"]).lower() not in RANDOM_RANKING
        and params["colsample_bytree"] == 1
        and (params["subsample"] == 1 or params["subsample_freq"] <= 0)
        and rows <= params["subsample_for_bin"]
    )


def _no_subsampling(params: Params) -> dict[str, Any]:
    own = PARAMETERS.by_main_name(params)
    plain: dict[str, Any] = dict.fromkeys(_COLUMN_SAMPLING, 1.0)
    if own.get("bagging_freq") and own.get("boosting") not in ("rf", "random_forest"):
        plain |= dict.fromkeys(_ROW_SAMPLING, 1.0)
    for name, value in {"boosting": "gbdt", "data_sample_strategy": "bagging"}.items():
        if own.get(name) == "goss":
            plain[name] = value
    plain["extra_trees"] = False
    main = {name: PARAMETERS.main_names.get(name, name) for name in params}
    return {
        name: plain[main[name]]
        for name, value in params.items()
        if main[name] in plain and value not in (None, plain[main[name]])
    }


def _fit_soft_targets(transfer: TransferSet) -> Model:
    columns = columns_of(transfer.start.booster_)
    if not hasattr(transfer.start, "feature_names_in_"):  # LightGBM generated the names itself.
        del columns["feature_name"]
    return restore_settings(fit_soft_targets(transfer, **columns), transfer)


def _leaf_count(model: Model) -> int | None:
    saved = model.booster_.model_to_string()
    return int(text.numbers(saved, "num_leaves").sum()) if text.has_known_format(saved) else None


def _faster(model: Model) -> Params:
    """On one thread and a narrow table, row-wise histograms give the same trees a tenth sooner."""
    if parsed_settings(model.booster_)["num_threads"] > 1 or model.n_features_in_ > _NARROW:
        return {}
    return {"force_col_wise": False, "force_row_wise": True}


def _levels(model: Model) -> list[Level]:
    params, own = model.get_params(), parsed_settings(model.booster_)
    if own.get("boosting") not in ("gbdt", "goss"):
        return []
    levels = boosting_levels(
        own,
        model.booster_.best_iteration or own["num_iterations"],
        penalty="lambda_l2",
        columns="feature_fraction_bynode",
        smaller_trees={"num_leaves": fewer_leaves(own["num_leaves"])},
        smaller_leaves={} if PARAMETERS.active(params, Role.LEAF_SIZE) else {"min_data_in_leaf": 3},
        extra_trees={"extra_trees": True},
    )
    return [level.renamed(partial(PARAMETERS.under_given_names, params)) for level in levels]


def _rivals(model: Model) -> list[Params]:
    params, own = model.get_params(), parsed_settings(model.booster_)
    rivals = boosting_rivals(own, "lambda_l2", "num_leaves")
    if not own.get("extra_trees"):
        rivals.append({"extra_trees": True})
    return [PARAMETERS.under_given_names(params, changes) for changes in rivals]


FAMILY = Family(
    name="lightgbm",
    modules=("lightgbm.",),
    build=_build,
    threads=("n_jobs", "num_threads", "num_thread", "nthread", "nthreads"),
    devices=("device", "device_type"),
    defaults={
        ("verbose", "verbosity"): -1,
        # By default a timing test chooses the histogram layout, so it can differ between runs.
        ("force_col_wise", "force_row_wise"): True,
    },
    for_rare_classes={"reg_lambda": 1.0},
    columns=NativeColumns(lambda params, categorical: {}, forbidden=r'[\s",:\[\]{}]'),
    native=NativeLightGBM,
    offset="init_score",
    early_stopping=EarlyStopping(
        "num_iterations",
        lambda params: PARAMETERS.unset(params, "early_stopping_round"),
        _best_round,
    ),
    faster=_faster,
    ignores_seed=_ignores_seed,
    fits_in_threads=True,
    remedies={
        "no subsampling": _no_subsampling,
        "deterministic mode": lambda params: {"deterministic": True},
    },
    parameters=PARAMETERS,
    objective=objective_of,
    raw_margins=lambda model, X: model.predict(X, raw_score=True),
    leaves=_leaf_count,
    read_trees=text.read_trees,
    levels=_levels,
    rivals=_rivals,
    merge=partial(merge_boosters, LightGBMTrees),
    student_fitters=[
        booster_fitter(LightGBMTrees, predicts_fast=True),
        replace(GENERAL, fit_student=_fit_soft_targets),
    ],
)
