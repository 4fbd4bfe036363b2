import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import GroupKFold, GroupShuffleSplit, TimeSeriesSplit
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import seedwise as sw

from tests.toys import Witness
from tests.versions import needs

X, Y = make_classification(200, 6, random_state=0)
NUMBERED = np.column_stack([np.arange(200), X])


@pytest.mark.parametrize("table", [np.asarray, sparse.coo_matrix, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("vary", "seeds", "orders", "count", "repeats"),
    [
        ("rerun", 1, 1, 200, False),
        ("seed", 3, 1, 200, False),
        ("rows", 1, 3, 200, False),
        ("data", 1, 3, 198, False),
        ("threads", 1, 1, 200, False),
        ("shuffle", 3, 3, 200, False),
        ("subsample", 3, 3, 190, False),
        ("bootstrap", 3, 3, 200, True),
    ],
)
def test_only_what_is_named_varies(table, vary, seeds, orders, count, repeats):
    rows, weights = table(NUMBERED), np.arange(200) + 0.5
    pool = sw.train(Witness(), rows, X[:, 0], rows, n=3, vary=vary, sample_weight=weights)
    assert len({m.random_state for m in pool.models}) == seeds
    assert len({tuple(m.rows_) for m in pool.models}) == orders
    assert [m.threads_ for m in pool.models] == ([1, 2, 3] if vary == "threads" else [1, 1, 1])
    for model in pool.models:
        assert (len(model.rows_), len({*model.rows_}) < count) == (count, repeats)
        assert (np.diff(model.rows_) >= 0).all() == (vary not in ("rows", "shuffle"))
        np.testing.assert_array_equal(model.y_, X[model.rows_, 0])
        np.testing.assert_array_equal(model.weights_, model.rows_ + 0.5)


@pytest.mark.parametrize("alone", [False, True], ids=["stacked", "own fit"])
def test_starting_weights_and_batches_have_separate_streams(alone):
    def spread(vary, **settings):
        model = make_pipeline(StandardScaler(), MLPClassifier((8,), max_iter=3, **settings))
        pool = sw.train(model, X, Y, X, 3, vary, sample_weight=np.ones(200) if alone else None)
        assert b"seedwise" not in pickle.dumps(pool.models)
        return sw.stability(pool).variance

    assert spread("batches", batch_size=200) < 1e-25 < 1e-9 < spread("batches", batch_size=10)
    assert spread("batches", learning_rate_init=1e-30, batch_size=10) < 1e-25
    assert spread("init", learning_rate_init=1e-30) > 1e-3


def test_members_that_differ_in_starting_weights_meet_the_same_batches():
    model = TransformedTargetRegressor(MLPRegressor(max_iter=2), transformer=StandardScaler())
    pool = sw.train(model, X, X[:, 0], X, 3, "init")
    assert len({m.regressor_._random_state.random() for m in pool.models}) == 1
    assert b"seedwise" not in pickle.dumps(pool.models)


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (Ridge(), np.asarray),
        (Ridge(tol=1e-12), sparse.csr_array),
        pytest.param(
            Ridge(), pl.DataFrame, marks=needs("scikit-learn", "1.8", "a bug with polars")
        ),
        (
            make_pipeline(make_column_transformer((StandardScaler(), [4, 0, 2])), Ridge()),
            np.asarray,
        ),
        (make_pipeline(StandardScaler(), make_pipeline(StandardScaler(), Ridge())), pd.DataFrame),
    ],
)
def test_column_order_does_nothing_to_a_model_that_is_blind_to_it(model, table):
    rows, weights = table(X), 1 + Y
    pool, plain = (
        sw.train(model, rows, Y, rows, 2, vary, sample_weight=weights)
        for vary in ("columns", "rerun")
    )
    np.testing.assert_allclose(pool.predictions, plain.predictions, atol=1e-8)


@pytest.mark.parametrize(
    ("model", "vary", "params", "message"),
    [
        (XGBClassifier(monotone_constraints=(1, 0, 0, 0, 0, 0)), "columns", {}, "monotone_cons"),
        (XGBClassifier(), "columns", {"eval_set": [(X, Y)]}, "eval_set may refer"),
        (LGBMClassifier(), "columns", {"categorical_feature": [1]}, "categorical_feature"),
        (SGDClassifier(), "columns", {"coef_init": np.arange(6.0)}, "coef_init"),
        (LogisticRegression(), "init", {}, "Only a network"),
    ],
)
def test_what_cannot_be_varied_is_refused(model, vary, params, message):
    with pytest.raises(sw.InputError, match=message):
        sw.train(model, X, Y, X, vary=vary, fit_params=params)


@pytest.mark.parametrize("splitter", [GroupKFold(4), GroupShuffleSplit(test_size=0.25)])
def test_a_splitter_keeps_groups_apart(splitter):
    groups = np.arange(200) % 20
    pool, again = (
        sw.train(Witness(), NUMBERED, Y, splitter, 2, "seed", groups=groups) for _ in "ab"
    )
    trained = pool.models[0].rows_
    assert sorted([*trained, *pool.ids]) == [*range(200)]
    assert {*groups[trained]}.isdisjoint(pool.groups)
    assert (pool.groups == groups[pool.ids]).all()
    assert (pool.y == Y[pool.ids]).all()
    assert (pool.ids == again.ids).all()
    with pytest.raises(sw.InputError, match="needs groups"):
        sw.train(Witness(), NUMBERED, Y, splitter)


def test_a_split_in_time_holds_out_the_latest_rows_under_their_index():
    frame = pd.DataFrame(NUMBERED, index=np.arange(200) + 1000)
    pool = sw.train(Witness(), frame, Y, TimeSeriesSplit(4), 2, "seed", sample_weight=Y + 1)
    assert (pool.ids.tolist(), len(pool.models[0].weights_)) == ([*range(1160, 1200)], 160)
