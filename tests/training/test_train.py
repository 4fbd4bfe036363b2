import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_wine, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Perceptron, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info
from xgboost import XGBClassifier

import seedwise as sw
from seedwise.core.samples import Samples, Split
from seedwise.training.members import plan_members
from seedwise.training.workers import Executor

X, Y = make_classification(300, 8, random_state=0)
FOREST = RandomForestClassifier(5)


class Careless(RegressorMixin, BaseEstimator):
    """Draws from the global generators, and notes how many threads it was allowed."""

    def fit(self, X, y):
        self.offset_ = np.random.rand() + random.random()
        self.threads_ = max(pool["num_threads"] for pool in threadpool_info())
        return self

    def predict(self, X):
        return X[:, 0] + self.offset_


@pytest.mark.parametrize(
    "model",
    [
        FOREST,
        MLPClassifier((300,), max_iter=3),
        XGBClassifier(n_estimators=5, subsample=0.8),
        LGBMClassifier(n_estimators=5),
        GaussianNB(),
        Careless(),
    ],
)
def test_the_pool_is_the_same_for_any_n_jobs(model):
    one, two = (sw.train(model, X, Y, X, n=5, n_jobs=jobs) for jobs in (1, 2))
    np.testing.assert_array_equal(one.predictions, two.predictions)
    assert sw.stability(one).variance > 0


def test_global_state_is_left_alone_and_threads_are_held_to_one():
    numpy_state, python_state = np.random.get_state()[1].copy(), random.getstate()
    pool = sw.train(lambda seed: (np.random.rand(), Careless())[1], X, Y, X, n=2)
    assert random.getstate() == python_state
    np.testing.assert_array_equal(np.random.get_state()[1], numpy_state)
    assert [model.threads_ for model in pool.models] == [1, 1]


def test_workers_share_the_budget_with_a_models_own_threads():
    members = plan_members(RandomForestClassifier(n_jobs=4), 2, 0)
    assert [Executor(Split(Samples(X, Y)), jobs).size(members) for jobs in (2, 8, 13)] == [1, 2, 3]


def test_one_process_uses_an_accelerator_unless_more_are_asked_for():
    members = plan_members(make_pipeline(StandardScaler(), XGBClassifier(device="cuda")), 4, 0)
    assert [Executor(Split(Samples(X, Y)), jobs, 1000).size(members) for jobs in (None, 3)] == [
        1,
        3,
    ]


def test_the_seed_fixes_the_pool_and_a_larger_pool_extends_it():
    small, large = (sw.train(FOREST, X, Y, X, n=n, seed=4).predictions for n in (2, 3))
    np.testing.assert_array_equal(small, large[:2])
    assert not np.array_equal(small, sw.train(FOREST, X, Y, X, n=2, seed=5).predictions)


@pytest.mark.parametrize(
    "model", [XGBClassifier(n_estimators=5), GaussianNB(), LogisticRegression(solver="liblinear")]
)
def test_auto_notices_a_learner_that_ignores_the_seed(model):
    pool = sw.train(model, X, Y, (X, Y), n=3)
    result = sw.stability(pool)
    assert pool.varied == "subsample"
    assert result.findings[0].code == "seed_ignored"
    assert result.verdict[0].startswith("With slightly different training rows")
    assert result.variance > 0


def test_each_member_gets_95_percent_of_the_rows_and_their_weights():
    pool = sw.train(GaussianNB(), X, Y, X, n=2, fit_params={"sample_weight": Y + 1.0})
    assert [model.class_count_ @ [1, 0.5] for model in pool.models] == [285, 285]


def test_classes_line_up_when_a_member_never_saw_one():
    y = np.array(["a", "c"])[Y]
    y[0], unseen = "b", np.where(np.arange(300) == 1, "d", y)
    pool = sw.train(GaussianNB(), X, y, (X, unseen), n=60)
    assert pool.classes == ("a", "b", "c", "d")
    blind = next(m for m, model in enumerate(pool.models) if len(model.classes_) == 2)
    np.testing.assert_array_equal(
        pool.predictions[blind][:, [0, 2]], pool.models[blind].predict_proba(X)
    )


@pytest.mark.parametrize(
    ("model", "y", "kind"),
    [
        (Perceptron(), Y, "labels"),
        (LinearRegression(), Y, "values"),
        (FOREST, (X[:, :3] > 0).astype(int), "multilabel"),
    ],
)
def test_the_kind_follows_the_model(model, y, kind):
    pool = sw.train(model, X, y, (X, y), n=2)
    assert pool.kind == kind
    assert sw.select(pool).model in pool.models


def test_data_frames_pass_through():
    frame = pd.DataFrame(X, index=np.arange(300) + 1000).add_prefix("x")
    from_pandas = sw.train(GaussianNB(), frame, pd.Series(Y, frame.index), frame, n=2)
    polars = pl.DataFrame(X, schema=list(frame))
    from_polars = sw.train(GaussianNB(), polars, pl.Series(Y), (polars, pl.Series(Y)), n=2)
    np.testing.assert_allclose(from_pandas.predictions, from_polars.predictions)
    assert from_pandas.ids[0] == 1000


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": 1}, "Ask for 2"),
        ({"vary": "seeds"}, "Did you mean 'seed'"),
        ({"y": Y[:10]}, "300 rows but 10 targets"),
        ({"model": "mlp"}, "cannot be fitted"),
        ({"holdout": X[:, :3]}, "a hold-out row .3,."),
        ({"holdout": X[:, :3].tolist()}, "member_0 failed with ValueError"),
    ],
)
def test_bad_input_names_its_cause(changes, message):
    with pytest.raises(sw.InputError, match=message):
        sw.train(**{"model": FOREST, "X": X, "y": Y, "holdout": X} | changes)


def test_members_that_agree_by_chance_are_not_taken_for_seedless():
    X, y = load_wine(return_X_y=True)
    for seed in range(10):
        pool = sw.train(DecisionTreeClassifier(), X[::2], y[::2], X[1::4], seed=seed)
        assert pool.varied == "seed"


def test_a_step_that_works_in_place_changes_nobodys_data():
    X = np.random.default_rng(0).normal(5, 3, (60, 3))
    before = X.copy()
    model = make_pipeline(StandardScaler(copy=False), LogisticRegression())
    sw.train(model, X, X[:, 0] > 5, X, n=2, vary="seed")
    np.testing.assert_array_equal(X, before)


def test_a_fraction_is_not_taken_for_a_holdout():
    with pytest.raises(sw.InputError, match=r"number 0\.2, not rows.*ShuffleSplit"):
        sw.train(Ridge(), X, Y, 0.2)
