"""Read the trees in the JSON document that CatBoost exports."""

import json
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.types import Array, Model
from seedwise.learners.base.trees import Nodes, Trees


def margins_of(model: Model, X: Any) -> Array:
    """Raw scores from the base class's ``predict``, as a ranker's has no ``prediction_type``."""
    predict = import_module("catboost").CatBoost.predict
    raw = predict(model, X, prediction_type="RawFormulaVal", thread_count=1)
    return np.reshape(raw, (X.shape[0], -1))


def read_trees(model: Model) -> Trees | None:
    """The model's trees, or None unless they are symmetric."""
    if model.get_cat_feature_indices():
        raise InputError(
            "CatBoost's statistics of categorical columns cannot be written as trees.",
            "Export its native file or an MLflow model.",
        )
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "model.json")
        model.save_model(str(path), format="json")
        saved = json.loads(path.read_bytes())
    if "oblivious_trees" not in saved:
        return None
    columns, scale = saved["features_info"]["float_features"], saved["scale_and_bias"][0]
    goes_left = np.array([column["nan_value_treatment"] != "AsTrue" for column in columns])
    parts = []
    for tree in saved["oblivious_trees"]:
        splits = tree["splits"] or []
        by_margin = scale * np.reshape(tree["leaf_values"], (2 ** len(splits), -1)).T
        parts += [_nodes(splits, values, goes_left) for values in by_margin]
    return Trees(Nodes.concat(parts), np.float32, lambda levels: False, partial(margins_of, model))


def _nodes(splits: Sequence[Any], values: Array, goes_left: Array) -> Nodes:
    """A full binary tree. Split k gives bit k of a leaf's number, so the last split is the root."""
    inner, padding = np.arange(len(values) - 1), (0, len(values))
    counts = 2 ** np.arange(len(splits))
    features = np.repeat([split["float_feature_index"] for split in splits[::-1]], counts)
    features = np.pad(features.astype(int), padding)
    borders = np.repeat([split["border"] for split in splits[::-1]], counts)
    return Nodes(
        roots=np.zeros(1, int),
        left=np.pad(2 * inner + 1, padding, constant_values=-1),
        right=np.pad(2 * inner + 2, padding, constant_values=-1),
        features=features,
        thresholds=np.pad(borders.astype(np.float32), padding),
        categories=np.full(len(features), None),
        missing_goes_left=goes_left[features],
        values=np.pad(values, (len(inner), 0)),
        leaf_ids=np.arange(len(features)) - len(inner),
    )
