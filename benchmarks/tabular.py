"""The nine real data sets, split as ``seedwise fit`` does, and encoded as numbers."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.pipeline import Pipeline

from seedwise.io.tables.files import read_table
from seedwise.learners import registry
from seedwise.tabular.dataset import ColumnRoles, make_dataset
from seedwise.tabular.encoding import Encoding

REGRESSION = ("concrete", "wine_quality")
SETS = (
    *("adult", "satimage", "thyroid_ann", "spambase", "wine_quality"),
    *("credit_g", "qsar_biodeg", "vehicle", "concrete"),
)
SETTINGS = {
    "mlp": {},
    "xgboost": {"subsample": 0.8},
    "lightgbm": {"subsample": 0.8, "subsample_freq": 1},
}


def load(folder, name):
    """Training and test rows, with classes as 0, 1, 2. Duplicates stay on one side."""
    task = "regression" if name in REGRESSION else "classification"
    table = read_table(folder / f"{name}.csv.gz")
    data = make_dataset(table, ColumnRoles("target", task, holdout=0.25))
    sides = data.train, data.holdout
    if task == "classification":
        classes = np.unique(data.train.y)
        sides = [replace(side, y=np.searchsorted(classes, side.y)) for side in sides]
    return *sides, partial(_model, Encoding.of(data.train.X, data.columns), task)


def _model(encoding, task, family):
    learner = registry.build(family, task == "classification").set_params(**SETTINGS[family])
    return Pipeline([*encoding.steps(None), ("model", learner)])
