"""LightGBM's trees, as a student and a merge read and edit them."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Self

import numpy as np

from seedwise.core.types import Array, Model
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.parameters.lightgbm import PARAMETERS
from seedwise.learners.base.students import TransferSet
from seedwise.learners.boosting.lightgbm import text
from seedwise.learners.boosting.trees.booster import (
    BINS,
    MIN_LEAF_WEIGHT,
    ExtendableBooster,
    split_by_tree,
)
from seedwise.learners.boosting.trees.evaluator import find_leaves
from seedwise.learners.boosting.trees.loss import MarginLoss


def columns_of(booster: Any) -> dict[str, Any]:
    """The names and types of a model's columns, which may have been given only to its ``fit``."""
    features, names = booster.dump_model(num_iteration=1)["feature_infos"], booster.feature_name()
    levels = [i for i, name in enumerate(names) if features.get(name, {}).get("values")]
    return {"feature_name": names, "categorical_feature": levels or "auto"}


def parsed_settings(booster: Any) -> dict[str, Any]:
    """The settings as LightGBM parsed them. The user may have given aliases, text or None."""
    saved = booster.model_to_string(num_iteration=1)
    return dict(import_module("lightgbm").Booster(model_str=saved).params)


class LightGBMTrees(ExtendableBooster):
    """LightGBM's trees, read from the model's text, which also lists its parsed settings."""

    parameters = PARAMETERS
    private_attributes = ("_best_iteration",)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.booster = self.model.booster_
        if not text.has_known_format(self.booster.model_to_string(num_iteration=1)):
            raise NotImplementedError
        self.settings = parsed_settings(self.booster)
        if self.settings["boosting"] == "rf" or self.settings["linear_tree"]:
            raise NotImplementedError
        if self.booster.best_iteration > 0:
            self.truncate(self.booster.best_iteration)
        self.model._best_iteration = self.booster.best_iteration = 0
        self.rounds = int(self.booster.current_iteration())
        self.monotone = any(self.settings.get("monotone_constraints", ()))
        self.columns = self.booster.feature_name(), self.settings.get("categorical_feature")

    def margins(self, X: Any) -> Array:
        return np.reshape(self._predict(X, raw_score=True), (X.shape[0], -1))

    def leaf_indices(self, X: Any) -> Sequence[Array]:
        found = find_leaves(text.read_trees, self.model, X)
        return found or split_by_tree(self._predict(X, pred_leaf=True).reshape(X.shape[0], -1))

    def leaf_values(self) -> list[Array]:
        saved = self.booster.model_to_string()
        ends = np.cumsum(text.numbers(saved, "num_leaves"))
        return np.split(text.numbers(saved, "leaf_value", float), ends[:-1])

    def set_leaf_values(self, values: Sequence[Array]) -> None:
        for tree, new in enumerate(values):
            for leaf, value in enumerate(new.tolist()):
                self.booster.set_leaf_output(tree, leaf, value)

    def merge(self, members: Sequence[Self], X: Any) -> None:
        saved = [one.booster.model_to_string() for one in members]
        per_round, own = self.booster.num_model_per_iteration(), self.booster.model_to_string(1)
        self.booster.model_from_string(text.mean_of(saved, per_round, own))

    def splits(self) -> set[tuple[int, float]]:
        return text.splits(self.booster.model_to_string())

    def penalised_columns(self) -> Array:
        own = self.settings  # These are parsed, whereas the user may have given them as text.
        charged = (own.get(f"cegb_penalty_feature_{kind}", ()) for kind in ("coupled", "lazy"))
        off = np.less_equal(own.get("feature_contri", ()), 0)
        return np.concatenate([np.flatnonzero(columns) for columns in (off, *charged)])

    def truncate(self, rounds: int) -> None:
        trees = rounds * self.booster.num_model_per_iteration()
        self.booster.model_from_string(text.first_trees(self.booster.model_to_string(), trees))

    def grow(self, transfer: TransferSet, loss: MarginLoss, rounds: int, rate: float) -> None:
        """LightGBM avoids the switched-off columns itself, because it gets ``feature_contri``."""
        library, before = import_module("lightgbm"), transfer.start.booster_.model_to_string(1)
        params = (
            {"max_bin": BINS}
            | self.active(Role.GROWTH, Role.COLUMNS, Role.BINS)
            | {
                "objective": lambda margins, _: loss.derivatives(margins),
                "num_class": self.booster.num_model_per_iteration(),
                "num_threads": self.settings["num_threads"],
                "learning_rate": rate,
                "min_sum_hessian_in_leaf": MIN_LEAF_WEIGHT,
                "min_data_in_leaf": 1,
                "lambda_l2": 1,
                "seed": transfer.seed,
                "force_col_wise": True,
                "verbosity": -1,
            }
        )
        labels = np.zeros(len(transfer.targets))  # The custom loss ignores them.
        rows = library.Dataset(transfer.X, labels, **columns_of(transfer.start.booster_))
        rows.pandas_categorical = self.booster.pandas_categorical
        start = self.booster if self.booster.num_trees() else None
        grown = library.train(params, rows, rounds, init_model=start, keep_training_booster=True)
        self.booster.model_from_string(text.with_objective_of(before, grown.model_to_string()))

    def _predict(self, X: Any, **options: bool) -> Any:
        return self.booster.predict(X, num_threads=self.settings["num_threads"], **options)
