"""Files that earlier releases wrote still open whole. The samples must never be made again."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seedwise as sw
from seedwise.io.runs import load_run

from tests.samples import table_for
from tests.toys import Toy, fits
from tests.versions import needs_stored_models

STORED = Path(__file__).parent / "stored"


pytestmark = [
    pytest.mark.filterwarnings(
        "ignore::sklearn.exceptions.InconsistentVersionWarning",
        "default:.* was saved by scikit-learn",
    ),
    pytest.mark.usefixtures("small_students"),
]


@needs_stored_models
def test_a_pool_of_version_1():
    pool = sw.Pool.load(STORED / "pool_1.npz")
    assert (pool.classes, pool.threshold, pool.metric) == (("no", "yes"), 0.3, "roc_auc")
    assert (pool.ids.tolist(), pool.groups.tolist()) == (["007", "7", "a", "b"], [0, 0, 1, 2])
    predicted = [model.predict_proba(np.arange(4.0)[:, None]) for model in pool.models]
    np.testing.assert_allclose(predicted, pool.predictions)


@needs_stored_models
def test_a_run_of_another_scikit_learn_works_or_says_what_to_install(seedwise, monkeypatch):
    shutil.copytree(STORED / "run_1", "run")
    manifest = json.loads(Path("run/run.json").read_text()) | {"scikit_learn": "1.0.2"}
    Path("run/run.json").write_text(json.dumps(manifest))
    table_for("churn", 80).to_csv("t.csv", index=False)
    works = seedwise("predict run t.csv --out p.csv")
    monkeypatch.setattr("sklearn.pipeline.Pipeline.predict_proba", lambda model, X: model.gone_)
    fails = seedwise("predict run t.csv --out q.csv")
    anchored = seedwise("fit t.csv --target churn --anchor run --out new")
    compared = seedwise("flips run run --data t.csv")
    assert (works.code, fails.code, anchored.code, compared.code) == (0, 2, 2, 2)
    for outcome in (works, fails, anchored, compared):
        assert outcome.err.strip().endswith("pip install scikit-learn==1.0.2")


@pytest.mark.parametrize(("run", "member"), [("run_1", 1), ("run_2", 0)])
@needs_stored_models
def test_a_stored_run_predicts_and_serves_as_an_anchor(seedwise, run, member):
    table_for("churn", 80).to_csv("t.csv", index=False)
    Path("served").mkdir()
    for name in ("run.json", "model.skops"):
        shutil.copy(STORED / run / name, "served")
    assert seedwise("predict served t.csv --out p.csv").code == 0
    pool, predicted = sw.Pool.load(STORED / run), pd.read_csv("p.csv")
    expected = pool.predictions[member, :, 1]
    np.testing.assert_allclose(predicted["p_yes"][pool.ids - 1], expected, rtol=1e-5)

    table_for("churn", 200, seed=1).to_csv("more.csv", index=False)
    line = "fit more.csv --target churn -n 2 --out new --overwrite --json --anchor"
    for anchor in ("served", STORED / run):
        fit = seedwise(line, anchor).json["fit"]
        assert fit["shipment"]["student"]["anchor_weight"] is not None
        assert (fit["change"] is None) == (anchor == "served")  # It came without its rows.
    assert seedwise("export served --format mlflow --out served_model").code == 0


def test_a_run_keeps_every_field_of_its_noise(here):
    shutil.copytree(STORED / "run_1", "run")
    manifest = json.loads(Path("run/run.json").read_text())
    manifest["noise"]["rows"] = 15
    Path("run/run.json").write_text(json.dumps(manifest))
    assert load_run(Path("run")).noise == manifest["noise"]
    manifest["noise"]["limit"] = "high"
    Path("run/run.json").write_text(json.dumps(manifest))
    with pytest.raises(sw.InputError, match="its limit is 'high'"):
        load_run(Path("run"))
    del manifest["noise"]["low"]
    Path("run/run.json").write_text(json.dumps(manifest))
    with pytest.raises(sw.InputError, match="its noise has no low"):
        load_run(Path("run"))


def test_a_checkpoint_of_version_1(here):
    shutil.copytree(STORED / "checkpoint_1", "kept")
    X = np.arange(24.0).reshape(8, 3) ** 2
    pool = sw.train(Toy("."), X, X[:, 0], X, 3, "seed", checkpoint="kept")
    assert len(fits(".")) == 1
    np.testing.assert_allclose([model.predict(X) for model in pool.models], pool.predictions)


@needs_stored_models
def test_a_pool_and_a_network_that_the_first_release_pickled():
    stored = pickle.loads((STORED / "pickles_1.pkl").read_bytes())
    assert sw.stability(stored["pool"]).flip_rate == pytest.approx(1 / 3)
    predicted = stored["network"].predict_proba(np.float32(stored["X"]))
    np.testing.assert_allclose(predicted, stored["probabilities"], rtol=1e-6)
