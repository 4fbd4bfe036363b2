"""CatBoost's base class, and the file that it saves."""

import copy
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.types import Array, Model
from seedwise.learners.base.links import apply_offset
from seedwise.learners.base.native import NativeBooster

_LOG_LINK = ("Poisson", "Tweedie")
_MUST_AGREE = ("loss_function", "grow_policy", "monotone_constraints", "ignored_features")


class NativeCatBoost(NativeBooster):
    suffixes = (".cbm",)

    def __init__(self, booster: Any) -> None:
        if booster.get_text_feature_indices() or booster.get_embedding_feature_indices():
            cause = "The CatBoost model has text or embedding columns."
            raise InputError(cause, "Give its predictions, or in Python its estimator.")
        self.booster, self._own = booster, booster.get_all_params()
        self.width, self.names = len(booster.feature_names_), booster.feature_names_
        if self.names == [str(place) for place in range(self.width)]:
            self.names = None
        self.rounds, loss = booster.tree_count_, self._own["loss_function"]
        self.labels = booster.classes_.tolist() or None
        self.n_classes = len(self.labels or ()) or 2 * (loss in ("Logloss", "CrossEntropy"))
        self.categorical = dict.fromkeys(booster.get_cat_feature_indices())
        self.settings = {} if self.n_classes or loss == "RMSE" else {"loss_function": loss}
        if signs := self._own.get("monotone_constraints"):
            by_place = [signs.get(str(place), 0) for place in range(self.width)]
            self.settings["monotone_constraints"] = by_place

    @staticmethod
    def is_object(model: object) -> bool:
        return type(model) is import_module("catboost").CatBoost

    @staticmethod
    def load(path: Path) -> Any:
        return import_module("catboost").CatBoost().load_model(str(path))

    @classmethod
    def inside(cls, learner: Model) -> Self:
        return cls(learner)

    def save(self, path: Path) -> None:
        self.booster.save_model(str(path))

    def outputs(self, X: Any, offset: Array | None) -> Array:
        def predict(kind: str) -> Array:
            found = import_module("catboost").CatBoost.predict(self.booster, X, kind)
            return np.reshape(found, (len(found), -1))

        kind = "Exponent" if self._own["loss_function"].startswith(_LOG_LINK) else "RawFormulaVal"
        outputs = predict("Probability" if self.n_classes else kind)
        if offset is not None:
            outputs = apply_offset(predict("RawFormulaVal"), outputs, offset)
        return outputs[:, 1:] if self.n_classes == 2 else outputs

    def largest_thresholds(self) -> dict[int, float]:
        return {place: max(own) for place, own in self.booster.get_borders().items() if own}

    def put_into(self, learner: Model) -> Model | None:
        own, wanted = self._own, learner.get_all_params()
        if own["depth"] > wanted["depth"] or any(own.get(n) != wanted.get(n) for n in _MUST_AGREE):
            return None
        booster, adopted = self.booster.copy(), copy.deepcopy(learner)
        booster.set_feature_names(learner.feature_names_)
        adopted._object = booster._object
        adopted._set_trained_model_attributes()
        return adopted
