"""Rows in another order, under ids of every spelling, give the same pool."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seedwise as sw
from seedwise.io.tables.files import read_table
from seedwise.io.tables.writing import write_table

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
    with pytest.raises(sw.InputError, match="is ambiguous"):
        read_table("t.tsv").numbers("w")


CUSTOMERS = np.random.default_rng(3).permutation(40)


def save_numbered(columns, orders=ORDERS, index=False):
    for m, order in enumerate(orders):
        frame = pd.DataFrame({"customer": CUSTOMERS, "p_bad": P[m, :, 0], "p_good": P[m, :, 1]})
        frame.iloc[order].reset_index()[columns].to_csv(f"m{m}.csv", index=index)


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("orders", [ORDERS, [ORDERS[0]] * 3], ids=["shuffled", "alike"])
@pytest.mark.parametrize("columns", [["y", "customer"], ["row", "customer", "y"]])
def test_a_numbered_key_beats_an_index_in_the_predictions_and_the_truth(columns, orders, index):
    save_numbered(["customer", "p_bad", "p_good"], orders, index)
    truth = pd.DataFrame({"y": Y[::-1], "customer": CUSTOMERS[::-1], "row": np.arange(40)})
    truth[columns].to_csv("y.csv", index=index)
    pool = sw.read("m*.csv", "y.csv", target="y")
    np.testing.assert_allclose(pool.predictions, P)
    assert pool.y.tolist() == Y.tolist()


def test_the_truths_ids_are_known_by_their_values_and_their_lack_is_reported():
    save_numbered(["customer", "p_bad", "p_good"], [ORDERS[0]] * 3)
    pd.DataFrame({"y": Y, "cust": CUSTOMERS})[::-1].to_csv("y.csv", index=False)
    pool = sw.read("m*.csv", "y.csv", id="customer")
    assert (pool.y.tolist(), pool.findings) == (Y.tolist(), ())
    pd.DataFrame({"y": Y}).to_csv("y.csv", index=False)
    assert [finding.code for finding in sw.read("m*.csv", "y.csv").findings] == ["by_position"]


def test_a_later_column_in_other_orders_may_be_ids_or_ranks():
    save_numbered(["p_bad", "p_good", "customer"])
    with pytest.raises(sw.InputError, match="same values of 'customer', but in another order"):
        sw.read("m*.csv")
    np.testing.assert_allclose(sw.read("m*.csv", id="customer").predictions, P)
    np.testing.assert_allclose(sw.read("m*.csv", id=False).predictions[1], P[1, ORDERS[1]])


def test_a_copied_column_is_set_aside_in_any_letter_case():
    for m, names in enumerate([("Pred", "Label"), ("pred", "label"), ("pred", "label")]):
        pd.DataFrame(dict(zip(names, (P[m, :, 1], CODES), strict=True))).to_csv(f"m{m}.csv")
    np.testing.assert_allclose(sw.read("m*.csv", CODES).predictions, P[..., 1])


def test_percentages_are_not_taken_for_logits():
    with pytest.raises(sw.InputError, match="never negative"):
        sw.Pool(100 * P[..., 1], Y)
