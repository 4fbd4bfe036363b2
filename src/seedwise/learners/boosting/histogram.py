"""scikit-learn's histogram gradient boosting."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from seedwise.core.types import Array, Model
from seedwise.learners.base.family import Family
from seedwise.learners.base.parameters.scikit_learn import HISTOGRAM_BOOSTING
from seedwise.learners.base.soft_targets import fit_softly
from seedwise.learners.base.students import TransferSet
from seedwise.learners.boosting import trees
from seedwise.learners.boosting.trees.booster import Booster

_ROWS_FOR_EARLY_STOPPING = 10_000
_ROWS_FOR_BINNING = 200_000


def _build(classifier: bool) -> Model:
    return HistGradientBoostingClassifier() if classifier else HistGradientBoostingRegressor()


def _no_subsampling(params: Mapping[str, Any]) -> dict[str, Any]:
    """Early stopping sets a random part of the rows aside, by default in a large table."""
    plain = {"max_features": 1.0, "early_stopping": False}
    return {name: value for name, value in plain.items() if params[name] != value}


def _ignores_seed(params: Mapping[str, Any], rows: int) -> bool:
    stops = params["early_stopping"]
    splits = rows > _ROWS_FOR_EARLY_STOPPING if stops == "auto" else stops
    return not splits and params["max_features"] == 1 and rows <= _ROWS_FOR_BINNING


class _Trees(Booster):
    """scikit-learn has no public way to these trees, so this reads its private ones."""

    parameters = HISTOGRAM_BOOSTING

    @property
    def rounds(self) -> int:
        return int(self.model.n_iter_)

    @property
    def monotone(self) -> bool:
        return self.model.monotonic_cst is not None

    def margins(self, X: Any) -> Array:
        return np.asarray(self.model._raw_predict(X))

    def leaves(self, X: Any) -> Sequence[Array]:
        X = self.model._preprocess_X(X, reset=False)
        categories = self.model._bin_mapper.make_known_categories_bitsets()
        found = []
        for tree in copy.deepcopy(self._trees):  # A tree whose leaves hold their own numbers.
            tree.nodes["value"] = np.arange(len(tree.nodes))
            reached = tree.predict(X, *categories, n_threads=1)
            found.append(reached.astype(np.min_scalar_type(len(tree.nodes))))
        return found

    def values(self) -> list[Array]:
        return [tree.nodes["value"] * tree.nodes["is_leaf"] for tree in self._trees]

    def write(self, values: Sequence[Array]) -> None:
        for tree, new in zip(self._trees, values, strict=True):
            tree.nodes["value"] = np.where(tree.nodes["is_leaf"], new, tree.nodes["value"])

    def regrow(self, lesson: TransferSet, rounds: int, rate: float) -> None:
        own = self.model.get_params()
        changes: dict[str, Any] = {
            "max_iter": rounds,
            "learning_rate": rate,
            "early_stopping": False,
        }
        changes |= {"max_features": 1.0, "l2_regularization": 1.0, "random_state": lesson.seed}
        if own["max_leaf_nodes"] is None:
            changes["max_leaf_nodes"] = max(2, *(t.get_n_leaf_nodes() for t in self._trees))
        if own["loss"] in ("absolute_error", "quantile"):
            changes["loss"] = "squared_error"
        self.model = fit_softly(lesson, changes).set_params(**own)

    @property
    def _trees(self) -> list[Any]:
        return _trees_of(self.model)


def _trees_of(model: Model) -> list[Any]:
    return [tree for stage in model._predictors for tree in stage]


FAMILY = Family(
    name="boosting",
    modules=("sklearn.ensemble._hist_gradient_boosting",),
    build=_build,
    for_rare_classes={"l2_regularization": 1.0},
    ignores_seed=_ignores_seed,
    remedies={"no subsampling": _no_subsampling},
    parameters=HISTOGRAM_BOOSTING,
    leaves=lambda model: sum(tree.get_n_leaf_nodes() for tree in _trees_of(model)),
    student_fitters=[trees.teaching(_Trees)],
)
