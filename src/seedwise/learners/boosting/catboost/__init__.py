"""CatBoost's scikit-learn interface. Its ``get_params`` omits whatever is unset."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from seedwise.core.samples import Samples
from seedwise.core.types import Array, Model
from seedwise.learners.base.family import Family
from seedwise.learners.base.objectives.catboost import objective_of
from seedwise.learners.base.parameters.catboost import PARAMETERS
from seedwise.learners.base.soft_targets import GENERAL, fit_soft_targets
from seedwise.learners.base.steadier import Level
from seedwise.learners.base.students import TransferSet
from seedwise.learners.base.tables import EarlyStopping, NativeColumns
from seedwise.learners.boosting.catboost.document import margins_of, read_trees
from seedwise.learners.boosting.catboost.native import NativeCatBoost
from seedwise.learners.boosting.trees.booster import Booster, split_by_tree
from seedwise.learners.boosting.trees.merging import merge_boosters
from seedwise.learners.boosting.trees.student import booster_fitter

# By default CatBoost samples rows, and adds noise to the score of each split.
_NO_SUBSAMPLING = {
    "bootstrap_type": "No",
    "random_strength": 0,
    **dict.fromkeys(("subsample", "bagging_temperature", "mvs_reg", "rsm", "colsample_bylevel")),
}


def _build(classifier: bool) -> Model:
    library = import_module("catboost")
    return library.CatBoostClassifier() if classifier else library.CatBoostRegressor()


def _best_round(model: Model, train: Samples, validation: Samples) -> dict[str, Any]:
    """The learning rate is kept too, because CatBoost chooses it by the number of rounds."""
    library, categorical = import_module("catboost"), model.get_params().get("cat_features")
    rows, held_out = (
        library.Pool(
            one.X,
            one.y,
            categorical,
            weight=one.sample_weight,
            baseline=one.fit_params.get("offset"),
        )
        for one in (train, validation)
    )
    model.fit(rows, eval_set=held_out)
    rate = float(f"{model.learning_rate_:.2g}")
    return {"iterations": model.best_iteration_ + 1, "learning_rate": rate}


def _fit_soft_targets(transfer: TransferSet, **changes: Any) -> Model:
    """Refit with the start's column types, which may have been given only to its ``fit``."""
    start = transfer.start
    kinds = {
        "cat_features": start.get_cat_feature_indices(),
        "text_features": start.get_text_feature_indices(),
        "embedding_features": start.get_embedding_feature_indices(),
    }
    student = fit_soft_targets(transfer, changes | {name: at for name, at in kinds.items() if at})
    student._init_params = start.get_params() | changes  # set_params refuses a fitted model.
    return student


class CatBoostTrees(Booster):
    """CatBoost's trees. Each holds all the margins, and counts here as one tree per margin.

    A student keeps its start's splits, and with them the target statistics of its categories.
    """

    parameters = PARAMETERS
    private_attributes = ("_object", "_init_params", "_set_trained_model_attributes")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.rounds = int(model.tree_count_)
        self.monotone = bool(model.get_all_params().get("monotone_constraints"))
        self.columns = model.get_cat_feature_indices()
        self.width = len(model.get_leaf_values()) // model.get_tree_leaf_counts().sum()

    def margins(self, X: Any) -> Array:
        return margins_of(self.model, X)

    def leaf_indices(self, X: Any) -> Sequence[Array]:
        found = split_by_tree(self.model.calc_leaf_indexes(X, thread_count=1))
        return [tree for tree in found for _ in range(self.width)]

    def leaf_values(self) -> list[Array]:
        flat = self.model.get_leaf_values() * self.model.get_scale_and_bias()[0]
        ends = np.cumsum(self.model.get_tree_leaf_counts(), dtype=int)[:-1]
        return [
            column for tree in np.split(flat.reshape(-1, self.width), ends) for column in tree.T
        ]

    def set_leaf_values(self, values: Sequence[Array]) -> None:
        columns = [np.concatenate(values[c :: self.width]) for c in range(self.width)]
        flat = np.column_stack(columns).ravel() / self.model.get_scale_and_bias()[0]
        # Leaves can be set only on a model loaded from a file, and take effect only in a copy.
        with TemporaryDirectory() as scratch:
            path = str(Path(scratch, "model.cbm"))
            self.model.save_model(path)
            changed = type(self.model)().load_model(path)
        changed.set_leaf_values(flat)
        self.model._object = copy.deepcopy(changed)._object

    def merge(self, members: Sequence[Self], X: Any) -> None:
        """This is exact if the members had the same rows, and so the same target statistics."""
        models = [one.model for one in members]
        weights = [1 / len(models)] * len(models)
        merged = import_module("catboost").sum_models(models, weights, "LeaveMostDiversifiedTable")
        metadata = merged.get_metadata()
        for name, value in self.model.get_metadata().items():  # The loss and the class labels.
            metadata[name] = value
        self.model._object = merged._object
        self.model._set_trained_model_attributes()

    def regrow(self, transfer: TransferSet, rounds: int, rate: float) -> None:
        can_refit = objective_of(self.model).predicts_target and transfer.offset is None
        if rounds > self.rounds and can_refit:
            aliases = {PARAMETERS.main_names.get(name): name for name in self.model.get_params()}
            changes = {aliases.get("iterations", "iterations"): rounds}
            self.model = _fit_soft_targets(transfer, **changes)


def _levels(model: Model) -> list[Level]:
    """The learning rate is set too, because CatBoost stops choosing it once a penalty is given."""
    own, given = model.get_all_params(), model.get_params()
    rate, penalty = float(f"{own['learning_rate']:.2g}"), max(own["l2_leaf_reg"], 1)
    changes = ({"learning_rate": rate, "l2_leaf_reg": factor * penalty} for factor in (20, 4))
    named = (PARAMETERS.under_given_names(given, one) for one in changes)
    return [Level(one, one) for one in named]


FAMILY = Family(
    name="catboost",
    modules=("catboost.",),
    build=_build,
    columns=NativeColumns(
        lambda params, categorical: {"cat_features": tuple(categorical)} if categorical else {},
        missing_level="nan",
        sequence=list,
    ),
    native=NativeCatBoost,
    offset="baseline",
    early_stopping=EarlyStopping(
        "iterations",
        lambda params: PARAMETERS.unset(params, "od_wait", "od_type", "od_pval", "use_best_model"),
        _best_round,
    ),
    seed="random_seed",
    threads=("thread_count",),
    devices=("task_type",),
    defaults={
        ("verbose", "verbose_eval", "silent", "logging_level"): False,
        ("allow_writing_files", "train_dir"): False,
    },
    remedies={
        "no subsampling": lambda params: _NO_SUBSAMPLING,
        "ordered boosting": lambda params: {"boosting_type": "Ordered"},
    },
    parameters=PARAMETERS,
    objective=objective_of,
    raw_margins=margins_of,
    arithmetic=read_trees,
    leaves=lambda model: int(model.get_tree_leaf_counts().sum()),
    notes=lambda model: model.get_metadata(),
    levels=_levels,
    seed_is_enough=True,
    merge=partial(merge_boosters, CatBoostTrees),
    student_fitters=[
        booster_fitter(CatBoostTrees),
        replace(GENERAL, fit_student=_fit_soft_targets),
    ],
)
