import numpy as np
import pandas as pd
import pytest

import seedwise as sw
from seedwise.core.hashing import row_hashes
from seedwise.io.tables.files import read_table
from seedwise.tabular.dataset import ColumnRoles, make_dataset
from seedwise.tabular.features import match_spellings

from tests.samples import table_for

TABLE = table_for("churn", 600)


@pytest.fixture
def split(tmp_path):
    def run(frame, target="churn", **roles):
        frame.to_csv(tmp_path / "t.csv", index=False)
        return make_dataset(read_table(tmp_path / "t.csv"), ColumnRoles(target, **roles))

    return run


def held(data):
    return set(data.holdout.ids.tolist())


def codes(data):
    return [finding.code for finding in data.findings]


def test_the_hash_never_changes():
    columns = {"a": np.array([1.5, -0.0, np.nan]), "b": np.array(["x", "007", np.nan], object)}
    assert row_hashes(columns).tolist() == [12022638898548124442, 16899863399032899469, 0]


def test_a_row_keeps_its_place_when_the_table_grows_or_is_reordered(split):
    named = TABLE.assign(row_id=np.arange(600))
    whole, part = held(split(named)), held(split(named[:400]))
    assert part == {row for row in whole if int(row) < 400}
    assert held(split(named.sample(frac=1, random_state=0).iloc[:, ::-1])) == whole
    assert len(whole) == pytest.approx(120, abs=30)


def test_duplicates_stay_together_whatever_their_label(split):
    data = split(pd.concat([TABLE, TABLE.assign(churn="no")]))
    assert {row for row in held(data) if row > 600} == {r + 600 for r in held(data) if r <= 600}
    assert data.holdout.groups is not None


def test_a_group_or_an_id_decides_in_place_of_content(split):
    grouped = TABLE.assign(shop=np.arange(600) % 60)
    data = split(grouped, group="shop")
    assert not {(row - 1) % 60 for row in held(data)} & {*((data.train.ids - 1) % 60)}
    assert "shop" not in data.train.X
    named = TABLE.assign(ref=np.arange(600) * 7)
    assert held(split(named, id="ref")) == held(split(named.assign(age=named.age + 1), id="ref"))


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["a", "b"], "binary"),
        ([True, False], "binary"),
        ([1.0, 0.0], "binary"),
        ([1, 2, 3], "multiclass"),
        (range(10), "multiclass"),
        (["None", "mild", "severe"], "multiclass"),
        (range(3, 10), "regression"),
        (range(50), "regression"),
        ([0.5, 1.5, 2.25], "regression"),
    ],
)
def test_the_task_is_worked_out(split, values, task):
    assert split(TABLE.assign(churn=np.resize(list(values), 600))).task == task


def test_the_task_can_be_set(split):
    table = TABLE.assign(churn=np.arange(600) % 5)
    assert split(table, task="regression").task == "regression"


def test_awkward_columns_and_rows_are_handled_and_reported(split):
    table = TABLE.assign(customer_id=np.arange(600) * 3, note=[f"n {i % 590}" for i in range(600)])
    table.loc[:2, "churn"] = [None, "NA", "typo"]
    data = split(table)
    assert codes(data) == ["missing_target", "single_row_class", "id_column", "free_text"]
    assert (data.columns.numeric, data.columns.text) == (["age", "income", "active"], ["plan"])
    assert (data.task, len(data.train.y) + len(data.holdout.y)) == ("binary", 597)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.assign(churn="no"), "one value"),
        (TABLE.assign(churn=["Yes", *TABLE.churn[1:]]), "both 'Yes' and 'yes'"),
        (TABLE[:8], "too few"),
        (TABLE[["churn"]], "no column to learn from"),
        (TABLE.assign(age=["old", *TABLE.age[1:]]), "data row 1, column 'age': 'old' is text"),
        (TABLE.assign(income=np.inf), "is infinite"),
        (TABLE.assign(churn=[f"t{i}" for i in range(600)]), "600 different values"),
    ],
)
def test_a_table_that_cannot_be_learnt_from_says_why(split, table, message):
    with pytest.raises(sw.InputError, match=message):
        split(table)


def test_an_id_with_repeats_is_still_not_learnt_from(split):
    table = TABLE.assign(id=range(600), n=range(600), shop_id=np.arange(600) % 9, uv_index=3)
    data = split(pd.concat([table, table[:1]]))
    assert data.columns.ids == ["id", "n", "shop_id"]
    assert "uv_index" in data.train.X


def test_a_row_keeps_its_place_when_a_column_turns_from_free_text_to_categories(split):
    days = pd.date_range("2020-01-01", periods=150).strftime("%Y-%m-%d")
    table = TABLE.assign(town=[f"t{i % 150}" for i in range(600)], day=np.resize(days, 600))
    small, large = split(table[:200]), split(table)
    assert (small.columns.free_text, large.columns.free_text) == (["town"], [])
    assert small.columns.dates == large.columns.dates == ["day"]
    assert held(small) == {row for row in held(large) if row <= 200}


def test_test_rows_that_repeat_by_chance_are_scored(split, tmp_path):
    def coarse(seed):
        table = table_for("churn", 600, seed)
        return table.drop(columns="income").assign(age=table.age // 10)

    coarse(1).to_csv(tmp_path / "test.csv", index=False)
    rows, findings = split(coarse(0)).test_rows(read_table(tmp_path / "test.csv"))
    assert (len(rows.y), findings) == (600, [])


STORES = pd.DataFrame({"store": [f"S{i}" for i in range(60)], "x": np.arange(60) % 7})
STORES["cost"] = np.random.default_rng(0).uniform(50, 150, 60).round(2)


@pytest.mark.parametrize(
    ("place", "rows", "named"),
    [
        (0, [["Total", None, STORES.cost.sum()]], "row 1,"),
        (30, [[None, 3, STORES.cost.sum()]], "row 31,"),
        (60, [["Total", None, STORES.cost.sum()], ["Average", None, 100]], "rows 61 and 62,"),
        (60, [["Mean:", 3, round(STORES.cost.mean(), 1)]], "row 61,"),
        (60, [["Median", 3, sorted(STORES.cost)[30]]], "row 61,"),
        (20, [["North subtotal", 57, STORES.cost[:20].sum()]], "row 21,"),
    ],
)
def test_totals_and_averages_are_named_wherever_they_stand(split, place, rows, named):
    summaries = pd.DataFrame(rows, columns=STORES.columns)
    with pytest.raises(sw.InputError, match=f"data {named}"):
        split(pd.concat([STORES[:place], summaries, STORES[place:]]), "cost")


@pytest.mark.parametrize("cost", [STORES.cost, np.arange(60) % 2], ids=["amount", "class"])
def test_a_level_called_average_is_no_summary(split, cost):
    table = STORES.assign(grade=["Good", "Average", "Poor"] * 20, cost=cost)
    table.loc[5, ["store", "x", "cost"]] = "Total Recall", None, round(np.mean(cost))
    table.loc[1, "x"] = None
    data = split(table, "cost")
    assert data.train.size + data.holdout.size == 60


@pytest.mark.parametrize(
    "form", ["%Y%m%d", "%Y%m", "%Y-%m", "%m/%Y", "%b-%y", "%B %Y", "%Y%m%d%H%M%S", "%G-W%V"]
)
def test_dates_are_not_amounts_or_categories_however_they_are_written(split, form):
    days = pd.date_range("2023-11-05", periods=60, freq="5D").strftime(form)
    assert split(STORES.assign(day=days), "cost").columns.dates == ["day"]


def test_a_level_that_starts_like_a_month_is_no_date(split):
    table = STORES.assign(fuel=["Octane 87", "Octane 91"] * 30)
    assert split(table, "cost").columns.text == ["fuel"]


def test_a_code_that_has_lost_its_zeros_is_still_its_level(tmp_path):
    (tmp_path / "t.csv").write_text("zip,x\n1234,1\n90210,2\n")
    table = match_spellings(read_table(tmp_path / "t.csv"), {"zip": ["01234", "90210"]})
    assert table.text("zip").tolist() == ["01234", "90210"]


def test_codes_with_leading_zeros_are_categories_and_large_amounts_are_not_dates(split):
    table = STORES.assign(zip=["01234", "90210", "10115"] * 20, price=[200001, 201050, 199912] * 20)
    columns = split(table, "cost").columns
    assert (columns.numeric, columns.text) == (["x", "price"], ["zip"])
    assert split(table, "cost", keep=["zip"]).columns.numeric == ["x", "zip", "price"]


def test_a_row_of_totals_is_not_learnt_from(split):
    table = pd.DataFrame({"x": np.arange(50) ** 2, "cost": np.arange(50) / 3})
    assert split(table, "cost").task == "regression"
    with pytest.raises(sw.InputError, match=r"data row 51.* is the total"):
        split(pd.concat([table, table.sum().round(2).to_frame().T]), "cost")
