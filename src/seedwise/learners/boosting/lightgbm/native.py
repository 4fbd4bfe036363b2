"""LightGBM's ``Booster``, and the text file that it saves."""

import copy
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.types import Array, Model
from seedwise.learners.base.links import apply_offset
from seedwise.learners.base.native import NativeBooster
from seedwise.learners.boosting.lightgbm import text
from seedwise.learners.boosting.lightgbm.trees import parsed_settings

_OBJECTIVE_SETTINGS = {
    "quantile": "alpha",
    "huber": "alpha",
    "fair": "fair_c",
    "tweedie": "tweedie_variance_power",
}
_ONLY_MISSING_GO_RIGHT = 1e300
_CONSTRAINTS = ("monotone_constraints", "interaction_constraints")
_MUST_AGREE = ("objective", *_OBJECTIVE_SETTINGS.values(), *_CONSTRAINTS, "zero_as_missing")


class NativeLightGBM(NativeBooster):
    suffixes = (".txt",)

    def __init__(self, booster: Any) -> None:
        self.booster, self._own = booster, parsed_settings(booster)
        self.width, self.names = booster.num_feature(), booster.feature_name()
        if self.names == [f"Column_{place}" for place in range(self.width)]:
            self.names = None
        self.rounds = max(booster.best_iteration, 0) or booster.current_iteration()
        objective, margins = self._own["objective"], booster.num_model_per_iteration()
        self.n_classes = margins if margins > 1 else 2 * (objective in ("binary", "cross_entropy"))
        kept = (*_CONSTRAINTS, _OBJECTIVE_SETTINGS.get(objective, ""))
        self.settings = {name: self._own[name] for name in kept if self._own.get(name)}
        if not self.n_classes and objective not in ("regression", "custom"):
            self.settings["objective"] = objective
        levels, places = booster.pandas_categorical or [], self._own.get("categorical_feature", [])
        if levels and len(levels) != len(places):
            raise InputError(
                f"The LightGBM model has the levels of {len(levels)} columns, but does not say "
                "which columns those are.",
                "Give its predictions, or train it with unordered pandas categories alone.",
            )
        self.categorical = dict(zip(sorted(places), levels, strict=False))
        if places and not levels:  # It takes their codes as numbers.
            self.settings["categorical_feature"] = places

    @staticmethod
    def is_object(model: object) -> bool:
        return isinstance(model, import_module("lightgbm").Booster)

    @staticmethod
    def load(path: Path) -> Any:
        """LightGBM crashes if the stated sizes of the trees are wrong, so it is not given them."""
        saved = path.read_text("utf-8-sig")
        if "\nend of parameters\n" not in saved:
            raise EOFError("it is cut short")
        if "\nobjective=" not in saved:
            cause = f"{path} was trained with a custom objective, which it does not hold."
            raise InputError(cause, "Give its predictions, or in Python its estimator.")
        return import_module("lightgbm").Booster(model_str=text.without_sizes(saved))

    @classmethod
    def inside(cls, learner: Model) -> Self:
        return cls(learner.booster_)

    def save(self, path: Path) -> None:
        path.write_bytes(self.booster.model_to_string().encode())

    def outputs(self, X: Any, offset: Array | None) -> Array:
        outputs = self.booster.predict(X)
        if offset is not None:
            outputs = apply_offset(self.booster.predict(X, raw_score=True), outputs, offset)
        return np.reshape(outputs, (len(outputs), -1))

    def largest_thresholds(self) -> dict[int, float]:
        splits = text.splits(self.booster.model_to_string())
        return dict(sorted(split for split in splits if split[1] < _ONLY_MISSING_GO_RIGHT))

    def put_into(self, learner: Model) -> Model | None:
        own, wanted = self._own, parsed_settings(learner.booster_)
        saved, library = self.booster.model_to_string(), import_module("lightgbm")
        deeper = wanted["max_depth"] > 0 and not 0 < own["max_depth"] <= wanted["max_depth"]
        larger = text.numbers(saved, "num_leaves").max(initial=0) > wanted["num_leaves"]
        if deeper or larger or any(own.get(name) != wanted.get(name) for name in _MUST_AGREE):
            return None
        booster = library.Booster(
            model_str=text.named_like(learner.booster_.model_to_string(1), saved)
        )
        booster.pandas_categorical = (
            booster.pandas_categorical or learner.booster_.pandas_categorical
        )
        booster.params = dict(learner.booster_.params)
        adopted = copy.deepcopy(learner, {id(learner.booster_): booster})
        adopted._best_iteration = 0
        return adopted
