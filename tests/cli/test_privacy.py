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
from seedwise.tabular.lineage import overlap_findings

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
    known = {"numeric": columns.numeric, "text": columns.text, "key": data.key, "time": data.time}
    keys = (fingerprints(np.unique(data.keys_of(rows))) for rows in (data.train, data.holdout))
    return data, Run(None, RunSchema(**unset | known), {}, *keys)


def model_bytes(folder):
    with zipfile.ZipFile(Path(folder, "model.skops")) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def test_no_salary_can_be_singled_out(seedwise):
    TABLE[:300].to_csv("t.csv", index=False)
    result = seedwise(f"{FIT} --strategy central")
    assert "pool.npz, report.html and report.json hold the ids and labels" in result.out
    with np.load("run/rows.npz") as stored:
        sides = stored["training"], stored["holdout"]
    held = set(sw.Pool.load("run").ids.astype(int))
    for row in (min(held), min(set(range(300)) - held)):
        guesses = TABLE.loc[[row] * 4000]
        guesses = guesses.assign(income=guesses.income + np.arange(4000))
        keys = content_keys(feature_frame(sheet(guesses), ["age", "income"], ["plan", "active"]))
        fitting = match(keys, sides[row in held])
        assert fitting[0]
        assert 0.025 < fitting.mean() < 0.07
        assert keys[0] not in np.concatenate(sides)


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


def test_a_student_inherits_no_level_of_a_single_row_from_version_1(seedwise, monkeypatch):
    table = TABLE[:200].copy()
    table.loc[:5, "plan"] = [f"bespoke{i}" for i in range(6)]
    table.to_csv("t.csv", index=False)
    with monkeypatch.context() as patch:
        patch.setattr("seedwise.tabular.features._MIN_LEVEL_ROWS", 1)
        patch.setattr("seedwise.io.runs.VERSION", 1)
        seedwise(f"{FIT} --strategy central --model mlp")
    assert b"bespoke" in model_bytes("run")
    assert json.loads(Path("run/run.json").read_text())["version"] == 1
    retrain = f"{FIT} --model mlp --seed 1 --anchor run --out new --strategy distill --json"
    fit = seedwise(retrain).json["fit"]
    assert fit["shipment"]["student"]["start"] == "anchor"
    assert [b"basic" in model_bytes("new"), b"bespoke" in model_bytes("new")] == [True, False]


@pytest.mark.parametrize("notes", [False, True])
def test_a_year_of_anchored_retrains_keeps_a_clean_hold_out(notes):
    """Free text enters the hash that splits the rows but not the fingerprints: the worst case."""
    table = TABLE.assign(note=[f"note {i}" for i in TABLE.row_id]) if notes else TABLE
    anchor, trained = None, set()
    for rows in range(1000, 3400, 200):
        data, anchor = split(table[:rows], anchor)
        assert trained.isdisjoint(data.holdout.ids)
        trained |= set(data.train.ids)
    assert 0.18 < len(data.holdout.y) / rows < 0.25
    if not notes:
        assert len(set(data.holdout.ids) ^ set(split(table[:rows])[0].holdout.ids)) <= 2


@pytest.mark.parametrize(("rows", "share", "first"), [(3000, 0.2, 2400), (2000, 0.202, 1600)])
def test_a_time_split_loses_only_the_rows_that_trained_the_anchor(rows, share, first):
    table = TABLE.assign(day=TABLE.row_id // 2 * 1.5)
    anchor = split(table[:2000], time="day")[1]
    data, _ = split(table[:rows], anchor, time="day", holdout=share)
    assert sorted(data.holdout.ids.astype(int)) == [*range(first, rows)]


def test_an_anchor_whose_id_column_is_gone_is_refused():
    anchor = split(TABLE[:500], id="row_id")[1]
    with pytest.raises(sw.InputError, match="identifies its rows by 'row_id'"):
        split(TABLE[:600].rename(columns={"row_id": "ref"}), anchor, id="ref")


def test_false_matches_cost_no_test_rows_and_true_ones_stay_out():
    old, anchor = split(TABLE[:1000])
    data, _ = split(TABLE[1000:2000], anchor)
    rows, findings = data.test_rows(sheet(TABLE[2000:4000]), anchor)
    assert (len(rows.y), findings) == (2000, [])
    rows, findings = data.test_rows(sheet(pd.concat([TABLE[:200], TABLE[2000:4000]])), anchor)
    assert set(rows.ids).isdisjoint(old.train.ids)
    assert [finding.code for finding in findings] == ["test_overlap"]


def test_the_count_of_trained_rows_leaves_out_false_matches():
    data, run = split(TABLE[:1000])
    assert overlap_findings({"old": run}, sheet(TABLE[1000:])) == []
    (finding,) = overlap_findings({"old": run}, sheet(TABLE))
    estimate = int(finding.message.split("about ")[1].split()[0])
    assert estimate == pytest.approx(len(data.train.y), abs=45)
    (finding,) = overlap_findings({"old": replace(run, training_keys=None)}, sheet(TABLE))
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
