import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.linear_model import RidgeCV, SGDRegressor
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    TimeSeriesSplit,
)
from sklearn.neural_network import MLPClassifier
from sklearn.utils import _safe_indexing

import seedwise as sw
from seedwise.io.runs import load_run

from tests.samples import customers, table_for
from tests.toys import Witness

pytestmark = pytest.mark.usefixtures("small_students")

RNG = np.random.default_rng(0)
X, Y = make_classification(200, 5, flip_y=0.1, random_state=0)
NUMBERED = np.column_stack([np.arange(200), X])
SHUFFLE = RNG.permutation(200)
TABLES = {
    "array": X.round(),
    "images": RNG.integers(2, size=(200, 2, 3)),
    "sparse": sparse.csr_array(np.where(X > 0.5, X.round(), 0)),
    "pandas": customers(200)[["plan", "active", "churn"]].astype({"churn": "category"}),
    "polars": pl.DataFrame({"a": RNG.choice(["1", "1.0", "01", "true"], 200), "b": Y}),
    "lists": X.round().tolist(),
    "documents": RNG.choice(["a b", "b a", "A b", ""], 200).tolist(),
    "records": [{"k": int(k)} for k in RNG.integers(5, size=200)],
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_any_order_is_sorted_into_one(table):
    rows = table.toarray() if sparse.issparse(table) else table
    rows = rows if isinstance(rows, list) else np.asarray(rows, object).tolist()
    content = np.array([f"{row} {label}" for row, label in zip(rows, Y, strict=True)])
    content = np.strings.replace(content, "-0.0", "0.0")
    first = sw.canonical_order(table, Y)
    second = SHUFFLE[sw.canonical_order(_safe_indexing(table, SHUFFLE), Y[SHUFFLE])]
    assert sorted(first) == [*range(200)]
    assert (content[first] == content[second]).all()


def test_the_container_makes_no_difference():
    orders = [
        sw.canonical_order(t(X)) for t in (np.array, np.ndarray.tolist, pd.DataFrame, pl.DataFrame)
    ]
    assert len(np.unique(orders, axis=0)) == 1


def test_unlabelled_rows_and_a_random_split_follow_no_order_either():
    def fitted(order):
        stable = sw.StableClassifier(MLPClassifier((4,), max_iter=5), 2, "distill")
        given = {"holdout": GroupShuffleSplit(), "groups": order % 20, "unlabelled": 2 * X[order]}
        return stable.fit(X[order], Y[order], **given)

    first, second = fitted(np.arange(200)), fitted(SHUFFLE)
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    assert len({*first.pool_.groups}) == 4


def test_a_splitter_that_does_not_shuffle_follows_no_order():
    first, second = (
        sw.StableRegressor(SGDRegressor(), 2, "central").fit(X[order], Y[order], holdout=KFold(4))
        for order in (np.arange(200), SHUFFLE)
    )
    np.testing.assert_array_equal(first.predict(X), second.predict(X))


def test_groups_reach_a_models_own_splitter():
    search = GridSearchCV(SGDRegressor(), {"alpha": [0.1]}, cv=GroupKFold(2))
    stable = sw.StableRegressor(search, 2, "central")
    assert stable.fit(X, X[:, 0], holdout=GroupKFold(4), groups=SHUFFLE % 8).pool_.n_rows == 50


def test_rows_are_split_in_time_before_they_are_sorted():
    stable = sw.StableRegressor(Witness(), 2, "central", vary="seed")
    rows = stable.fit(NUMBERED, Y, holdout=TimeSeriesSplit(4)).model_.rows_.tolist()
    assert rows != sorted(rows) == [*range(160)]


def test_a_model_that_takes_order_for_time_keeps_it():
    model, y = RidgeCV(cv=TimeSeriesSplit(3)), X[:, 0] * np.arange(200)
    stable = sw.StableRegressor(model, 2, "central", vary="seed").fit(X, y)
    assert stable.model_.best_score_ == model.fit(X, y).best_score_
    assert "order_kept" in {finding.code for finding in stable.result_.findings}


@pytest.mark.parametrize("options", ["", "--model xgboost --group shop", "--time day"])
def test_fit_saves_the_same_model_from_a_shuffled_table(seedwise, here, options):
    table = table_for("churn", 200).assign(shop=SHUFFLE % 40, day=SHUFFLE % 30)
    table = pd.concat([table, table[:30].assign(plan=table.plan[:30].str.upper())])
    said = []
    for name, rows in {"a": table, "b": table.sample(frac=1, random_state=0)}.items():
        rows.to_csv(f"{name}.csv", index=False)
        assert seedwise(f"fit {name}.csv --target churn -n 3 --out {name} {options}").code == 0
        said.append(load_run(here / name).model.predict_proba(table))
    np.testing.assert_array_equal(*said)
