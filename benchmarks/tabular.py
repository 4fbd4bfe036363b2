"""The real data sets of the distillation benchmark, split and prepared as ``seedwise fit`` does."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from seedwise.io.tables.files import read_table
from seedwise.learners import registry
from seedwise.tabular.dataset import ColumnRoles, make_dataset
from seedwise.tabular.features import make_preprocessor

RARE = "adult_3pct"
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
_RARE_ROWS = 12_000


def load(folder, name):
    """Training and test rows, with classes as 0, 1, 2. Duplicates stay on one side."""
    task = "regression" if name in REGRESSION else "classification"
    table = read_table(folder / f"{name.removesuffix('_3pct')}.csv.gz")
    if name == RARE:
        y, rng = table.labels("target"), np.random.default_rng(0)
        rare = y == min(set(y), key=list(y).count)
        parts = [(rare, 0.03), (~rare, 0.97)]
        rows = [rng.choice(np.flatnonzero(r), round(s * _RARE_ROWS), False) for r, s in parts]
        table = table.take(np.sort(np.concatenate(rows)))
    data = make_dataset(table, ColumnRoles("target", task, holdout=0.25))
    sides = data.train, data.holdout
    if task == "classification":
        classes = np.unique(data.train.y)
        sides = [replace(side, y=np.searchsorted(classes, side.y)) for side in sides]
    return *sides, partial(_model, make_preprocessor(data.train.X, data.columns)[0], task)


def _model(prepare, task, family):
    learner = registry.build(family, task == "classification").set_params(**SETTINGS[family])
    return make_pipeline(clone(prepare), learner)
