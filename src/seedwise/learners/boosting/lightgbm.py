"""LightGBM's scikit-learn interface."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from seedwise.core.types import Array, Model
from seedwise.learners.base.family import Family, Params
from seedwise.learners.base.objectives.lightgbm import RANDOM_RANKING, objective_of
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.parameters.lightgbm import PARAMETERS
from seedwise.learners.base.soft_targets import GENERAL, fit_soft_targets, restore_settings
from seedwise.learners.base.students import TransferSet
from seedwise.learners.boosting.trees.booster import (
    BINS,
    MIN_LEAF_WEIGHT,
    ExtendableBooster,
    split_by_tree,
)
from seedwise.learners.boosting.trees.evaluator import FastPredictor, Tree, find_leaves
from seedwise.learners.boosting.trees.loss import MarginLoss
from seedwise.learners.boosting.trees.student import booster_fitter

# The effect of these settings on randomness is known. With any other, the seed may matter.
_KNOWN_SETTINGS = {
    *("boosting_type", "class_weight", "colsample_bytree", "importance_type", "learning_rate"),
    *("max_depth", "min_child_samples", "min_child_weight", "min_split_gain", "n_estimators"),
    *("n_jobs", "num_leaves", "objective", "random_state", "reg_alpha", "reg_lambda", "subsample"),
    *("subsample_for_bin", "subsample_freq", "verbose", "verbosity", "force_col_wise"),
}
_ROW_SAMPLING = ("bagging_fraction", "pos_bagging_fraction", "neg_bagging_fraction")
_COLUMN_SAMPLING = ("feature_fraction", "feature_fraction_bynode")

_STRUCTURE = ("decision_type", "split_feature", "left_child", "right_child")
_CATEGORIES, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8  # decision_type bits
_SETTINGS = "\nparameters:\n"
_SETTING = re.compile(r"^\[(\w+): .*\]$", re.MULTILINE)
_OBJECTIVE = re.compile(r"^objective=.*\n", re.MULTILINE)


def _build(classifier: bool) -> Model:
    library = import_module("lightgbm")
    return library.LGBMClassifier() if classifier else library.LGBMRegressor()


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


def _columns(booster: Any) -> dict[str, Any]:
    """The names and types of a model's columns, which may have been given only to its ``fit``."""
    features, names = booster.dump_model(num_iteration=1)["feature_infos"], booster.feature_name()
    levels = [i for i, name in enumerate(names) if features.get(name, {}).get("values")]
    return {"feature_name": names, "categorical_feature": levels or "auto"}


def _fit_soft_targets(transfer: TransferSet) -> Model:
    columns = _columns(transfer.start.booster_)
    if not hasattr(transfer.start, "feature_names_in_"):  # LightGBM generated the names itself.
        del columns["feature_name"]
    return restore_settings(fit_soft_targets(transfer, **columns), transfer)


def _has_known_format(booster: Any) -> bool:
    """Whether the model's text is in the format that this file parses and edits."""
    return "\nversion=v4\n" in booster.model_to_string(num_iteration=1)


def _fields(booster: Any) -> Iterator[dict[str, list[str]]]:
    """For each tree in the model's text, its lists of values by name."""
    for block in booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]:
        lines = (line.partition("=") for line in block.splitlines())
        yield {name: value.split() for name, _, value in lines}


def _leaf_count(model: Model) -> int | None:
    if not _has_known_format(model.booster_):
        return None
    return sum(int(fields["num_leaves"][0]) for fields in _fields(model.booster_))


def _numeric_trees(booster: Any) -> list[Tree] | None:
    """The model's trees, or None if any is linear, has categories, or takes zero as missing."""
    if booster.pandas_categorical or not _has_known_format(booster):
        return None
    found = []
    for fields in _fields(booster):
        kinds, features, left, right = ([*map(int, fields[name])] for name in _STRUCTURE)
        unsupported = any(kind & (_CATEGORIES | _ZERO_IS_MISSING) for kind in kinds)
        if unsupported or fields["is_linear"] != ["0"]:
            return None
        cuts, values = (np.array(fields[name], float) for name in ("threshold", "leaf_value"))
        # A split that saw no missing value in training treats one as zero.
        missing_goes_left = [
            bool(kind & _DEFAULT_LEFT) if kind & _NAN_IS_MISSING else cut >= 0
            for kind, cut in zip(kinds, cuts.tolist(), strict=True)
        ]
        found.append(Tree(features, cuts, missing_goes_left, left, right, values))
    return found


def _fast_predictor(model: Model) -> Model:
    found = _numeric_trees(model.booster_)
    return FastPredictor(model, found, model.booster_.num_model_per_iteration()) if found else model


class LightGBMTrees(ExtendableBooster):
    """LightGBM's trees, read from the model's text, which also lists its parsed settings."""

    parameters = PARAMETERS
    private_attributes = ("_best_iteration",)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.booster = self.model.booster_
        if not _has_known_format(self.booster):
            raise NotImplementedError
        text = self.booster.model_to_string()
        self.settings = import_module("lightgbm").Booster(model_str=text).params
        if self.settings["boosting"] == "rf" or self.settings["linear_tree"]:
            raise NotImplementedError
        self.booster.model_from_string(text)  # This drops the trees after the best round.
        self.model._best_iteration = self.booster.best_iteration = 0
        self.rounds = int(self.booster.current_iteration())
        self.monotone = any(self.settings.get("monotone_constraints", ()))
        self.columns = self.booster.feature_name(), self.settings.get("categorical_feature")

    def margins(self, X: Any) -> Array:
        return np.reshape(self._predict(X, raw_score=True), (X.shape[0], -1))

    def leaf_indices(self, X: Any) -> Sequence[Array]:
        found = find_leaves(_numeric_trees(self.booster), X)
        return found or split_by_tree(self._predict(X, pred_leaf=True).reshape(X.shape[0], -1))

    def leaf_values(self) -> list[Array]:
        return [np.array(tree["leaf_value"], float) for tree in _fields(self.booster)]

    def set_leaf_values(self, values: Sequence[Array]) -> None:
        for tree, new in enumerate(values):
            for leaf, value in enumerate(new.tolist()):
                self.booster.set_leaf_output(tree, leaf, value)

    def splits(self) -> set[tuple[int, float]]:
        return {
            (int(column), 0.0 if int(kind) & _CATEGORIES else float(threshold))
            for tree in _fields(self.booster)
            for column, threshold, kind in zip(
                tree["split_feature"], tree["threshold"], tree["decision_type"], strict=True
            )
        }

    def penalised_columns(self) -> Array:
        own = self.settings  # These are parsed, whereas the user may have given them as text.
        charged = (own.get(f"cegb_penalty_feature_{kind}", ()) for kind in ("coupled", "lazy"))
        off = np.less_equal(own.get("feature_contri", ()), 0)
        return np.concatenate([np.flatnonzero(columns) for columns in (off, *charged)])

    def truncate(self, rounds: int) -> None:
        self.booster.model_from_string(self.booster.model_to_string(num_iteration=rounds))

    def grow(self, transfer: TransferSet, loss: MarginLoss, rounds: int, rate: float) -> None:
        """LightGBM avoids the switched-off columns itself, because it gets ``feature_contri``."""
        library, before = import_module("lightgbm"), self.booster.model_to_string()
        params = self.active(Role.GROWTH, Role.COLUMNS) | {
            "objective": lambda margins, _: loss.derivatives(margins),
            "num_class": self.booster.num_model_per_iteration(),
            "num_threads": self.settings["num_threads"],
            "learning_rate": rate,
            "min_sum_hessian_in_leaf": MIN_LEAF_WEIGHT,
            "min_data_in_leaf": 1,
            "max_bin": BINS,
            "lambda_l2": 1,
            "seed": transfer.seed,
            "force_col_wise": True,
            "verbosity": -1,
        }
        labels = np.zeros(len(transfer.targets))  # The custom loss ignores them.
        rows = library.Dataset(transfer.X, labels, **_columns(self.booster))
        rows.pandas_categorical = self.booster.pandas_categorical
        grown = library.train(params, rows, rounds, init_model=self.booster)
        self.booster.model_from_string(_with_objective_of(before, grown.model_to_string()))

    def _predict(self, X: Any, **options: bool) -> Any:
        return self.booster.predict(X, num_threads=self.settings["num_threads"], **options)


def _with_objective_of(member: str, grown: str) -> str:
    """Restore the member's objective in a model's text, since training on a custom loss drops it.

    The other settings in the text remain those under which the new trees were grown.
    """
    own = {
        line[1]: line[0]
        for line in _SETTING.finditer(member.partition(_SETTINGS)[2])
        if PARAMETERS.role(line[1]) in (Role.MODEL, Role.REFIT) or line[1] == "metric"
    }
    body, _, settings = _OBJECTIVE.sub("", grown).partition(_SETTINGS)
    link = "".join(_OBJECTIVE.findall(member))
    body = body.replace("\nfeature_names=", f"\n{link}feature_names=", 1)
    return body + _SETTINGS + _SETTING.sub(lambda line: own.get(line[1], line[0]), settings)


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
    ignores_seed=_ignores_seed,
    remedies={
        "no subsampling": _no_subsampling,
        "deterministic mode": lambda params: {"deterministic": True},
    },
    fast_predictor=_fast_predictor,
    parameters=PARAMETERS,
    objective=objective_of,
    raw_margins=lambda model, X: model.predict(X, raw_score=True),
    leaves=_leaf_count,
    student_fitters=[
        booster_fitter(LightGBMTrees, predicts_fast=True),
        replace(GENERAL, fit_student=_fit_soft_targets),
    ],
)
