"""``predict`` checks new rows against training, and the saved model agrees with it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seedwise.cli import main
from seedwise.io.runs import load_run
from seedwise.io.tables.files import read_table


def table(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "name": [f"C{seed}-{row}" for row in range(rows)],
            "used": [f"{value}%" for value in rng.integers(1, 100, rows)],
            "income": rng.lognormal(10, 0.5, rows).round(2),
            "age": rng.integers(18, 80, rows),
            "children": rng.choice(["0", "1", "2", "3+"], rows),
            "smoker": rng.random(rows) < 0.5,
            "region": rng.choice(["NA", "EMEA", "APAC", ""], rows),
        }
    )
    margin = frame.smoker + (frame.children == "1") + 2 * (frame.region == "NA") - 1
    return frame.assign(y=np.where(margin + rng.normal(size=rows) > 0, "yes", "no"))


NEW = table(200, 1).drop(columns="y")


@pytest.fixture(scope="module", params=["linear", "lightgbm"])
def run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    table(600, 0).to_csv(folder / "t.csv", index=False)
    line = f"fit {folder}/t.csv --target y -n 2 --strategy central --out {folder} --model"
    with pytest.raises(SystemExit, match="0"):
        main([*line.split(), request.param])
    return folder


@pytest.fixture
def predict(seedwise, run):
    def call(rows, options=""):
        rows.to_csv("new.csv", index=False)
        return seedwise(f"predict {run} new.csv --out p.csv --overwrite --json {options}")

    return call


def with_row(*cells):
    return pd.concat([NEW[:5], pd.DataFrame([cells], columns=NEW.columns), NEW[5:]])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (NEW.assign(used=NEW.used.str[:-1]), "has no percent sign, as it had in training"),
        (NEW[:1].assign(used=45), "row 1, column 'used': '45' has no percent sign"),
        (NEW.assign(age=NEW.age.astype(str) + "%"), "has a percent sign, and had none"),
        (NEW.assign(income=NEW.income / 1000), "'income' are far smaller"),
        (NEW.assign(age=NEW.age * 12), "'age' are far larger"),
        (NEW.assign(income=None), "'income' is empty"),
        (NEW.assign(children="?"), "'children' is empty"),
        (NEW.assign(region=NEW.age % 3), "'region' has only levels that the model never saw"),
        (with_row("", "-", "-", "-", "", "", ""), "data row 6, has no number and no known level"),
        (with_row("", "%", "EUR", "years", "", "", ""), "data row 6, column 'used': '%' is not"),
        (with_row("Total", "", 4e6, "", "", "", ""), "data row 6, column 'name': 'Total' marks"),
    ],
)
def test_broken_rows_are_refused_and_nothing_is_written(predict, rows, message):
    result = predict(rows)
    assert (result.code, message in result.err) == (2, True), result.err
    assert [path.name for path in Path().iterdir()] == ["new.csv"]


@pytest.mark.parametrize(
    ("rows", "options", "code"),
    [
        (NEW.assign(income=None), "--accept Income", "empty_column"),
        (NEW.assign(age=NEW.age * 12), "--accept age", "other_units"),
        (NEW.assign(age=NEW.age.clip(55)), "", "drift"),
        (NEW.assign(children="0"), "", "drift"),
        (NEW.assign(age=[999, 999, 999, 999, 999, *NEW.age[5:]]), "", "out_of_range"),
        (NEW.assign(age=NEW.age.where(NEW.smoker)), "", "more_missing"),
        (NEW.assign(region="LATAM"), "", "new_level"),
    ],
)
def test_lesser_drift_is_named(predict, rows, options, code):
    assert [finding["code"] for finding in predict(rows, options).json["findings"]] == [code]


@pytest.mark.parametrize("rows", [1, 7, 60, 3000])
def test_ordinary_rows_raise_no_alarm(predict, rows):
    assert [predict(table(rows, seed)).json["findings"] for seed in (2, 3, 4)] == [[], [], []]


def test_a_fraction_is_the_same_as_its_percentage(predict):
    assert predict(NEW).code == 0
    expected = pd.read_csv("p.csv")
    assert predict(NEW.assign(used=NEW.used.str[:-1].astype(int) / 100)).json["findings"] == []
    pd.testing.assert_frame_equal(pd.read_csv("p.csv"), expected)


PLAIN = NEW.assign(used=0.5, region="EMEA")


@pytest.mark.parametrize(
    "rows",
    [
        PLAIN[PLAIN.children != "3+"],
        PLAIN.assign(children=PLAIN.children.replace("3+", "")),
        PLAIN.assign(smoker=PLAIN.smoker.astype(int)),
        PLAIN.assign(smoker=PLAIN.smoker.astype(float).where(PLAIN.age > 25)),
        PLAIN.assign(region=" emea"),
    ],
    ids=["whole numbers", "floats", "true as 1", "true as 1.0", "letter case"],
)
def test_the_saved_model_agrees_however_pandas_types_a_column(predict, run, rows):
    assert "new_level" not in str(predict(rows).json["findings"])
    served = load_run(run).model.predict_proba(pd.read_csv("new.csv"))
    np.testing.assert_allclose(served[:, 1], pd.read_csv("p.csv").p_yes, rtol=1e-6)


def test_the_saved_model_raises_where_pandas_has_lost_something(predict, run):
    model = load_run(run).model
    assert predict(NEW.assign(region="EMEA")).code == 0
    with pytest.raises(ValueError, match="could not convert string"):
        model.predict(pd.read_csv("new.csv"))
    assert predict(NEW.assign(used=0.5)).code == 0
    with pytest.raises(ValueError, match="contains NaN"):
        model.predict(pd.read_csv("new.csv"))
    scored, rows = pd.read_csv("p.csv").p_yes, pd.read_csv("new.csv", keep_default_na=False)
    np.testing.assert_allclose(model.predict_proba(rows)[:, 1], scored, rtol=1e-6)
    assert scored[rows.region == "NA"].mean() > scored[rows.region == ""].mean() + 0.25


@pytest.mark.parametrize("out", ["p.csv", "p.parquet"])
def test_many_blocks_give_what_one_does(seedwise, run, monkeypatch, out):
    table(1500, 5).to_csv("new.csv", index=False)
    lines = (
        f"predict {run} new.csv --out {out} --overwrite",
        f"flips {run} {run} --data new.csv --truth y --by region",
    )
    whole = [seedwise(f"{line} --json").json for line in lines], read_table(out).columns
    for name in ("_FIRST_CHARACTERS", "_BLOCK_CHARACTERS"):
        monkeypatch.setattr(f"seedwise.io.tables.blocks.{name}", 9000)
    assert [seedwise(f"{line} --json").json for line in lines] == whole[0]
    for name, column in read_table(out).columns.items():
        assert column.tolist() == whole[1][name].tolist() or np.allclose(
            column.astype(float), whole[1][name].astype(float), 1e-6
        )


@pytest.mark.usefixtures("small_students")
def test_a_new_month_a_level_called_average_and_an_empty_application_are_scored(seedwise, rng):
    rows = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "y"])
    rows = rows.assign(month=rng.integers(10, 13, 300), loan_id=range(300))
    rows.to_csv("t.csv", index=False)
    assert seedwise("fit t.csv --target y --model linear -n 2 --strategy central --out r").code == 0
    new = rows[:20].assign(month=1.0)
    new.insert(0, "rating", ["Average", *["Good"] * 19])
    new.loc[5, ["a", "b", "month"]] = None
    new.assign(month=new.month.where(new.index != 0, 11)).to_csv("new.csv", index=False)
    findings = seedwise("predict r new.csv --out p.csv --json").json["findings"]
    assert [finding["code"] for finding in findings] == ["out_of_range", "empty_rows"]
