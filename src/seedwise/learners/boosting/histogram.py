"""scikit-learn's histogram gradient boosting."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from seedwise.core.samples import Samples
from seedwise.core.types import Array, Model
from seedwise.learners.base.family import Family, Params
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.parameters.scikit_learn import HISTOGRAM_BOOSTING
from seedwise.learners.base.soft_targets import fit_soft_targets
from seedwise.learners.base.steadier import (
    Level,
    boosting_levels,
    boosting_rivals,
    fewer_leaves,
)
from seedwise.learners.base.students import TransferSet
from seedwise.learners.base.tables import EarlyStopping, NativeColumns
from seedwise.learners.base.trees import Nodes, Trees
from seedwise.learners.boosting.trees.booster import Booster
from seedwise.learners.boosting.trees.evaluator import find_leaves
from seedwise.learners.boosting.trees.student import booster_fitter

_ROWS_FOR_EARLY_STOPPING = 10_000
_CODES = 256
_ROWS_FOR_BINNING = 200_000


def _build(classifier: bool) -> Model:
    """By default a large table would lose a tenth of its rows to early stopping."""
    kind = HistGradientBoostingClassifier if classifier else HistGradientBoostingRegressor
    return kind(early_stopping=False)


def _best_round(model: Model, train: Samples, validation: Samples) -> dict[str, Any]:
    model.fit(
        train.X,
        train.y,
        sample_weight=train.sample_weight,
        X_val=validation.X,
        y_val=validation.y,
        sample_weight_val=validation.sample_weight,
    )
    return {"max_iter": max(1, int(model.validation_score_.argmax()))}  # Entry 0 has no trees.


def _ignores_seed(params: Params, rows: int) -> bool:
    stops = params["early_stopping"]
    splits = rows > _ROWS_FOR_EARLY_STOPPING if stops == "auto" else stops
    return not splits and params["max_features"] == 1 and rows <= _ROWS_FOR_BINNING


class HistogramTrees(Booster):
    """scikit-learn has no public interface to these trees, so this uses private attributes."""

    parameters = HISTOGRAM_BOOSTING
    private_attributes = (
        "_predictors",
        "_raw_predict",
        "_preprocess_X",
        "_bin_mapper.make_known_categories_bitsets",
    )

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.rounds = int(model.n_iter_)
        self.monotone = model.monotonic_cst is not None

    def margins(self, X: Any) -> Array:
        return np.asarray(self.model._raw_predict(X))

    def leaf_indices(self, X: Any) -> Sequence[Array]:
        if found := find_leaves(read_trees, self.model, X):
            return found
        X = self.model._preprocess_X(X, reset=False)
        categories = self.model._bin_mapper.make_known_categories_bitsets()
        found = []
        for tree in copy.deepcopy(_trees(self.model)):  # Each copy predicts its leaf's index.
            tree.nodes["value"] = np.arange(len(tree.nodes))
            reached = tree.predict(X, *categories, n_threads=1)
            found.append(reached.astype(np.min_scalar_type(len(tree.nodes))))
        return found

    def leaf_values(self) -> list[Array]:
        return [np.where(t.nodes["is_leaf"], t.nodes["value"], 0.0) for t in _trees(self.model)]

    def set_leaf_values(self, values: Sequence[Array]) -> None:
        for tree, new in zip(_trees(self.model), values, strict=True):
            tree.nodes["value"] = np.where(tree.nodes["is_leaf"], new, tree.nodes["value"])

    def regrow(self, transfer: TransferSet, rounds: int, rate: float) -> None:
        own = self.model.get_params()
        changes: dict[str, Any] = {
            "max_iter": rounds,
            "learning_rate": rate,
            "early_stopping": False,
            "max_features": 1.0,
            "l2_regularization": 1.0,
            "random_state": transfer.seed,
        }
        if own["max_leaf_nodes"] is None:
            changes["max_leaf_nodes"] = max(2, *(t.get_n_leaf_nodes() for t in _trees(self.model)))
        if own["loss"] in ("absolute_error", "quantile"):
            changes["loss"] = "squared_error"
        transfer = replace(transfer, X=_binned(transfer.X, self.model))
        self.model = fit_soft_targets(transfer, changes).set_params(**own)


def _binned(X: Any, model: Model) -> Any:
    """Round numbers to quantiles. scikit-learn bins weighted rows slowly, unless few values differ.

    It then puts its thresholds halfway between those values, so each row lands where it would have.
    """
    if not isinstance(X, pd.DataFrame | np.ndarray):
        return X
    frame, categorical = pd.DataFrame(X, copy=True), model.is_categorical_
    for place in range(frame.shape[1]):
        column = frame.iloc[:, place]
        if (categorical is None or not categorical[place]) and column.nunique() > model.max_bins:
            values, shares = (
                column.to_numpy(float, na_value=np.nan),
                np.arange(model.max_bins) + 0.5,
            )
            finite = np.isfinite(values)
            points = np.unique(
                np.quantile(values[finite], shares / model.max_bins, method="nearest")
            )
            nearest = points[np.searchsorted((points[1:] + points[:-1]) / 2, values)]
            frame.isetitem(place, np.where(np.isnan(values), np.nan, nearest))
    return frame if isinstance(X, pd.DataFrame) else frame.to_numpy()


def _trees(model: Model) -> list[Any]:
    return [tree for stage in model._predictors for tree in stage]


def read_trees(model: Model) -> Trees | None:
    """The model's trees, unless its categories are not a frame's levels 0, 1, 2 and so on."""
    try:
        trees, is_categorical, encoder = _trees(model), model.is_categorical_, model._preprocessor
    except AttributeError:
        return None
    places, known = np.arange(model.n_features_in_), list[Array]()
    if is_categorical is not None:  # Those columns are moved to the front.
        places = np.append(places[is_categorical], places[~is_categorical])
        known = [own[~pd.isna(own)] for own in encoder.named_transformers_["encoder"].categories_]
        numbered = all(
            np.isin(own, np.arange(_CODES)).all() for own in known if own.dtype != object
        )
        from_dtype = isinstance(model.categorical_features, str)
        if not (numbered and from_dtype) or any(own.dtype == object for own in known):
            return None
    nodes = Nodes.concat([_nodes_of(tree, places, known) for tree in trees])
    return Trees(nodes, np.float64, partial(_are_numbered, len(known)), model._raw_predict)


def _nodes_of(tree: Any, places: Array, known: Sequence[Array]) -> Nodes:
    nodes, categories = tree.nodes, np.full(len(tree.nodes), None)
    is_leaf, missing_goes_left = nodes["is_leaf"] > 0, nodes["missing_go_to_left"] > 0
    sets = np.unpackbits(tree.raw_left_cat_bitsets.view(np.uint8), axis=1, bitorder="little")
    for node in np.flatnonzero(nodes["is_categorical"]):
        codes = known[nodes["feature_idx"][node]].astype(int)
        goes_left = np.full(_CODES, missing_goes_left[node])  # An unseen level counts as missing.
        goes_left[codes] = sets[nodes["bitset_idx"][node], : len(codes)]
        categories[node] = int.from_bytes(np.packbits(goes_left, bitorder="little"), "little")
    return Nodes(
        roots=np.zeros(1, int),
        left=np.where(is_leaf, -1, nodes["left"].astype(int)),
        right=np.where(is_leaf, -1, nodes["right"].astype(int)),
        features=places[nodes["feature_idx"]],
        thresholds=nodes["num_threshold"],
        categories=categories,
        missing_goes_left=missing_goes_left,
        values=nodes["value"],
        leaf_ids=np.arange(len(nodes)),
    )


def _are_numbered(count: int, levels: list[list[Any]]) -> bool:
    return len(levels) == count and all(own == [*range(len(own))][:_CODES] for own in levels)


def _leaf_count(model: Model) -> int | None:
    if not hasattr(model, "_predictors"):
        return None
    return sum(tree.get_n_leaf_nodes() for tree in _trees(model))


def _levels(model: Model) -> list[Level]:
    own, leaves = model.get_params(), model.max_leaf_nodes
    has_minimum = HISTOGRAM_BOOSTING.active(own, Role.LEAF_SIZE)
    return boosting_levels(
        own,
        model.n_iter_,
        penalty="l2_regularization",
        columns="max_features",
        smaller_trees={"max_leaf_nodes": leaves and fewer_leaves(leaves)},
        smaller_leaves={} if has_minimum else {"min_samples_leaf": 3},
    )


FAMILY = Family(
    name="boosting",
    modules=("sklearn.ensemble._hist_gradient_boosting",),
    build=_build,
    for_rare_classes={"l2_regularization": 1.0},
    for_large_tables={"max_iter": 150, "learning_rate": 0.08},
    columns=NativeColumns(
        lambda params, categorical: {"categorical_features": "from_dtype"},
        max_levels=_CODES - 1,
        numbered=True,
    ),
    early_stopping=EarlyStopping(
        "max_iter",
        lambda params: {"early_stopping": False} if params["early_stopping"] is True else {},
        _best_round,
    ),
    ignores_seed=_ignores_seed,
    # Early stopping, which is the default for a large table, holds out a random sample of the rows.
    remedies={"no subsampling": lambda params: {"max_features": 1.0, "early_stopping": False}},
    parameters=HISTOGRAM_BOOSTING,
    leaves=_leaf_count,
    read_trees=read_trees,
    levels=_levels,
    rivals=lambda model: boosting_rivals(model.get_params(), "l2_regularization", "max_leaf_nodes"),
    student_fitters=[booster_fitter(HistogramTrees)],
)
