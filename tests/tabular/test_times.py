import numpy as np
import pandas as pd
import pytest

import seedwise as sw
from seedwise.io.runs import load_run
from seedwise.io.tables.files import read_table
from seedwise.tabular.dataset import ColumnRoles, make_dataset
from seedwise.tabular.lineage import match_rows

from tests.samples import table_for

DAYS = np.random.default_rng(0).permutation(300) // 3
DATES = pd.Timestamp("2023-11-20") + pd.to_timedelta(DAYS, "D")

pytestmark = pytest.mark.usefixtures("here", "small_students")


def split(when, more=None, **roles):
    table_for("churn").assign(when=when, **more or {}).to_csv("t.csv", index=False)
    return make_dataset(read_table("t.csv"), ColumnRoles("churn", time="when", **roles))


@pytest.mark.parametrize(
    "style",
    [
        "%Y-%m-%d",
        "%Y%m%d",
        "%d.%m.%Y",
        "%m/%d/%Y %H:%M",
        "%Y/%m/%d",
        "%d %b %Y",
        "%FT%T+02:00",
        "%m/%d/%Y %I:%M %p",
    ],
)
def test_the_latest_rows_are_held_out_however_dates_are_written(style):
    data = split(DATES.strftime(style))
    assert sorted(data.holdout.ids - 1) == np.flatnonzero(DAYS >= 80).tolist()
    assert "when" not in data.train.X


def test_rows_of_one_time_stay_together():
    assert (DAYS[split(DAYS // 30).holdout.ids - 1] >= 90).all()


def test_a_class_that_comes_late_does_not_bring_the_future_into_training():
    data = split(DAYS, {"churn": np.where(DAYS > 97, "new", table_for("churn").churn)})
    assert DAYS[data.train.ids - 1].max() == 79
    assert "new" in data.classes
    assert [f.code for f in data.findings] == ["time_split", "late_class"]
    assert "from 80 to 99 are the hold-out" in data.findings[0].message


def test_a_group_that_trained_is_not_held_out():
    customer = (DAYS + np.arange(300) % 9) // 2
    data = split(DAYS, {"customer": customer}, group="customer")
    training, holdout = data.train.ids - 1, data.holdout.ids - 1
    assert DAYS[training].max() < DAYS[holdout].min()
    assert {*customer[training]}.isdisjoint(customer[holdout])
    assert (
        f"{300 - len(training) - len(holdout)} are not in the hold-out" in data.findings[1].message
    )


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ([f"{1 + day % 12:02}/{1 + day // 12:02}/2024" for day in DAYS], "day or its month first"),
        (["soon", *DATES.strftime("%F")[1:]], "row 1, column 'when': 'soon' is not a date"),
        ([*DATES.strftime("%F")[1:], "?"], "Every row needs its time"),
        (DATES.strftime("%d%m%Y"), "with its year last"),
        (DATES.strftime("%m.%Y"), "with its year last"),
        (np.zeros(300), "and 0 later ones"),
    ],
)
def test_times_that_give_no_order_are_refused(when, message):
    with pytest.raises(sw.InputError, match=message):
        split(when)


def test_an_anchored_run_holds_out_later_rows_and_its_model_learns_them_too(seedwise, here):
    table = table_for("churn").assign(when=DATES)
    table[DAYS < 70].to_csv("old.csv", index=False)
    table.to_csv("new.csv", index=False)
    shared = "--target churn -n 2 --strategy central"
    assert seedwise(f"fit old.csv {shared} --model linear --time when --out old").code == 0
    assert seedwise(f"fit new.csv {shared} --anchor old --out new").code == 0
    assert sorted(DAYS[sw.Pool.load("new").ids - 1]) == sorted(DAYS[DAYS >= 80])
    trained = match_rows(load_run(here / "new"), read_table("new.csv"))
    assert trained.found.all()
