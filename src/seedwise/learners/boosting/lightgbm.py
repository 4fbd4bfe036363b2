"""LightGBM's scikit-learn interface."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from seedwise.core.types import Array, Model
from seedwise.learners.base.family import Family
from seedwise.learners.base.fitted import call_errors
from seedwise.learners.base.objectives.lightgbm import RANDOM_RANKING, objective_of
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.parameters.lightgbm import PARAMETERS
from seedwise.learners.base.soft_targets import GENERAL, fit_softly, with_own_settings
from seedwise.learners.base.students import TransferSet
from seedwise.learners.boosting import trees
from seedwise.learners.boosting.trees.booster import BINS, LEAST_LEAF_WEIGHT, Growing, compact
from seedwise.learners.boosting.trees.margins import Goal, with_link
from seedwise.learners.boosting.trees.walking import Tree, Walker, walked

# These draw no random numbers. With any other setting, a trial shows whether the seed matters.
_HARMLESS = {
    *("boosting_type", "class_weight", "colsample_bytree", "importance_type", "learning_rate"),
    *("max_depth", "min_child_samples", "min_child_weight", "min_split_gain", "n_estimators"),
    *("n_jobs", "num_leaves", "objective", "random_state", "reg_alpha", "reg_lambda", "subsample"),
    *("subsample_for_bin", "subsample_freq", "verbose", "verbosity", "force_col_wise"),
}
_ROW_SAMPLING = ("bagging_fraction", "pos_bagging_fraction", "neg_bagging_fraction")
_COLUMN_SAMPLING = ("feature_fraction", "feature_fraction_bynode")

_STRUCTURE = ("decision_type", "split_feature", "left_child", "right_child")
_CATEGORIES, _LEFT, _ZEROS, _GAPS = 1, 2, 4, 8  # The bits of a decision type.
_SETTINGS = "\nparameters:\n"
_SETTING = re.compile(r"^\[(\w+): .*\]$", re.MULTILINE)
_LEAF_VALUES = re.compile(r"^leaf_value=(.*)$", re.MULTILINE)
_OBJECTIVE = re.compile(r"^objective=.*\n", re.MULTILINE)


def _build(classifier: bool) -> Model:
    library = import_module("lightgbm")
    return library.LGBMClassifier() if classifier else library.LGBMRegressor()


def _ignores_seed(params: Mapping[str, Any], rows: int) -> bool:
    return bool(
        params.keys() <= _HARMLESS
        and params["boosting_type"] == "gbdt"
        and not callable(params["objective"])
        and str(params["objective"]).lower() not in RANDOM_RANKING
        and params["colsample_bytree"] == 1
        and (params["subsample"] == 1 or params["subsample_freq"] <= 0)
        and rows <= params["subsample_for_bin"]
    )


def _no_subsampling(params: Mapping[str, Any]) -> dict[str, Any]:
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


def _deterministic(params: Mapping[str, Any]) -> dict[str, Any]:
    return {} if params.get("deterministic") else {"deterministic": True}


def _with_offset(model: Model, method: str, X: Any, offset: Array) -> Array:
    with call_errors(model, method):
        margins, outputs = model.predict(X, raw_score=True), getattr(model, method)(X)
    return with_link(margins, outputs, offset)


def _columns(booster: Any) -> dict[str, Any]:
    """The names and kinds of a model's columns, which may have been given only to its ``fit``."""
    features, names = booster.dump_model(num_iteration=1)["feature_infos"], booster.feature_name()
    levels = [i for i, name in enumerate(names) if features.get(name, {}).get("values")]
    return {"feature_name": names, "categorical_feature": levels or "auto"}


def _fit_softly(lesson: TransferSet) -> Model:
    columns = _columns(lesson.start.booster_)
    if not hasattr(lesson.start, "feature_names_in_"):  # The names are LightGBM's own.
        del columns["feature_name"]
    return with_own_settings(fit_softly(lesson, **columns), lesson)


def _fields(booster: Any) -> Iterator[dict[str, list[str]]]:
    """Each tree of a model's text form, as its named lists."""
    for block in booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]:
        lines = (line.partition("=") for line in block.splitlines())
        yield {name: value.split() for name, _, value in lines}


def _leaf_count(model: Model) -> int:
    return sum(int(fields["num_leaves"][0]) for fields in _fields(model.booster_))


def _numeric_trees(booster: Any) -> list[Tree] | None:
    """The trees of a model's text form, unless any is linear or splits on categories or zeros."""
    if booster.pandas_categorical:
        return None
    found = []
    for fields in _fields(booster):
        kinds, features, left, right = ([*map(int, fields[name])] for name in _STRUCTURE)
        if fields["is_linear"] != ["0"] or any(kind & (_CATEGORIES | _ZEROS) for kind in kinds):
            return None
        cuts, values = (np.array(fields[name], float) for name in ("threshold", "leaf_value"))
        pairs = zip(kinds, cuts.tolist(), strict=True)  # Where it met no gap, a gap counts as zero.
        gaps_go_left = [bool(kind & _LEFT) if kind & _GAPS else cut >= 0 for kind, cut in pairs]
        found.append(Tree(features, cuts, gaps_go_left, left, right, values))
    return found


def _quicker(model: Model) -> Model:
    found = _numeric_trees(model.booster_)
    return Walker(model, found, model.booster_.num_model_per_iteration()) if found else model


class _Trees(Growing):
    """The booster's text form holds its leaves, and its settings under their main names."""

    parameters = PARAMETERS

    def __init__(self, model: Model) -> None:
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

    @property
    def columns(self) -> object:
        return self.booster.feature_name(), self.settings.get("categorical_feature")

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

    def splits(self) -> set[tuple[int, float]]:
        return {
            (int(column), 0.0 if int(kind) & _CATEGORIES else float(threshold))
            for tree in _fields(self.booster)
            for column, threshold, kind in zip(
                tree["split_feature"], tree["threshold"], tree["decision_type"], strict=True
            )
        }

    def discouraged(self) -> Array:
        own = self.settings  # As LightGBM has parsed them, since a user may give them as text.
        charged = (own.get(f"cegb_penalty_feature_{kind}", ()) for kind in ("coupled", "lazy"))
        off = np.less_equal(own.get("feature_contri", ()), 0)
        return np.concatenate([np.flatnonzero(columns) for columns in (off, *charged)])

    def cut(self, rounds: int) -> None:
        self.booster.model_from_string(self.booster.model_to_string(num_iteration=rounds))

    def grow(
        self, lesson: TransferSet, goal: Goal, rounds: int, rate: float, unused: Collection[int]
    ) -> None:
        """LightGBM itself avoids the unused columns, by the same ``feature_contri``."""
        library, before = import_module("lightgbm"), self._text()
        params = self.chosen(Role.GROWTH, Role.COLUMNS) | {
            "objective": lambda margins, _: goal.derivatives(margins),
            "num_class": self.booster.num_model_per_iteration(),
            "num_threads": self.settings["num_threads"],
            "learning_rate": rate,
            "min_sum_hessian_in_leaf": LEAST_LEAF_WEIGHT,
            "min_data_in_leaf": 1,
            "max_bin": BINS,
            "lambda_l2": 1,
            "seed": lesson.seed,
            "force_col_wise": True,
            "verbosity": -1,
        }
        rows = library.Dataset(lesson.X, np.zeros(len(lesson.targets)), **_columns(self.booster))
        rows.pandas_categorical = self.booster.pandas_categorical
        grown = library.train(params, rows, rounds, init_model=self.booster)
        self.booster.model_from_string(_with_objective_of(before, grown.model_to_string()))

    def _predict(self, X: Any, **what: bool) -> Any:
        return self.booster.predict(X, num_threads=self.settings["num_threads"], **what)

    def _text(self) -> str:
        return str(self.booster.model_to_string())


def _with_objective_of(member: str, grown: str) -> str:
    """Under a loss of ours a model forgets its objective, so that is put back in its text form.

    The other settings listed there remain those under which the new trees were grown.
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
    extra="lightgbm",
    threads=("n_jobs", "num_threads", "num_thread", "nthread", "nthreads"),
    devices=("device", "device_type"),
    defaults={
        ("verbose", "verbosity"): -1,
        # Unset, the histogram layout is chosen by a timing test, so it can differ between runs.
        ("force_col_wise", "force_row_wise"): True,
    },
    for_rare_classes={"reg_lambda": 1.0},
    ignores_seed=_ignores_seed,
    remedies={"no subsampling": _no_subsampling, "deterministic mode": _deterministic},
    fast_predictor=_quicker,
    parameters=PARAMETERS,
    objective=objective_of,
    with_offset=_with_offset,
    leaves=_leaf_count,
    student_fitters=[trees.teaching(_Trees, quick=True), replace(GENERAL, fit_student=_fit_softly)],
)
