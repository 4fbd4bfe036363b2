"""The evaluator, against each library's own leaves and predictions."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from xgboost import XGBClassifier, XGBRegressor

from seedwise.learners.boosting.trees import evaluator
from seedwise.learners.common import joint
from seedwise.learners.common.joint import JointPredictor
from seedwise.learners.common.outputs import predict_outputs
from seedwise.learners.registry import family_of

RNG = np.random.default_rng(0)
FULL = RNG.standard_normal((3001, 4)).round(2)
SIGNAL = FULL[:, 0] * FULL[:, 1] + FULL[:, 2]
WITH_MISSING = np.where(RNG.random(FULL.shape) < 0.1, np.nan, FULL)
X = np.column_stack([WITH_MISSING[:, :2], FULL[:, 2:]])  # The last two are complete in training.
QUIET = {"verbose": -1, "n_jobs": 1}


def own_leaves(model, rows):
    leaves = model.apply(rows) if hasattr(model, "apply") else model.predict(rows, pred_leaf=True)
    return leaves.reshape(len(rows), -1)


def check_against_library(model, rows, monkeypatch):
    found = evaluator.find_leaves(family_of(model).read_trees, model, rows)
    np.testing.assert_array_equal(np.transpose(found), own_leaves(model, rows))
    classes = tuple(getattr(model, "classes_", ()))
    wanted = predict_outputs(model, rows, classes)
    monkeypatch.setattr(joint, "predict_outputs", None)  # It may not fall back to the library.
    for outputs in JointPredictor([model, model], classes).predict(rows):
        np.testing.assert_allclose(outputs, wanted, atol=2e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (LGBMClassifier(n_estimators=10, **QUIET), SIGNAL > 0),
        (LGBMClassifier(n_estimators=5, **QUIET), np.digitize(SIGNAL, [-1, 1])),
        (LGBMRegressor(n_estimators=3, num_leaves=400, min_child_samples=1, **QUIET), SIGNAL),
        (LGBMRegressor(n_estimators=5, objective="poisson", **QUIET), np.abs(SIGNAL)),
        (LGBMRegressor(n_estimators=5, **QUIET), np.ones(3001)),
        (XGBClassifier(n_estimators=5), np.digitize(SIGNAL, [-1, 1])),
        (XGBRegressor(n_estimators=4, max_depth=10), SIGNAL),
        (XGBRegressor(n_estimators=6, tree_method="exact", gamma=20), SIGNAL),  # It prunes nodes.
    ],
)
def test_rows_reach_the_librarys_own_leaves(model, y, dtype, monkeypatch):
    cuts = family_of(model.fit(X, y)).read_trees(model).nodes.thresholds.clip(-9, 9)
    cuts = np.where(abs(cuts) < 1e-30, 0, cuts).astype(dtype)
    on_cuts = np.resize(
        [cuts, np.nextafter(cuts, dtype(9), where=cuts != 0, out=cuts * 0)], (999, 4)
    )
    check_against_library(model, np.vstack([WITH_MISSING.astype(dtype), on_cuts]), monkeypatch)


def with_categories():
    codes = RNG.integers(70, size=len(X))
    table = pd.DataFrame(X).add_prefix("x")
    table["many"] = pd.Categorical.from_codes(codes - 1, [f"level {c}" for c in range(69)])
    table["few"] = pd.Categorical(codes % 3 * 5)
    return table, SIGNAL + 2 * np.sin(codes) + codes % 3


CATEGORICAL = [
    LGBMRegressor(n_estimators=8, min_data_per_group=5, **QUIET),
    XGBRegressor(n_estimators=8, enable_categorical=True),
]


@pytest.mark.parametrize("model", CATEGORICAL)
def test_categories_with_missing_and_unseen_levels(model, monkeypatch):
    table, y = with_categories()
    seen = table.many != "level 7"
    monkeypatch.setattr(evaluator, "_MAX_TABLE_WORDS", 5000)  # The rows then go in several blocks.
    monkeypatch.setattr(evaluator, "_WORDS_AT_ONCE", 1500)
    check_against_library(clone(model).fit(table[seen], y[seen]), table, monkeypatch)


@pytest.mark.parametrize("model", CATEGORICAL)
def test_levels_in_another_order_are_left_to_the_library(model):
    table, y = with_categories()
    model = clone(model).fit(table, y)
    levels = [*table.many.cat.categories]
    levels[-2:] = levels[:-3:-1]
    table["many"] = table.many.cat.reorder_categories(levels)
    np.testing.assert_allclose(
        JointPredictor([model], ()).predict(table)[0][:, 0], model.predict(table), 1e-5
    )


@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(zero_as_missing=True, **QUIET),
        LGBMClassifier(linear_tree=True, **QUIET),
        LGBMClassifier(sigmoid=2, **QUIET),
        LGBMClassifier(boosting_type="rf", subsample=0.5, subsample_freq=1, **QUIET),
        XGBClassifier(booster="dart", rate_drop=0.5),
        XGBClassifier(num_parallel_tree=2, subsample=0.5),
        XGBClassifier(missing=0.0),
    ],
)
def test_other_models_predict_as_their_library_does(model):
    rows = FULL if getattr(model, "missing", None) == 0 else WITH_MISSING
    model.set_params(n_estimators=5).fit(rows, 1 * (SIGNAL > 0))
    outputs = JointPredictor([model], (0, 1)).predict(rows)[0]
    np.testing.assert_allclose(outputs, model.predict_proba(rows), atol=1e-6)
