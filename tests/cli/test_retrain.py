"""``fit --anchor``, ``flips`` and ``audit``."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.samples import table_for
from tests.versions import needs_stored_models

pytestmark = pytest.mark.usefixtures("small_students")

TABLE = table_for("churn", 660).assign(row_id=[f"c{i}" for i in range(660)])
OLD = "fit old.csv --target churn --out old -n 4"
NEW = "fit new.csv --target churn --out new -n 4 --anchor old"


@pytest.fixture(autouse=True)
def tables(here):
    TABLE[:600].to_csv("old.csv", index=False)
    TABLE.to_csv("new.csv", index=False)


def codes(result):
    return {finding["code"] for finding in result["findings"]}


def test_an_anchored_run_inherits_and_both_ways_to_count_flips_agree(seedwise):
    seedwise(f"{OLD} --model xgboost --threshold 0.3")
    fit = seedwise(f"{NEW} --seed 1 --json").json["fit"]
    assert (fit["contract"]["model"], fit["contract"]["threshold"]) == ("xgboost", 0.3)
    assert fit["shipment"]["student"]["start"] == "anchor"
    assert fit["change"]["rate"] < fit["fresh_change"] / 2

    for run in ("old", "new"):
        seedwise(f"predict {run} new.csv --out {run}_p.csv")
    old, new = pd.read_csv("old_p.csv"), pd.read_csv("new_p.csv")
    new[::-1].to_csv("new_p.csv", index=False)
    options = "--data new.csv --truth churn --by plan --json"
    runs, files = (
        seedwise(f"flips {p} {options}").json for p in ("old new", "old_p.csv new_p.csv")
    )
    assert runs["rate"] == files["rate"] == (old.prediction != new.prediction).mean() > 0
    broken = (old.prediction == TABLE.churn) & (new.prediction != TABLE.churn)
    assert runs["negative_rate"] == files["negative_rate"] == broken.mean()
    for split in (runs, files):
        assert {row["group"]: row["rows"] for row in split["by_group"]} == dict(
            TABLE.plan.fillna("").value_counts()
        )
    assert (runs["noise"], files["noise"]) == (fit["noise"], None)
    assert "seen_rows" in codes(runs)


@pytest.mark.parametrize("first", ["", "--holdout 0.1", "--group age"])
def test_the_old_model_is_never_judged_on_its_training_rows(seedwise, first):
    seedwise(f"{OLD} --model linear {first}")
    TABLE.assign(extra=np.arange(660) % 7).to_csv("new.csv", index=False)
    report = seedwise(f"{NEW} --json").json
    assert "new_columns" in codes(report)
    change = report["fit"]["change"]
    if "group" in first:  # It has seen every age.
        assert change is None
    else:
        assert 50 < change["n_rows"] <= 60
        assert change["old_score"] is None  # The new model learnt from these rows.


@pytest.mark.parametrize("metric", ["roc_auc", "neg_brier_score"])
def test_every_choice_of_the_old_run_is_taken_over(seedwise, metric):
    choices = f"--id row_id --drop income --text age --metric {metric} --positive no"
    old = seedwise(f"{OLD} --model linear {choices} --threshold 0.3 --json").json
    new = seedwise(f"{NEW} --threshold 0.32 --json").json
    shipped = {"strategy": new["fit"]["contract"]["strategy"]}  # An outcome, and no choice.
    assert new["fit"]["contract"] == old["fit"]["contract"] | {"threshold": 0.32} | shipped


def test_a_shift_is_followed_and_reported(seedwise):
    seedwise(f"{OLD} --model linear")
    TABLE.assign(churn=TABLE.churn.map({"yes": "no", "no": "yes"})).to_csv("new.csv", index=False)
    report = seedwise(f"{NEW} --json").json
    assert "shift" in codes(report)
    assert report["fit"]["change"]["rate"] > 0.9
    assert "the new model follows the data" in Path("new/report.html").read_text()


@pytest.mark.parametrize("strategy", ["auto", "central"])
def test_a_regression_run(seedwise, strategy):
    fit = "fit t.csv --target spend -n 3 --model boosting"
    table_for("spend")[:250].to_csv("t.csv", index=False)
    seedwise(f"{fit} --out old --strategy central")
    table_for("spend").to_csv("t.csv", index=False)
    assert (
        "a plain retrain moves"
        in seedwise(f"{fit} --out new --anchor old --strategy {strategy}").out
    )
    assert "Predictions move by" in seedwise("flips old new --data t.csv").out
    assert "Give a --threshold" in seedwise("flips old new --data t.csv --max-rate 0.1").err
    gated = seedwise("flips old new --data t.csv --tolerance 5% --max-rate 1 --json").json
    assert (gated["tolerance"], gated["gate"]["passed"]) == (0.05, True)
    assert "such as 5%" in seedwise("flips old new --data t.csv --tolerance 5").err


def test_runs_are_scored_by_their_own_metric_and_thresholds(seedwise):
    TABLE.to_csv("t.csv", index=False)
    fit = "fit t.csv --target churn -n 2 --model linear --strategy central --metric accuracy"
    accuracies = []
    for name, threshold in {"old": 0.5, "new": 0.02}.items():
        seedwise(f"{fit} --threshold {threshold} --out {name}")
        seedwise(f"predict {name} t.csv --out p_{name}.csv")
        accuracies.append((pd.read_csv(f"p_{name}.csv").prediction == TABLE.churn).mean())
    line = "flips old new --data t.csv --truth churn --max-rate 1"
    report = seedwise(f"{line} --max-drop 1 --json").json
    assert [report["old_score"], report["new_score"]] == pytest.approx(accuracies)
    assert (seedwise(line).code, seedwise(f"{line} --metric roc_auc").code) == (1, 0)
    runs, files = (
        seedwise(f"flips {pair} --data t.csv --truth churn --metric roc_auc --json").json
        for pair in ("old new", "p_old.csv p_new.csv")
    )
    assert (files["new_score"], files["rate"]) == pytest.approx((runs["new_score"], runs["rate"]))


def test_the_gate(seedwise):
    Path("a.csv").write_text("id,label\n1,x\n2,x\n3,y\n4,y\n")
    Path("b.csv").write_text("id,label\n4,y\n3,y\n2,[bold]y\n1,x\n")
    assert seedwise("flips b.csv b.csv --max-rate 0").code == 0
    assert seedwise("flips a.csv b.csv --max-rate 0.25").code == 0
    failed = seedwise("flips b.csv a.csv --max-rate 0.2 --out rows.csv")
    assert (failed.code, "[bold]y" in failed.out) == (1, True)
    assert failed.out.splitlines()[-1].startswith("Failed: 25% changed, above the limit of 20%;")
    assert Path("rows.csv").read_text().split() == ["id,old,new", "2,[bold]y,x"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("flips old old", "need rows"),
        ("flips old old.csv --data new.csv", "not a run folder"),
        ("flips old old --data new.csv --by plam", "Did you mean 'plan'"),
        ("flips old.csv new.csv", "ids do not match"),
        ("fit new.csv --target age --out new --anchor old", "anchor's task is binary"),
        (f"{NEW} --strategy ensemble", "cannot be anchored"),
    ],
)
def test_bad_input(seedwise, line, message):
    seedwise(f"{OLD} --model linear --strategy central")
    result = seedwise(line)
    assert (result.code, result.out, message in result.err) == (2, "", True)


def test_audit(seedwise):
    result = seedwise("audit old.csv --target churn --model linear -n 2 --repeats 3 --out a.html")
    assert result.code == 0
    assert result.out.count("\nstudent ") == 3
    assert Path("a.html").read_text().count("<table") == 3


@needs_stored_models
def test_a_version_1_run_gets_a_limit_for_its_noise(seedwise):
    stored = Path(__file__).parents[1] / "io/stored/run_1"
    result = seedwise("flips --data new.csv --json", stored, stored).json
    assert (result["noise"]["limit"], result["exceeds_noise"]) == (None, False)
    assert result["noise_limit"] > result["noise"]["high"]
