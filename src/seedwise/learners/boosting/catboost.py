"""CatBoost's scikit-learn interface. Its ``get_params`` omits whatever is unset."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from seedwise.core.types import Array, Model
from seedwise.learners.base.family import Family
from seedwise.learners.base.fitted import call_errors
from seedwise.learners.base.objectives.catboost import objective_of
from seedwise.learners.base.parameters.catboost import PARAMETERS
from seedwise.learners.base.soft_targets import GENERAL, fit_softly
from seedwise.learners.base.students import TransferSet
from seedwise.learners.boosting import trees
from seedwise.learners.boosting.trees.booster import Booster, compact
from seedwise.learners.boosting.trees.margins import with_link

_ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")


def _build(classifier: bool) -> Model:
    library = import_module("catboost")
    return library.CatBoostClassifier() if classifier else library.CatBoostRegressor()


def _no_subsampling(params: Mapping[str, Any]) -> dict[str, Any]:
    """Unless told not to, it samples rows and adds noise to the score of each split."""
    plain = {"bootstrap_type": "No", "random_strength": 0}
    unset = ("subsample", "bagging_temperature", "mvs_reg", "rsm", "colsample_bylevel")
    changes = {name: value for name, value in plain.items() if params.get(name) != value}
    return changes | {name: None for name in unset if name in params}


def _ordered(params: Mapping[str, Any]) -> dict[str, Any]:
    return {} if params.get("boosting_type") == "Ordered" else {"boosting_type": "Ordered"}


def _fit_softly(lesson: TransferSet, **changes: Any) -> Model:
    """The kinds of the columns may have been named only to ``fit``."""
    start = lesson.start
    kinds = {
        "cat_features": start.get_cat_feature_indices(),
        "text_features": start.get_text_feature_indices(),
        "embedding_features": start.get_embedding_feature_indices(),
    }
    student = fit_softly(lesson, changes | {name: at for name, at in kinds.items() if at})
    student._init_params = start.get_params() | changes  # set_params refuses a fitted model.
    return student


def _with_offset(model: Model, method: str, X: Any, offset: Array) -> Array:
    with call_errors(model, method):
        margins, outputs = _margins(model, X), getattr(model, method)(X)
    return with_link(margins, outputs, offset)


def _margins(model: Model, X: Any) -> Array:
    """By the base class's method, since a ranker's takes no type of prediction."""
    predict = import_module("catboost").CatBoost.predict
    raw = predict(model, X, prediction_type="RawFormulaVal", thread_count=1)
    return np.reshape(raw, (X.shape[0], -1))


class _Trees(Booster):
    """One tree holds every margin in its leaves, and counts here as one tree for each.

    A student keeps its start's splits, and with them the statistics of its categories.
    """

    parameters = PARAMETERS

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.params = model.get_all_params()
        self.width = len(model.get_leaf_values()) // model.get_tree_leaf_counts().sum()

    @property
    def rounds(self) -> int:
        return int(self.model.tree_count_)

    @property
    def monotone(self) -> bool:
        return bool(self.params.get("monotone_constraints"))

    @property
    def columns(self) -> object:
        return self.model.get_cat_feature_indices()

    def margins(self, X: Any) -> Array:
        return _margins(self.model, X)

    def leaves(self, X: Any) -> Sequence[Array]:
        found = compact(self.model.calc_leaf_indexes(X, thread_count=1))
        return [tree for tree in found for _ in range(self.width)]

    def values(self) -> list[Array]:
        flat = self.model.get_leaf_values() * self.model.get_scale_and_bias()[0]
        ends = np.cumsum(self.model.get_tree_leaf_counts(), dtype=int)[:-1]
        return [
            column for tree in np.split(flat.reshape(-1, self.width), ends) for column in tree.T
        ]

    def write(self, values: Sequence[Array]) -> None:
        columns = [np.concatenate(values[c :: self.width]) for c in range(self.width)]
        flat = np.column_stack(columns).ravel() / self.model.get_scale_and_bias()[0]
        # Only a model read from a file can be changed, and only a new one uses the changed leaves.
        with TemporaryDirectory() as scratch:
            path = str(Path(scratch, "model.cbm"))
            self.model.save_model(path)
            changed = type(self.model)().load_model(path)
        changed.set_leaf_values(flat)
        self.model._object = copy.deepcopy(changed)._object

    def regrow(self, lesson: TransferSet, rounds: int, rate: float) -> None:
        can_refit = objective_of(self.model).predicts_target and lesson.offset is None
        if rounds > self.rounds and can_refit:
            own = self.model.get_params()
            name = next((name for name in _ROUNDS if name in own), _ROUNDS[0])
            self.model = _fit_softly(lesson, **{name: rounds})


FAMILY = Family(
    name="catboost",
    modules=("catboost.",),
    build=_build,
    extra="catboost",
    seed="random_seed",
    threads=("thread_count",),
    devices=("task_type",),
    defaults={
        ("verbose", "verbose_eval", "silent", "logging_level"): False,
        ("allow_writing_files", "train_dir"): False,
    },
    remedies={"no subsampling": _no_subsampling, "ordered boosting": _ordered},
    parameters=PARAMETERS,
    objective=objective_of,
    with_offset=_with_offset,
    leaves=lambda model: int(model.get_tree_leaf_counts().sum()),
    student_fitters=[trees.teaching(_Trees), replace(GENERAL, fit_student=_fit_softly)],
)
