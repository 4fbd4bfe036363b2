"""A table that pandas has saved again gives the same run and the same answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("small_students")

FIT = "fit --target y -n 2 --model linear --strategy central"


@pytest.fixture
def table(here, rng):
    """With one gap, pandas writes the other zones as 1001.0."""
    zone = rng.integers(1000, 1060, 600)
    y = (zone % 2 == 0) ^ (rng.random(600) < 0.1)
    table = pd.DataFrame({"a": rng.normal(size=600), "zone": zone, "y": y})
    table.to_csv("whole.csv", index=False)
    table.astype({"zone": float}).to_csv("floats.csv", index=False)
    return table


def test_a_level_written_as_a_float_is_the_same_level(seedwise, table):
    table.assign(a=table["a"] + 1e-6).to_csv("test.csv", index=False)
    table.assign(a=table["a"] + 1e-6, zone=1.0 * table["zone"]).to_csv("test.0.csv", index=False)
    scores = [
        seedwise(f"{FIT} whole.csv --text zone --test {name} --json --overwrite --out run").json
        for name in ("test.csv", "test.0.csv")
    ]
    assert scores[0]["fit"]["test"] == scores[1]["fit"]["test"]
    for name in ("whole", "floats"):
        assert seedwise(f"{FIT} {name}.csv --anchor run --out {name}").code == 0
        assert seedwise(f"predict run {name}.csv --out p_{name}.csv").code == 0
    assert Path("p_whole.csv").read_text() == Path("p_floats.csv").read_text()
    first, second = (np.load(f"{name}/pool.npz")["predictions"] for name in ("whole", "floats"))
    np.testing.assert_array_equal(first, second)

    table.assign(zone="z" + table["zone"].astype(str)).to_csv("other.csv", index=False)
    assert "never saw" in seedwise("predict run other.csv --out other_p.csv").err


def test_indexes_ids_and_dates_are_not_learnt_from(seedwise, table, rng):
    table["CUSTOMERID"] = 7 * rng.permutation(600)
    table["day"] = rng.choice(["04-Mar-2022", "5 April 2022"], 600)
    table.to_csv("once.csv")
    pd.read_csv("once.csv").to_csv("twice.csv")
    assert seedwise(f"{FIT} twice.csv --out run").code == 0
    saved = json.loads(Path("run/run.json").read_text())
    assert (saved["numeric"], saved["text"], saved["id"]) == (["a", "zone"], [], "CUSTOMERID")


def test_a_text_column_may_have_any_name(seedwise, table):
    table.rename(columns={"zone": "self"}).to_csv("t.csv", index=False)
    assert seedwise(f"{FIT} t.csv --text self --out run").code == 0
    assert seedwise("predict run t.csv --json --out p.csv").json["rows"] == 600
