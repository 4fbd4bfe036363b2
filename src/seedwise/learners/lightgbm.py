"""LightGBM's scikit-learn interface."""

import re
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from seedwise.core.types import Array, Estimator
from seedwise.learners import trees
from seedwise.learners.family import Family
from seedwise.learners.lesson import Lesson
from seedwise.learners.trees.booster import BINS, LEAST_LEAF_WEIGHT, Growing, compact
from seedwise.learners.trees.margins import Goal
from seedwise.learners.trees.walking import Tree, Walker, walked

# LightGBM also takes its native parameters, under many aliases. Any other is left to trial.
_HARMLESS = {
    *("boosting_type", "class_weight", "colsample_bytree", "importance_type", "learning_rate"),
    *("max_depth", "min_child_samples", "min_child_weight", "min_split_gain", "n_estimators"),
    *("n_jobs", "num_leaves", "objective", "random_state", "reg_alpha", "reg_lambda", "subsample"),
    *("subsample_for_bin", "subsample_freq", "verbose", "verbosity", "force_col_wise"),
}
_ROW_SAMPLING = (
    *("subsample", "bagging_fraction", "bagging", "sub_row"),
    *("pos_bagging_fraction", "neg_bagging_fraction"),
)
_COLUMN_SAMPLING = (
    *("colsample_bytree", "feature_fraction", "sub_feature"),
    *("colsample_bynode", "feature_fraction_bynode"),
)

# What a student inherits. The other settings guard against noise that the pool's answers lack.
_LIMITS = (
    *("num_leaves", "max_depth", "num_class", "num_threads", "zero_as_missing"),
    *("use_missing", "monotone_constraints", "interaction_constraints", "max_cat_to_onehot"),
)
_STRUCTURE = ("decision_type", "split_feature", "left_child", "right_child")
_CATEGORIES, _LEFT, _ZEROS, _GAPS = 1, 2, 4, 8  # The bits of a decision type.
_SETTINGS = "\nparameters:\n"
_LEAF_VALUES = re.compile(r"^leaf_value=(.*)$", re.MULTILINE)
_OBJECTIVE = re.compile(r"^objective=.*\n", re.MULTILINE)


def _build(classifier: bool) -> Estimator:
    library = import_module("lightgbm")
    return library.LGBMClassifier() if classifier else library.LGBMRegressor()


def _ignores_seed(params: Mapping[str, Any], rows: int) -> bool:
    return bool(
        params.keys() <= _HARMLESS
        and params["boosting_type"] == "gbdt"
        and params["colsample_bytree"] == 1
        and (params["subsample"] == 1 or params["subsample_freq"] <= 0)
        and rows <= params["subsample_for_bin"]
    )


def _no_subsampling(params: Mapping[str, Any]) -> dict[str, Any]:
    bags = any(params.get(name) for name in ("subsample_freq", "bagging_freq"))
    names = _COLUMN_SAMPLING + _ROW_SAMPLING * bags
    return {name: 1.0 for name in names if params.get(name, 1) != 1}


def _deterministic(params: Mapping[str, Any]) -> dict[str, Any]:
    return {} if params.get("deterministic") else {"deterministic": True}


def _numeric_trees(booster: Any) -> list[Tree] | None:
    """The trees of a model's text form, unless any is linear or splits on categories or zeros."""
    if booster.pandas_categorical:
        return None
    found = []
    for block in booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]:
        lines = (line.partition("=") for line in block.splitlines())
        fields = {name: value.split() for name, _, value in lines}
        kinds, features, left, right = ([*map(int, fields[name])] for name in _STRUCTURE)
        if fields["is_linear"] != ["0"] or any(kind & (_CATEGORIES | _ZEROS) for kind in kinds):
            return None
        cuts, values = (np.array(fields[name], float) for name in ("threshold", "leaf_value"))
        pairs = zip(kinds, cuts.tolist(), strict=True)  # Where it met no gap, a gap counts as zero.
        gaps_go_left = [bool(kind & _LEFT) if kind & _GAPS else cut >= 0 for kind, cut in pairs]
        found.append(Tree(features, cuts, gaps_go_left, left, right, values))
    return found


def _quicker(model: Estimator) -> Estimator:
    found = _numeric_trees(model.booster_)
    return Walker(model, found, model.booster_.num_model_per_iteration()) if found else model


class _Trees(Growing):
    """The booster's text form holds its leaves, and its settings under their main names."""

    def __init__(self, model: Estimator) -> None:
        super().__init__(model)
        self.booster = self.model.booster_
        self.settings = import_module("lightgbm").Booster(model_str=self._text()).params
        if self.settings["boosting"] == "rf" or self.settings["linear_tree"]:
            raise NotImplementedError
        self.booster.model_from_string(self._text())  # Without any trees past the best round.
        self.model._best_iteration = self.booster.best_iteration = 0

    @property
    def rounds(self) -> int:
        return int(self.booster.current_iteration())

    @property
    def monotone(self) -> bool:
        return any(self.settings.get("monotone_constraints", ()))

    def margins(self, X: Any) -> Array:
        return np.reshape(self._predict(X, raw_score=True), (X.shape[0], -1))

    def leaves(self, X: Any) -> Sequence[Array]:
        found = walked(_numeric_trees(self.booster), X)
        return found or compact(self._predict(X, pred_leaf=True).reshape(X.shape[0], -1))

    def values(self) -> list[Array]:
        return [np.array(line.split(), float) for line in _LEAF_VALUES.findall(self._text())]

    def write(self, values: Sequence[Array]) -> None:
        for tree, new in enumerate(values):
            for leaf, value in enumerate(new.tolist()):
                self.booster.set_leaf_output(tree, leaf, value)

    def cut(self, rounds: int) -> None:
        self.booster.model_from_string(self.booster.model_to_string(num_iteration=rounds))

    def grow(self, lesson: Lesson, goal: Goal, rounds: int, rate: float) -> None:
        library, before = import_module("lightgbm"), self._text()
        params = {name: self.settings[name] for name in _LIMITS if name in self.settings} | {
            "objective": lambda margins, _: goal.derivatives(margins),
            "learning_rate": rate,
            "min_sum_hessian_in_leaf": LEAST_LEAF_WEIGHT,
            "min_data_in_leaf": 1,
            "lambda_l2": 1,
            "max_bin": BINS,
            "seed": lesson.seed,
            "force_col_wise": True,
            "verbosity": -1,
        }
        features = self.booster.dump_model(num_iteration=1)["feature_infos"]
        names = self.booster.feature_name()
        levels = [i for i, name in enumerate(names) if features.get(name, {}).get("values")]
        rows = library.Dataset(
            lesson.X, np.zeros(len(lesson.targets)), categorical_feature=levels or "auto"
        )
        rows.pandas_categorical = self.booster.pandas_categorical
        grown = library.train(params, rows, rounds, init_model=self.booster).model_to_string()
        # Under a loss of ours the model forgets its link and its settings, so they are put back.
        head, body = _OBJECTIVE.sub("", grown).partition(_SETTINGS)[0].split("feature_names=", 1)
        link, settings = "".join(_OBJECTIVE.findall(before)), before.partition(_SETTINGS)[2]
        self.booster.model_from_string(f"{head}{link}feature_names={body}{_SETTINGS}{settings}")

    def _predict(self, X: Any, **what: bool) -> Any:
        return self.booster.predict(X, num_threads=self.settings["num_threads"], **what)

    def _text(self) -> str:
        return str(self.booster.model_to_string())


FAMILY = Family(
    name="lightgbm",
    modules=("lightgbm.",),
    build=_build,
    extra="lightgbm",
    threads=("n_jobs", "num_threads", "num_thread", "nthread", "nthreads"),
    devices=("device", "device_type"),
    defaults={
        ("verbose", "verbosity"): -1,
        # Unset, the histogram layout is chosen by a timing test, so it can differ between runs.
        ("force_col_wise", "force_row_wise"): True,
    },
    ignores_seed=_ignores_seed,
    remedies={"no subsampling": _no_subsampling, "deterministic mode": _deterministic},
    quicker=_quicker,
    teaching=[trees.teaching(_Trees, quick=True)],
)
