"""Rows in another order, under ids of every spelling, give the same pool."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seedwise as sw
from seedwise.io.tables import read_table, write_table

from tests.samples import members

P, CODES = members(3, 40, 2)
Y, IDS = np.array(["bad", "good"])[CODES], np.array([f"img{i}.png" for i in range(40)])
ORDERS = [np.arange(40), *(np.random.default_rng(s).permutation(40) for s in (1, 2))]

pytestmark = pytest.mark.usefixtures("here")


def frames():
    for p, order in zip(P, ORDERS, strict=True):
        yield pd.DataFrame({"p_bad": p[order, 0], "p_good": p[order, 1], "image": IDS[order]})


@pytest.mark.parametrize(("name", "given"), [("sample_id", None), ("row_ids", None), ("k", "k")])
def test_ids_in_arrays(name, given):
    for m, order in enumerate(ORDERS):
        np.savez(f"m{m}.npz", probs=P[m, order], **{name: IDS[order]})
    np.testing.assert_allclose(sw.read("m*.npz", id=given).predictions, P)
    with pytest.raises(sw.InputError, match="no array 'nonsense'"):
        sw.read("m*.npz", id="nonsense")


@pytest.mark.parametrize("index", [True, False])
def test_names_in_any_column_beat_an_index(index):
    for m, frame in enumerate(frames()):
        frame.to_csv(f"m{m}.csv", index=index)
    pd.DataFrame({"label": Y, "image": IDS})[::-1].to_csv("y.csv", index=False)
    pool = sw.read("m*.csv", "y.csv", target="label")
    np.testing.assert_allclose(pool.predictions, P)
    assert pool.y.tolist() == Y.tolist()


def test_pandas_objects_are_joined_by_their_labels():
    first, *rest = (frame.set_index("image") for frame in frames())
    pool = sw.Pool(
        [first, *(frame.iloc[:, ::-1] for frame in rest)],
        pd.Series(Y, IDS)[::-1],
    )
    np.testing.assert_allclose(pool.predictions, P)
    assert pool.y.tolist() == Y.tolist()
    wide = sw.Pool(pd.DataFrame(P[..., 1].T, columns=["a", "b", "c"]), kind="probabilities")
    assert (wide.members, wide.n_rows) == (("a", "b", "c"), 40)
    with pytest.raises(sw.InputError, match="do not match one to one"):
        sw.Pool([first, rest[0][1:]])


@pytest.mark.parametrize(("truth", "positive"), [(None, "bad"), (Y, None), (Y, "bad")])
def test_a_single_score_is_cut_for_the_class_in_its_name(truth, positive):
    for m, frame in enumerate(frames()):
        frame[["image", "p_bad"]].to_csv(f"m{m}.csv", index=False)
    pool = sw.read("m*.csv", truth, threshold=0.2, positive=positive)
    assert sw.stability(pool).positive_rate == pytest.approx((P[..., 0] >= 0.2).mean())
    frame[["image", "p_good"]].to_csv("m2.csv", index=False)
    with pytest.raises(sw.InputError, match="others that of"):
        sw.read("m*.csv", Y)


def test_text_made_safe_for_a_spreadsheet_reads_back_as_it_was():
    write_table(pd.DataFrame({"id": ["-k", "'tis"], "label": ["+ve", "=x"]}), "p.csv")
    columns = read_table("p.csv").columns
    assert [list(column) for column in columns.values()] == [["-k", "'tis"], ["+ve", "=x"]]


def test_an_unsettled_comma_between_tabs_is_not_guessed():
    Path("t.tsv").write_text("w\tk\n1,234\t3\n2,125\t4\n")
    with pytest.raises(sw.InputError, match="two readings"):
        read_table("t.tsv").numbers("w")
