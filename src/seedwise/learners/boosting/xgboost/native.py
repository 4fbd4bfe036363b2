"""XGBoost's ``Booster``, and the JSON or UBJSON file that it saves."""

import copy
import re
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.types import Array, Model
from seedwise.learners.base.links import LINKS
from seedwise.learners.base.native import NativeBooster
from seedwise.learners.base.trees import Nodes
from seedwise.learners.boosting.xgboost.document import (
    model_in,
    read_trees,
    to_json,
    trees_in,
    up_to_best_round,
    used_rounds,
)
from seedwise.learners.boosting.xgboost.trees import parsed_settings

_BINARY = ("binary:logistic", "binary:logitraw", "reg:logistic")
_OBJECTIVE_SETTINGS = ("tweedie_variance_power", "huber_slope", "quantile_alpha")
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})")


class NativeXGBoost(NativeBooster):
    suffixes = (".json", ".ubj")

    def __init__(self, booster: Any) -> None:
        # An estimator's file stops at its best round, whereas a Booster predicts with every tree.
        if booster.attr("scikit_learn") and booster.attr("best_iteration"):
            booster = up_to_best_round(booster)
        self.booster, saved = booster, to_json(booster)
        self.width, self.names = booster.num_features(), booster.feature_names
        self.rounds, self._objective = booster.num_boosted_rounds(), saved["learner"]["objective"]
        name = self._objective["name"]
        classes = saved["learner"]["learner_model_param"]["num_class"]
        self.n_classes = int(classes) or 2 * (name in _BINARY)
        self.settings = {}
        if not self.n_classes and name != "reg:squarederror":
            given = {
                n: v for p in self._objective.values() if type(p) is dict for n, v in p.items()
            }
            numbers = {n: float(given[n].strip("[]")) for n in _OBJECTIVE_SETTINGS if n in given}
            self.settings = {"objective": name, **numbers}
        places = [place for place, kind in enumerate(booster.feature_types or ()) if kind == "c"]
        stored = model_in(saved).get("cats", {}).get("enc", ())
        self.categorical = {place: _levels(stored[place]) for place in places if stored}
        self.lacks_levels = bool(places and not stored)

    @staticmethod
    def is_object(model: object) -> bool:
        return isinstance(model, import_module("xgboost").Booster)

    @staticmethod
    def load(path: Path) -> Any:
        """Given bytes, XGBoost finds the format from them and not from the file's name."""
        return import_module("xgboost").Booster(model_file=bytearray(path.read_bytes()))

    @classmethod
    def inside(cls, learner: Model) -> Self:
        return cls(used_rounds(learner))

    def save(self, path: Path) -> None:
        path.write_bytes(self.booster.save_raw(path.suffix.lower().removeprefix(".")))

    def outputs(self, X: Any, offset: Array | None) -> Array:
        rows = import_module("xgboost").DMatrix(X, base_margin=offset, enable_categorical=True)
        if self.booster.feature_types:
            rows.feature_types = self.booster.feature_types
        found = self.booster.predict(
            rows, output_margin=self.n_classes > 0, validate_features=False
        )
        link = "softmax" if self.n_classes > 2 else "sigmoid" if self.n_classes else "identity"
        return LINKS[link](found.reshape(len(found), -1))

    def largest_thresholds(self) -> dict[int, float]:
        names = ("split_indices", "split_conditions", "left_children")
        nodes = (
            node
            for tree in trees_in(to_json(self.booster))
            for node in zip(*map(tree.get, names), strict=True)
        )
        return dict(sorted((column, value) for column, value, child in nodes if child >= 0))

    def put_into(self, learner: Model) -> Model | None:
        """A file holds no settings, so its trees themselves are checked against the limits."""
        old, wanted = learner.get_booster(), parsed_settings(learner)
        if self._objective != to_json(old[:1])["learner"]["objective"]:
            return None
        booster = self.booster.copy()
        booster.set_attr(**dict.fromkeys(booster.attributes()))
        booster.feature_names, booster.feature_types = old.feature_names, old.feature_types
        booster.set_param("nthread", learner.n_jobs or 0)
        adopted = copy.deepcopy(learner, {id(old): booster})
        if (trees := read_trees(adopted)) is None or learner.interaction_constraints:
            return None
        directions = _directions(learner.monotone_constraints, old.feature_names, self.width)
        depth, leaves, monotone = _measure(trees.nodes, directions)
        small = depth <= (wanted["max_depth"] or depth) and leaves <= (
            wanted["max_leaves"] or leaves
        )
        return adopted if small and monotone else None


def _levels(stored: dict[str, Any]) -> list[Any]:
    if "offsets" not in stored:
        return list(stored["values"])
    if min(stored["values"], default=0) < 0:
        raise InputError(
            "The XGBoost model has levels with other characters than ASCII, which XGBoost stores "
            "cut short.",
            "Train it with other names for those levels, or compare files of predictions.",
        )
    names = (bytes(stored["values"][a:b]).decode() for a, b in pairwise(stored["offsets"]))
    return [_ESCAPE.sub(lambda code: chr(int(code[1][1:], 16)), name) for name in names]


def _directions(given: Any, names: list[str] | None, width: int) -> Array:
    """Monotone constraints as 1, 0 or -1 for each column, from any form that XGBoost takes."""
    if isinstance(given, dict):
        return np.array([given.get(name, 0) for name in names or ()])
    signs = re.findall(r"-?\d", given) if isinstance(given, str) else given or ()
    return np.pad(np.array(signs, int), (0, width))


def _measure(nodes: Nodes, directions: Array) -> tuple[int, int, bool]:
    """The greatest depth and number of leaves, and whether every split keeps its direction."""
    by_depth, _ = nodes.walk()
    low, high, leaves = nodes.values.copy(), nodes.values.copy(), np.ones(len(nodes.left), int)
    monotone = True
    for splits in reversed(by_depth):
        left, right, sign = (
            nodes.left[splits],
            nodes.right[splits],
            directions[nodes.features[splits]],
        )
        broken = ((sign > 0) & (high[left] > low[right])) | ((sign < 0) & (low[left] < high[right]))
        monotone &= not broken.any()
        low[splits], high[splits] = (
            np.minimum(low[left], low[right]),
            np.maximum(high[left], high[right]),
        )
        leaves[splits] = leaves[left] + leaves[right]
    return len(by_depth), int(leaves.max()), monotone
