"""Each export gives ``predict``'s answers in its own runtime, where seedwise is not installed."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

from tests.samples import table_for

pytestmark = pytest.mark.usefixtures("small_students")

RUNS = {
    "mlp": "--model mlp --target spend",
    "linear": "--model linear --target tier --strategy ensemble",
    "forest": "--model forest --target churn --threshold 0.3 --positive no",
    "boosting": "--model boosting --target tier",
    "xgboost": "--model xgboost --target churn",
    "lightgbm": "--model lightgbm --target tier --strategy merge --size 2",
    "catboost": "--model catboost --target tier --drop plan --drop active",
    "catboost_levels": "--model catboost --target churn",
}
SERVE = """
import json, os, sys
sys.path.append(sys.argv[1])
sys.modules["seedwise"] = None  # Covers an install that is not editable.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
import catboost, lightgbm, mlflow, numpy as np, onnxruntime, pandas as pd, xgboost

new = pd.read_csv("new.csv")

def by_onnx(path, info):
    session = onnxruntime.InferenceSession(path)
    inputs = {
        one.name: new[[one.name]].fillna("").astype(str).to_numpy(object)
        if one.type == "tensor(string)" else new[[one.name]].to_numpy(float)
        for one in session.get_inputs()
    }
    return session.run(None, inputs)

def by_mlflow(path, info):
    model = mlflow.pyfunc.load_model(path)
    assert model.metadata.signature.inputs.input_names() == [*info["inputs"]]
    found = model.predict(new)
    return [found["prediction"], found.iloc[:, 1:]][: 1 + bool(info["classes"])]

def by_native(path, info):
    X = new[[*info["inputs"]]].rename(columns=info["inputs"])
    for name, levels in info["levels"].items():
        cells = X[name].astype(str)
        missing = "nan" if "nan" in levels else None
        X[name] = pd.Categorical(cells.where(cells.isin(levels), missing), levels)
    if info["runtime"] == "lightgbm":
        found = lightgbm.Booster(model_file=path).predict(X)
    elif info["runtime"] == "xgboost":
        found = xgboost.Booster(model_file=path).inplace_predict(X)
    else:
        found = catboost.CatBoost().load_model(path).predict(X, "Probability")
    found = np.column_stack([1 - found, found]) if found.ndim == 1 else found
    return np.array(info["classes"])[found.argmax(axis=1)], found

for path, info in json.load(open("exports.json")).items():
    outputs = globals()["by_" + info["format"]](path, info)
    columns = np.column_stack([np.asarray(output, object) for output in outputs])
    pd.DataFrame(columns).to_csv(path + ".csv", index=False)
"""


def fit(seedwise, name, options, table=None):
    target = options.split("--target ")[1].split()[0]
    (table_for(target) if table is None else table).to_csv("t.csv", index=False)
    few = {} if "linear" in options or "mlp" in options else {"n_estimators": 15}
    Path("few.json").write_text(json.dumps(few))
    result = seedwise(f"fit t.csv -n 2 --params few.json --out {name} {options}")
    assert result.code == 0, result.err


def test_every_family_in_every_format_that_can_hold_it(seedwise):
    new = table_for("churn", 100, seed=1)
    new.loc[0, "plan"] = "never seen"
    new.to_csv("new.csv", index=False)
    exports, refused = {}, set()
    for name, options in RUNS.items():
        fit(seedwise, name, options)
        assert seedwise(f"predict {name} new.csv --out {name}.csv").code == 0
        for form in ("native", "onnx", "mlflow"):
            path = f"{name}.{'json' if (name, form) == ('xgboost', 'native') else form}"
            result = seedwise(f"export {name} --format {form} --out {path} --json")
            assert Path(path).exists() == (result.code == 0)
            if result.code:
                assert "cannot" in result.err
                refused.add(path)
            else:
                exports[path] = result.json
    not_boosters = {f"{name}.native" for name in ("mlp", "linear", "forest", "boosting")}
    assert refused == {*not_boosters, "catboost_levels.onnx"}

    Path("exports.json").write_text(json.dumps(exports))
    # -S skips the .pth file through which this checkout is installed.
    subprocess.run(
        [sys.executable, "-I", "-S", "-c", SERVE, sysconfig.get_path("purelib")], check=True
    )
    for path in exports:
        expected = pd.read_csv(f"{Path(path).stem}.csv")
        served = pd.read_csv(f"{path}.csv").set_axis(expected.columns, axis=1)
        pd.testing.assert_frame_equal(served, expected, rtol=1e-5, atol=1e-6, obj=path)
        if path.endswith(".onnx"):
            onnx.checker.check_model(path, full_check=True)


def test_onnx_knows_levels_as_predict_does(seedwise, rng):
    cities = ["İzmir", "São Paulo", "a.c (x)", "007", "3+", "NA", *(f"town {i}" for i in range(60))]
    city = rng.integers(len(cities), size=3000)
    table = pd.DataFrame({"country": np.array(cities)[city], "spend": city + rng.normal(size=3000)})
    fit(seedwise, "run", "--model lightgbm --target spend --strategy central", table)
    cells = [
        "İZMIR",
        "são\u00a0paulo",
        " SA\u0303O PAULO",
        "A.C (X)",
        "abc (x)",
        "7",
        "7.0",
        "33",
        "NA",
        "Town  59",
    ]
    pd.DataFrame({"country": cells, "n": 1}).to_csv("new.csv", index=False)
    assert seedwise("predict run new.csv --out p.csv").code == 0
    assert seedwise("export run --format onnx --out m.onnx").code == 0
    (served,) = onnxruntime.InferenceSession("m.onnx").run(
        None, {"country": np.array(cells, object)[:, None]}
    )
    np.testing.assert_allclose(served, pd.read_csv("p.csv").prediction)
    assert served[4] == served[7] != served[3]  # Both are unknown.


def test_a_native_file_leaves_the_threshold_out_only_on_request(seedwise):
    fit(seedwise, "run", "--model lightgbm --target churn --threshold 0.3 --strategy central")
    assert (
        "cannot hold the threshold of 0.3" in seedwise("export run --format native --out m.txt").err
    )
    report = seedwise("export run --format native --out m.txt --without-threshold --json").json
    assert (report["threshold"], report["levels"]["plan"]) == (None, ["basic", "plus", "pro"])


def test_an_export_that_differs_is_not_kept_and_replaces_nothing(seedwise, monkeypatch):
    fit(seedwise, "run", "--model linear --target churn --strategy central")
    Path("m.onnx").write_text("mine")
    assert "already exists" in seedwise("export run --format onnx --out m.onnx").err
    monkeypatch.setattr("seedwise.workflows.export.to_onnx._pattern", lambda spelling: "other")
    result = seedwise("export run --format onnx --out m.onnx --overwrite")
    assert (result.code, "differs from seedwise predict" in result.err) == (2, True)
    assert Path("m.onnx").read_text() == "mine"


def test_an_mlflow_model_replaces_only_another(seedwise):
    fit(seedwise, "run", "--model linear --target churn --strategy central")
    assert "holds no MLmodel" in seedwise("export run --format mlflow --out run --overwrite").err
    for _ in range(2):
        assert seedwise("export run --format mlflow --out m --overwrite").code == 0
    assert "seedwise" not in Path("m/requirements.txt").read_text()
    assert not [*Path().glob(".*")]
