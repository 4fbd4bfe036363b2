"""A ranker's queries stay whole wherever rows are reordered, sampled or split."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRanker
from catboost.utils import eval_metric
from lightgbm import LGBMRanker
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GridSearchCV, GroupShuffleSplit, PredefinedSplit, ShuffleSplit
from sklearn.pipeline import make_pipeline
from xgboost import XGBRanker

import seedwise as sw
from seedwise.measure.scores import Scorer
from seedwise.training.holdouts import training_samples
from seedwise.training.members import RowSample

pytestmark = pytest.mark.usefixtures("small_students")

QUERY = np.repeat(np.arange(60), 10)


def searches(seed):
    """Within a query relevance rises with the first column, and across queries it falls with it."""
    rng = np.random.default_rng(seed)
    level, own = rng.normal(size=60)[QUERY], rng.normal(size=600)
    X = np.column_stack([own - 4 * level, rng.normal(size=(600, 2))])
    return X, np.clip(np.round(4 + 0.8 * own + 1.5 * level), 0, 8).astype(int)


(X, Y), (NEW, NEW_Y) = searches(0), searches(1)
PAIRS = np.array(
    [(i, j) for i in range(600) for j in np.flatnonzero(QUERY[i] == QUERY) if Y[i] > Y[j]]
)
LIGHTGBM = LGBMRanker(n_estimators=20, num_leaves=8, verbose=-1)
XGBOOST = XGBRanker(n_estimators=20, max_depth=3)
CATBOOST = {"iterations": 30, "depth": 3, "verbose": False, "allow_writing_files": False}
RANKERS = {
    "sizes": (LIGHTGBM, {"group": [10] * 60}),
    "pipeline": (make_pipeline(LIGHTGBM), {"lgbmranker__group": [10] * 60}),
    "qid": (XGBOOST, {"qid": QUERY * 7, "sample_weight": np.linspace(1, 2, 60)}),
    "group_id": (CatBoostRanker(**CATBOOST), {"group_id": [f"q{q}" for q in QUERY]}),
    "pairs": (
        CatBoostRanker(loss_function="PairLogit", **CATBOOST),
        {"group_id": QUERY, "pairs": PAIRS, "pairs_weight": np.ones(len(PAIRS))},
    ),
}


def ndcg(model, rows=NEW):
    return ndcg_score(NEW_Y.reshape(60, 10), model.predict(rows).reshape(60, 10), k=3)


@pytest.mark.parametrize("case", RANKERS)
def test_a_stable_ranker_and_resampled_members_rank_as_well_as_a_plain_fit(case):
    model, params = RANKERS[case]
    plain = ndcg(clone(model).fit(X, Y, **params))
    stable = sw.StableRegressor(model, 3, "distill", vary="subsample").fit(X, Y, **params)
    resampled = sw.train(model, X, Y, NEW, 2, "bootstrap", fit_params=params).models
    assert plain > 0.8
    assert min(map(ndcg, [stable, *resampled])) > plain - 0.08


def test_xgboost_may_find_its_queries_in_a_column():
    frame, new = (pd.DataFrame(rows, columns=list("abc")).assign(qid=QUERY) for rows in (X, NEW))
    stable = sw.StableRegressor(XGBOOST, 3, "distill").fit(frame, Y, holdout=(new, NEW_Y))
    assert ndcg(stable, new) > ndcg(clone(XGBOOST).fit(frame, Y), new) - 0.03
    np.testing.assert_array_equal(stable.pool_.groups, QUERY)


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("draw", [RowSample(0), RowSample(1, 0.9), RowSample(2, replace=True)])
def test_pairs_and_their_weights_still_name_the_same_rows(draw, with_ids):
    model, params = RANKERS["pairs"]
    params = {"pairs": PAIRS, "pairs_weight": np.arange(len(PAIRS))}
    params |= {"group_id": QUERY} if with_ids else {}
    whole = training_samples(model, np.arange(600)[:, None], Y, params)
    part = whole.take(draw.rows(whole.size))
    rows, pairs = part.X[:, 0], part.fit_params["pairs"]
    np.testing.assert_array_equal(rows[pairs], PAIRS[part.fit_params["pairs_weight"]])
    assert len(pairs) == np.bincount(rows, minlength=600)[PAIRS[:, 0]].sum()
    assert np.ptp(part.queries.of_row[pairs], axis=1).max() == 0


def test_the_same_queries_in_any_order_give_the_same_model():
    rows = np.arange(600).reshape(60, 10)[::-1].ravel()
    first, second = (
        sw.StableRegressor(XGBOOST, 2).fit(X[order], Y[order], qid=QUERY).predict(NEW)
        for order in (slice(None), rows)
    )
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    "splitter", [ShuffleSplit(1, test_size=0.25), GroupShuffleSplit(1, test_size=0.25)]
)
def test_a_splitter_holds_out_whole_queries_and_they_are_scored_by_ndcg(splitter):
    pool = sw.train(LIGHTGBM, X, Y, splitter, 2, fit_params={"group": [10] * 60})
    assert np.unique(QUERY[pool.ids], return_counts=True)[1].tolist() == [10] * 15
    gains = 2.0 ** pool.y.reshape(15, 10) - 1
    expected = [ndcg_score(gains, scores.reshape(15, 10)) for scores in pool.predictions]
    np.testing.assert_allclose(Scorer(pool).overall.values, expected)


def test_a_regression_within_queries_is_scored_by_catboosts_own_loss():
    model, params = CatBoostRanker(loss_function="QueryRMSE", **CATBOOST), {"group_id": QUERY}
    pool = sw.train(model, X, Y - 4.5, (NEW, NEW_Y - 4.5), 2, fit_params=params, groups=QUERY)
    roots = [eval_metric(pool.y, p, "QueryRMSE", group_id=QUERY)[0] for p in pool.predictions]
    np.testing.assert_allclose(Scorer(pool).overall.values, np.square(roots), rtol=1e-5)
    assert sw.compare(pool, metric="ndcg").table["score"].min() > 0.9


def test_a_ranker_is_never_scored_by_its_squared_error():
    params = {"fit_params": {"group": [10] * 60}}
    pool = sw.train(LIGHTGBM, X, Y, (NEW, NEW_Y), 2, **params)
    assert (pool.y, pool.findings[0].code) == (None, "not_scored")
    stable = sw.StableRegressor(XGBOOST, 2).fit(X, Y, qid=QUERY, holdout=(NEW, NEW_Y), groups=QUERY)
    assert sw.compare(stable.pool_).metric == "ndcg_exponential"
    with pytest.raises(sw.InputError, match="queries are not known"):
        sw.audit(LIGHTGBM, X, Y, (NEW, NEW_Y), **params)
    audit = sw.audit(LIGHTGBM, X, Y, (NEW, NEW_Y), n=2, repeats=3, groups=(None, QUERY), **params)
    assert audit.metric == "ndcg_exponential"
    assert audit.table["score"].min() > 0.8


def test_group_sizes_that_miss_rows_are_refused():
    with pytest.raises(sw.InputError, match="cover 590 rows, but there are 600"):
        sw.train(LIGHTGBM, X, Y, NEW, fit_params={"group": [10] * 59})


def test_splits_that_name_rows_by_position_are_not_scrambled():
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=PredefinedSplit(QUERY % 2))
    with pytest.raises(sw.InputError, match="names them by their position"):
        sw.train(search, X, Y > 4, NEW, 2, "shuffle")


def test_a_list_with_one_entry_a_column_does_not_follow_the_rows_of_a_square_table():
    params = {"feature_name": list("abcd")}
    data = training_samples(LIGHTGBM, np.eye(4), np.arange(4), params)
    assert data.take(np.array([3, 1])).fit_params == params
