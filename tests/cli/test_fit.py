import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import seedwise as sw
from seedwise.io import runs
from seedwise.io.models import TRUSTED
from seedwise.io.tables.writing import write_table

from tests.samples import table_for

pytestmark = pytest.mark.usefixtures("small_students")

FIT = "fit t.csv --target churn --out run -n 3 --model linear"
OWN = """
from sklearn.compose import ColumnTransformer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC, LinearSVR

class Mine(GaussianNB): ...

def foreign(seed): return Mine()
def margins(seed): return LinearSVC(random_state=seed)
def regressor(seed): return LinearSVR()
def raw(seed):
    print("building")
    return make_pipeline(ColumnTransformer([("age", "passthrough", ["age"])]), GaussianNB())
"""


@pytest.fixture(autouse=True)
def table(here, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    table_for("churn").to_csv("t.csv", index=False)
    Path("own.py").write_text(OWN)
    yield
    sys.modules.pop("own", None)


def files(folder="."):
    return {str(p): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def test_the_example(seedwise):
    example = Path(__file__).parents[2] / "examples" / "credit.csv"
    result = seedwise("fit --target target --out run --n-jobs 1", example)
    assert result.code == 0
    assert "12/12" in result.err
    flips, members, luck, family, saved, validated, holdout = result.out.splitlines()[-7:]
    assert flips.startswith("With the same seed and 5% of the rows changed")
    assert members.startswith("Between members, with slightly different training rows")
    assert "luck" in luck
    assert family.startswith("Chose boosting: no other family is clearly better")
    assert saved.startswith("Saved the student, fitted to all 1,000 rows")
    assert "for the saved model" in validated
    assert all(words in holdout for words in ("of a plain fit", "809 others", "linear model"))
    names = {"model.skops", "pool.npz", "report.html", "report.json", "rows.npz", "run.json"}
    assert {path.name for path in Path("run").iterdir()} == names


@pytest.mark.parametrize("target", ["churn", "tier", "spend"])
@pytest.mark.parametrize("model", ["mlp", "boosting", "forest", "xgboost", "lightgbm", "catboost"])
def test_predict_repeats_the_saved_models_predictions(seedwise, model, target):
    write_table(table_for(target), "t.parquet")
    Path("few.json").write_text(json.dumps({"n_estimators": 20} if model != "mlp" else {}))
    options = f"--target {target} --model {model} --params few.json -n 2 --strategy central"
    report = seedwise(f"fit t.parquet {options} --out run --json").json
    assert report == json.loads(Path("run/report.json").read_text())
    assert seedwise("predict run t.parquet --out p.csv").code == 0
    saved, scored = skops.io.load("run/model.skops", trusted=[*TRUSTED]), pd.read_csv("p.csv")
    columns = [f"p_{label}" for label in sw.Pool.load("run").classes]
    assert list(scored) == ["prediction", *columns]
    expected = (saved.predict_proba if columns else saved.predict)(table_for(target))
    np.testing.assert_allclose(scored[columns or "prediction"], expected, rtol=1e-6)
    scores = report["fit"]["holdout"][0]
    assert scores["r2"] > 0 if target == "spend" else scores["accuracy"] > 1 / len(columns)


def test_the_saved_model_learns_the_newest_rows_and_the_hold_outs_score_does_not(seedwise):
    table = table_for("spend").assign(day=np.arange(300), offer=np.arange(300) // 270)
    table["spend"] += 1e5 * table.offer
    table[["day", "age", "offer", "spend"]].to_csv("t.csv", index=False)
    fit = seedwise("fit t.csv --target spend --model linear --time day -n 3 --out run --json").json[
        "fit"
    ]
    saved = runs.load_run(Path("run")).model
    effect = saved.predict(table.assign(offer=1)) - saved.predict(table.assign(offer=0))
    assert effect == pytest.approx(1e5, rel=0.1)
    plain = make_pipeline(StandardScaler(), Ridge()).fit(table[["age"]][:240], table.spend[:240])
    error = np.square(plain.predict(table[["age"]]) - table.spend)[240:].mean()
    assert (fit["training_rows"], fit["member_rows"], fit["holdout_rows"]) == (300, 240, 60)
    assert fit["holdout"][0]["model"] == "plain fit"
    assert fit["holdout"][0]["score"] == pytest.approx(error, rel=1e-4)


def test_the_test_score_uses_only_independent_rows(seedwise):
    fresh = table_for("churn", 200, seed=1).dropna(subset="income")
    pd.concat([fresh, table_for("churn")[:30]]).to_csv("test.csv", index=False)
    fit = seedwise(f"{FIT} --test test.csv --json").json["fit"]
    model = runs.load_run(Path("run")).model
    assert fit["test_rows"] == len(fresh)
    assert fit["test"][0]["score"] == pytest.approx(
        log_loss(fresh.churn, model.predict_proba(fresh))
    )
    assert "leaves out 30 rows" in fit["findings"][0]["message"]


def test_predict_knows_a_level_in_another_unicode_form(seedwise):
    table = table_for("churn")
    table.assign(plan=table.plan + " à la carte").to_csv("t.csv", index=False)
    table.assign(plan=table.plan + " a\u0300\u00a0la  carte").to_csv("new.csv", index=False)
    seedwise(FIT)
    for name in ("t", "new"):
        assert "never saw" not in seedwise(f"predict run {name}.csv --out p_{name}.csv").out
    pd.testing.assert_frame_equal(pd.read_csv("p_new.csv"), pd.read_csv("p_t.csv"))


def test_predict_matches_columns_by_name_and_keeps_every_row(seedwise):
    seedwise(f"{FIT} --threshold 0.8 --positive no")
    seedwise("predict run t.csv --out clean.csv")
    messy = table_for("churn").iloc[:, ::-1].rename(columns=str.title).assign(extra=1)
    messy.loc[messy["Plan"].isna(), "Plan"] = "unheard of"
    messy.to_csv("new.csv", sep=";", decimal=",")
    assert "never saw" in seedwise("predict run new.csv --out messy.csv").out
    scored = pd.read_csv("messy.csv")
    pd.testing.assert_frame_equal(scored, pd.read_csv("clean.csv"))
    assert ((scored.prediction == "no") == (scored.p_no >= 0.8)).all()
    messy.drop(columns="Age").to_csv("new.csv")
    assert "has no column 'age'" in seedwise("predict run new.csv --out none.csv").err
    assert not Path("none.csv").exists()


@pytest.mark.parametrize(("function", "kind"), [("margins", "labels"), ("raw", "probabilities")])
def test_a_users_own_model(seedwise, function, kind):
    assert seedwise(f"{FIT} --model own:{function} --json").json["kind"] == kind
    assert seedwise("predict run t.csv --out p.csv --json").json["rows"] == 300


def test_a_pickle_is_written_and_opened_only_on_request(seedwise):
    assert "Pass --pickle" in seedwise(f"{FIT} --model own:foreign").err
    assert seedwise(f"{FIT} --model own:foreign --pickle").code == 0
    assert "--allow-pickle" in seedwise("predict run t.csv --out p.csv").err
    assert seedwise("predict run t.csv --out p.csv --allow-pickle").code == 0


def test_a_run_folder_with_an_untrusted_type_is_not_opened(seedwise):
    seedwise(FIT)
    data = skops.io.dumps(FunctionTransformer(print))
    Path("run/model.skops").write_bytes(data)
    assert "not the model that run.json describes" in seedwise("predict run t.csv --out p.csv").err
    manifest = json.loads(Path("run/run.json").read_text())
    for change, message in [({}, "not a trusted type"), ({"version": 4}, "format version 4")]:
        change["sha256"] = hashlib.sha256(data).hexdigest()
        Path("run/run.json").write_text(json.dumps(manifest | change))
        assert message in seedwise("predict run t.csv --out p.csv").err


def test_an_earlier_run_is_replaced_only_when_asked_and_other_files_stay(seedwise):
    seedwise(FIT)
    Path("run/notes.txt").write_text("mine")
    before = files()
    assert "holds an earlier run" in seedwise(f"{FIT} --seed 1").err
    assert files() == before
    assert seedwise(f"{FIT} --seed 1 --overwrite").code == 0
    assert files().keys() == before.keys()
    assert files()["run/model.skops"] != before["run/model.skops"]


@pytest.mark.parametrize("earlier", [False, True])
def test_a_full_disk_leaves_nothing_half_written(seedwise, monkeypatch, earlier):
    if earlier:
        seedwise(FIT)
    before = set(Path().rglob("*")), files()

    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", full)
    result = seedwise(f"{FIT} --seed 1 --overwrite")
    assert result.code == 2
    assert "run: No space left on device. Free some space" in result.err
    assert (set(Path().rglob("*")), files()) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target chum", "t.csv has no column 'chum'. Did you mean 'churn'?"),
        ("--model nlp", "Did you mean 'mlp'?"),
        ("--model own:missing", "Importing --model own:missing failed"),
        ("--model own:regressor", "the target needs a classifier"),
        ("--metric auroc", "no metric 'auroc'"),
        ("--threshold 1.5", "out of range"),
        ("--positive maybe", "not one of the classes"),
        ("--test t.csv", "Give --test rows that were kept aside"),
        ("--test gone.csv", "gone.csv does not exist"),
        ("--out t.csv", "t.csv is a file"),
        ("--strategy best", "no strategy 'best'"),
        ("--anchor nowhere", "nowhere is not a run folder"),
        ("--holdout 2", "between 0 and 1"),
    ],
)
def test_bad_input_is_refused_before_training(seedwise, options, message):
    result = seedwise(f"{FIT} {options}")
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert "Training" not in result.err
    assert not Path("run").exists()
