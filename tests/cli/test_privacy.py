"""What a run folder reveals about its rows, and what coarse fingerprints cost their users."""

import json
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seedwise as sw
from seedwise.io.fingerprints import fingerprints, match
from seedwise.io.runs import Run, RunSchema, load_run
from seedwise.io.tables.files import table_from_frame
from seedwise.tabular.dataset import ColumnRoles, make_dataset
from seedwise.tabular.features import content_keys, feature_frame
from seedwise.tabular.lineage import overlap_findings, row_keys

from tests.samples import table_for

pytestmark = pytest.mark.usefixtures("small_students")

FIT = "fit t.csv --target churn -n 2 --model linear --out run"
TABLE = table_for("churn", 6000).dropna(subset="income").reset_index(drop=True)
TABLE["row_id"] = np.arange(len(TABLE))


def sheet(frame):
    return table_from_frame(Path("t.csv"), frame)


def split(frame, anchor=None, **roles):
    """A table's split, and the run that would be saved for it, without a model."""
    data = make_dataset(sheet(frame), ColumnRoles("churn", **roles), anchor)
    columns, unset = data.columns, dict.fromkeys(RunSchema.__dataclass_fields__)
    unset["with_na"] = []
    known = {"numeric": columns.numeric, "text": columns.text, "key": data.key, "time": data.time}
    keys = fingerprints(np.unique(data.keys_of(data.rows)))
    return data, Run(None, RunSchema(**unset | known), {}, keys)


def model_bytes(folder):
    with zipfile.ZipFile(Path(folder, "model.skops")) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def test_no_salary_can_be_singled_out(seedwise):
    TABLE[:300].to_csv("t.csv", index=False)
    result = seedwise(f"{FIT} --strategy central")
    assert "pool.npz, report.html and report.json hold the ids and labels" in result.out
    with np.load("run/rows.npz") as stored:
        known = stored["training"]
    held = set(sw.Pool.load("run").ids.astype(int))
    for row in (min(held), min(set(range(300)) - held)):
        guesses = TABLE.loc[[row] * 4000]
        guesses = guesses.assign(income=guesses.income + np.arange(4000))
        keys = content_keys(feature_frame(sheet(guesses), ["age", "income", "active"], ["plan"]))
        fitting = match(keys, known)
        assert fitting[0]
        assert 0.025 < fitting.mean() < 0.07
        assert keys[0] not in known


def test_the_pool_does_not_name_groups_by_their_hashes(seedwise):
    pd.concat([TABLE[:200], TABLE[:200]]).drop(columns="row_id").to_csv("t.csv", index=False)
    seedwise(f"{FIT} --strategy central")
    pool = sw.Pool.load("run")
    assert np.bincount(pool.groups.astype(np.int16)).tolist() == [2] * (pool.n_rows // 2)


def test_the_model_holds_no_level_of_a_single_row_and_no_soft_labels(seedwise, monkeypatch):
    monkeypatch.setattr("sys.path", sys.path.copy())
    Path("own_forest.py").write_text(
        "from sklearn.ensemble import RandomForestClassifier\n"
        "def small(seed): return RandomForestClassifier(3)\n"
    )
    table = TABLE[:200].assign(email=[f"person{i}@example.org" for i in range(200)])
    table.loc[:5, "plan"] = [f"bespoke{i}" for i in range(6)]
    table.to_csv("t.csv", index=False)
    fit = seedwise(f"{FIT} --text email --model own_forest:small --strategy distill --json").json
    assert "unique_levels" in [finding["code"] for finding in fit["findings"]]
    stored = model_bytes("run")
    assert [b"basic" in stored, b"bespoke" in stored, b"person" in stored] == [True, False, False]
    assert getattr(load_run(Path("run")).model[-1], "_sample_weight", None) is None


def test_the_profile_holds_no_rows_value(seedwise):
    TABLE[:200].to_csv("t.csv", index=False)
    seedwise(f"{FIT} --strategy central")
    income = json.loads(Path("run/run.json").read_text())["profile"]["income"]
    assert all(value % 100 == 0 for value in income["edges"] + income["sizes"])
    assert income["below"] == pytest.approx(
        [(TABLE.income[:200] <= e).mean() for e in income["edges"]]
    )


@pytest.mark.parametrize("notes", [False, True])
def test_an_anchor_is_judged_on_nearly_all_the_new_rows_and_no_others(notes):
    table = TABLE.assign(note=[f"note {i}" for i in TABLE.row_id]) if notes else TABLE
    data, _ = split(table[:3000], split(table[:2000])[1])
    assert data.new_rows.ids.astype(int).min() >= 2000
    assert data.new_rows.size > 920


def test_an_anchor_whose_id_column_is_gone_is_judged_on_no_row():
    anchor = split(TABLE[:500], id="row_id")[1]
    assert (
        split(TABLE[:600].rename(columns={"row_id": "ref"}), anchor, id="ref")[0].new_rows is None
    )


def test_false_matches_cost_no_test_rows_and_true_ones_stay_out():
    old, anchor = split(TABLE[:1000])
    data, _ = split(TABLE[1000:2000], anchor)
    rows, findings = data.test_rows(sheet(TABLE[2000:4000]), anchor)
    assert (len(rows.y), findings) == (2000, [])
    rows, findings = data.test_rows(sheet(pd.concat([TABLE[:200], TABLE[2000:4000]])), anchor)
    assert set(rows.ids).isdisjoint(old.rows.ids)
    assert [finding.code for finding in findings] == ["test_overlap"]


def test_the_count_of_trained_rows_leaves_out_false_matches():
    data, run = split(TABLE[:1000])
    assert overlap_findings("old", run, row_keys(run, sheet(TABLE[1000:]))) == []
    (finding,) = overlap_findings("old", run, row_keys(run, sheet(TABLE)))
    estimate = int(finding.message.split("about ")[1].split()[0].replace(",", ""))
    assert estimate == pytest.approx(data.rows.size, abs=55)
    (finding,) = overlap_findings("old", replace(run, training_keys=None), None)
    assert finding.code == "seen_rows_not_checked"


def test_flips_on_new_rows_does_not_call_them_trained(seedwise):
    TABLE[:300].to_csv("t.csv", index=False)
    TABLE[300:2000].to_csv("new.csv", index=False)
    seedwise(f"{FIT} --strategy central")
    findings = seedwise("flips run run --data new.csv --json").json["findings"]
    assert "seen_rows" not in [finding["code"] for finding in findings]
    Path("run/rows.npz").unlink()
    findings = seedwise("flips run run --data t.csv --json").json["findings"]
    assert "seen_rows_not_checked" in [finding["code"] for finding in findings]
