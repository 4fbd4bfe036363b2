import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.neighbors import NearestNeighbors

from seedwise.ship.distillation.synthetic import Synthesiser

from tests.samples import customers

TABLE = customers().assign(
    tier=lambda t: t.tier.astype("category"),
    visits=lambda t: t.age.astype("Int64").mask(t.age > 70),
    day=pd.date_range("2020-01-01", periods=300),
    nothing=np.nan,
)


def synthetic(X, weights=None, count=3000, weigh=None):
    return Synthesiser(X, weights, 0).draw(count, weigh)


def test_new_rows_have_the_tables_types_and_missing_values_but_are_new():
    rows = synthetic(TABLE.set_index(TABLE.index * 3))
    pd.testing.assert_series_equal(rows.dtypes, TABLE.dtypes)
    for name in TABLE:
        assert rows[name].dropna().isin(TABLE[name]).all()
        assert rows[name].isna().mean() == pytest.approx(TABLE[name].isna().mean(), abs=0.03)
    assert len(rows.merge(TABLE)) < len(rows) / 3


def test_polars_and_object_arrays_give_the_same_rows_as_pandas():
    table = customers().drop(columns="active")
    polars = pl.DataFrame({name: [v if v == v else None for v in table[name]] for name in table})
    missing = synthetic(polars).null_count().to_numpy()[0] / 3000
    np.testing.assert_allclose(missing, table.isna().mean(), atol=0.03)
    known = table.select_dtypes(exclude="number").notna().all(axis=1).to_numpy()
    rows = synthetic(table[known]).to_numpy(object)  # Each library spells missing text its own way.
    others = synthetic(polars.filter(known)).to_numpy(), synthetic(table[known].to_numpy(object))
    for other in others:
        np.testing.assert_array_equal(other[:, [0, 3, 4, 5]], rows[:, [0, 3, 4, 5]])


def test_margins_and_correlations_are_roughly_kept():
    z = np.random.default_rng(0).standard_normal((1000, 3))
    X = np.column_stack([np.exp(z[:, 0]), z[:, 0] + z[:, 1] / 3, np.maximum(z[:, 2] - 1, 0)])
    rows = synthetic(X)
    assert max(stats.ks_2samp(rows, X).statistic) < 0.06
    assert stats.spearmanr(rows[:, 0], rows[:, 1]).statistic > 0.75


def test_columns_that_encode_one_category_stay_exclusive():
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(k)[rng.integers(k, size=400)] for k in (4, 3)] + [rng.random((400, 2))])
    rows = synthetic(3 * X - 1)
    assert ((rows[:, :4] > 0).sum(axis=1) == 1).all()
    assert ((rows[:, 4:7] > 0).sum(axis=1) == 1).all()


def test_sample_and_sampling_weights_decide_where_rows_go():
    X = np.random.default_rng(0).standard_normal((500, 2))
    assert synthetic(X, 1.0 * (X[:, 0] > 0))[:, 0].min() > 0
    assert (synthetic(X, weigh=lambda rows: (rows[:, 1] > 0) + 0.01)[:, 1] > 0).mean() > 0.9


def test_a_retrain_gets_mostly_the_same_rows_and_another_draw_gets_others():
    X = np.random.default_rng(0).standard_normal((2000, 6))
    synthesiser, reordered = Synthesiser(X[100:], None, 0), X[:-100][::-1]
    rows, others = synthesiser.draw(6000), synthesiser.draw(6000)
    search = NearestNeighbors(n_neighbors=1, metric="chebyshev").fit(rows)

    def share_near(new):
        return (search.kneighbors(new)[0] < 0.1).mean()

    assert share_near(synthetic(reordered, count=6000)) > 0.65
    assert share_near(others) < 0.3


def test_sparse_rows_and_documents_are_spliced():
    X = sparse.random_array((200, 300), density=0.05, rng=0, format="coo")
    rows = synthetic(X)
    assert rows.nnz / 3000 == pytest.approx(15, rel=0.1)
    assert np.isin(rows.data, X.data).all()
    texts = synthetic(["a b c d e f", "u v w x y z", ""])
    assert any("a" in text and "x" in text for text in texts)
