"""Ways in which a seed loop misleads, each with the real boosters."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection
from xgboost import XGBClassifier

import seedwise as sw
from seedwise.core.samples import Samples, Split
from seedwise.learners.boosting.xgboost import FAMILY as XGBOOST
from seedwise.training.members import plan_members
from seedwise.training.workers import Executor

pytestmark = pytest.mark.usefixtures("small_students")

X, Y = make_classification(400, 8, n_informative=6, flip_y=0.1, random_state=0)
FRAME = pd.DataFrame(X).add_prefix("x")
BOOSTERS = {
    "xgboost": lambda **more: XGBClassifier(n_estimators=8, **more),
    "lightgbm": lambda **more: LGBMClassifier(n_estimators=8, **more),
    "catboost": lambda **more: CatBoostClassifier(8, **more),
}
SAMPLING = {
    "xgboost": {"subsample": 0.7, "colsample_bytree": 0.7},
    "lightgbm": {"subsample": 0.7, "subsample_freq": 1, "colsample_bytree": 0.7},
    "catboost": {"subsample": 0.7},
}
THREADS = {"xgboost": "n_jobs", "lightgbm": "n_jobs", "catboost": "thread_count"}
each_booster = pytest.mark.parametrize("name", BOOSTERS)


def sampling(name, **more):
    return BOOSTERS[name](**SAMPLING[name], **more)


def all_differ(pool):
    return len(np.unique(pool.predictions, axis=0)) == len(pool)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_a_seed_that_changes_nothing_is_not_taken_for_stability(name):
    looped = sw.stability(sw.train(BOOSTERS[name](), X, Y, X, n=3, vary="seed"))
    assert (looped.variance, looped.findings[0].code) == (0, "identical_members")
    pool = sw.train(BOOSTERS[name](), X, Y, X, n=3)
    assert (pool.varied, all_differ(pool)) == ("subsample", True)


@each_booster
def test_seeds_are_found_in_a_pipeline_and_in_a_splitter(name):
    search = GridSearchCV(sampling(name), {"learning_rate": [0.3]}, cv=KFold(2, shuffle=True))
    model = make_pipeline(GaussianRandomProjection(6), search)
    pool, again = (sw.train(model, X, Y, X, n=2, vary="seed") for _ in range(2))
    np.testing.assert_array_equal(pool.predictions, again.predictions)
    seeds = set()
    for projection, searched in pool.models:
        params = searched.best_estimator_.get_params()
        seeds |= {projection.random_state, searched.cv.random_state}
        seeds.add(params.get("random_state", params.get("random_seed")))
    assert len(seeds - {None}) == 6


def test_catboost_is_seeded_though_it_hides_the_parameter():
    assert "random_seed" not in BOOSTERS["catboost"]().get_params()
    assert all_differ(sw.train(BOOSTERS["catboost"](), X, Y, X, n=3, vary="seed"))


@each_booster
def test_members_do_not_share_a_random_state(name):
    model = sampling(name, random_state=np.random.RandomState(0))
    if name == "lightgbm":  # The trap itself.
        twins = [clone(model).set_params(verbosity=0).fit(X, Y).predict_proba(X) for _ in range(2)]
        np.testing.assert_array_equal(*twins)
    assert all_differ(sw.train(model, X, Y, X, n=3, vary="seed"))


@each_booster
@pytest.mark.parametrize("rows", [X, FRAME], ids=["array", "frame"])
def test_a_column_order_is_replayed_when_predicting(name, rows):
    pool = sw.train(sampling(name), rows, Y, rows, n=3, vary="columns")
    assert all_differ(pool)
    for model, said in zip(pool.models, pool.predictions, strict=True):
        order = model[0].transformers[0][2]
        by_hand = type(model[-1])(**model[-1].get_params()).fit(X[:, order], Y)
        np.testing.assert_array_equal(said, by_hand.predict_proba(X[:, order]))
        np.testing.assert_array_equal(said, model.predict_proba(rows))


@each_booster
@pytest.mark.parametrize(("given", "threads"), [(None, 1), (-1, 1), (2, 2)])
def test_threads_do_not_follow_from_the_workers(name, given, threads):
    model = sampling(name, **{THREADS[name]: given})
    one, many = (sw.train(model, X, Y, X, n=2, n_jobs=jobs) for jobs in (1, 2 * threads))
    np.testing.assert_array_equal(one.predictions, many.predictions)
    assert {m.get_params()[THREADS[name]] for m in (*one.models, *many.models)} == {threads}


@each_booster
def test_workers_times_threads_stay_within_the_budget(name):
    members = plan_members(sampling(name, **{THREADS[name]: 4}), 2, 0)
    assert [Executor(Split(Samples(X, Y)), jobs).size(members) for jobs in (2, 8, 13)] == [1, 2, 3]


@each_booster
def test_a_member_that_missed_a_rare_class_gets_its_column(name):
    y = np.array(["a", "c"])[Y]
    y[0] = "b"
    model = BOOSTERS[name]()
    model = XGBOOST.with_labels(model) if name == "xgboost" else model
    pool = sw.train(model, X, y, X, n=6, vary="bootstrap")
    blind = [m for m, member in enumerate(pool.models) if len(member.classes_) == 2]
    assert 0 < len(blind) < 6
    for m in blind:
        assert not pool.predictions[m][:, 1].any()
        np.testing.assert_array_equal(pool.predictions[m][:, ::2], pool.models[m].predict_proba(X))


@each_booster
@pytest.mark.parametrize("strategy", ["auto", "ensemble"])
def test_the_same_rows_in_any_order_give_the_same_model(name, strategy):
    rows, y = np.vstack([X, X[:40]]), np.append(Y, 1 - Y[:40])
    weights = np.random.default_rng(0).integers(1, 4, len(y))

    def fitted(seed, **options):
        order = np.random.default_rng(seed).permutation(len(y))
        stable = sw.StableClassifier(sampling(name), 3, strategy, **options)
        return stable.fit(rows[order], y[order], sample_weight=weights[order]).predict_proba(X)

    np.testing.assert_array_equal(fitted(1), fitted(2))
    assert not np.array_equal(fitted(1, keep_order=True), fitted(2, keep_order=True))


def test_row_order_moves_xgboost_only_on_a_large_table():
    rows, y = make_classification(40_000, 6, random_state=0)
    small, large = (
        sw.train(XGBClassifier(n_estimators=3), rows[:n], y[:n], rows[:500], n=2, vary="rows")
        for n in (2000, 40_000)
    )
    assert sw.stability(small).variance < 1e-12 < 1e-7 < sw.stability(large).variance


def test_members_do_not_share_a_starting_point_that_fit_changes_in_place():
    start = np.full((1, 8), 0.1)
    pool = sw.train(SGDClassifier(max_iter=1), X, Y, X, 3, "seed", fit_params={"coef_init": start})
    assert (start == 0.1).all()
    for member in pool.models:
        alone = clone(member).fit(X, Y, coef_init=start.copy())
        np.testing.assert_array_equal(member.coef_, alone.coef_)
