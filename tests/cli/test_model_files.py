"""A booster's own file or object as the model in service."""

import json
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import seedwise as sw
from seedwise.io.runs import load_run

from tests.samples import LOAN_FEATURES, loan_features, loans

pytestmark = pytest.mark.usefixtures("small_students")

TABLE, NEW = loans(900), loans(1500, seed=1)
OLD = TABLE[:800]
FILES = {"lightgbm": "old.txt", "xgboost": "old.ubj", "catboost": "old.cbm"}
PARAMS = {
    "lightgbm": {"n_estimators": 25, "num_leaves": 6},
    "xgboost": {"n_estimators": 25, "max_depth": 2},
    "catboost": {"n_estimators": 25, "max_depth": 3, "learning_rate": 0.2},
}
FIT = "fit march.csv --target bad --drop w -n 3 --out march --json --anchor"


def rows_for(library, table):
    X = loan_features(table)
    return X.assign(region=table.region.fillna("nan")) if library == "catboost" else X


def estimator(library, **changes):
    params = PARAMS[library] | changes
    if library == "catboost":
        quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
        return catboost.CatBoostClassifier(cat_features=("region",), **quiet, **params)
    if library == "xgboost":
        return xgboost.XGBClassifier(enable_categorical=True, n_jobs=1, **params)
    return lightgbm.LGBMClassifier(verbose=-1, n_jobs=1, **params)


def in_service(library, y=OLD.bad, **changes):
    """Save a model as its owner would, and return its probabilities for the new rows."""
    model = estimator(library, **changes).fit(rows_for(library, OLD), y)
    getattr(model, "booster_", model).save_model(FILES[library])
    return model.predict_proba(rows_for(library, NEW))[:, 1]


def codes(report):
    return {finding["code"] for finding in report["findings"]}


@pytest.fixture(autouse=True)
def tables(here):
    TABLE.to_csv("march.csv", index=False)
    NEW.to_csv("applicants.csv", index=False)


def test_a_month_of_work_in_three_commands(seedwise):
    signs = [-1, 0, 1, 0]
    old = in_service("lightgbm", monotone_constraints=signs)
    Path("old.txt").rename("in_service.txt")
    Path("best.json").write_text(json.dumps(PARAMS["lightgbm"] | {"monotone_constraints": signs}))
    fit = seedwise(
        "fit march.csv --target bad --model lightgbm --params best.json --weight w "
        "--anchor in_service.txt --out march/ --json"
    ).json["fit"]
    assert fit["shipment"]["student"]["start"] == "anchor"
    gate = "flips in_service.txt march/ --data applicants.csv --truth bad --metric roc_auc"
    report = seedwise(f"{gate} --max-rate 0.02 --max-drop 0.002 --by region --json").json
    assert seedwise("export march/ --format onnx --out model.onnx").code == 0

    new = load_run(Path("march")).model.predict_proba(NEW)[:, 1]
    assert report["gate"]["passed"]
    assert report["rate"] == ((old > 0.5) != (new > 0.5)).mean()
    scores = [roc_auc_score(NEW.bad, own) for own in (old, new)]
    assert [report["old_score"], report["new_score"]] == pytest.approx(scores)
    plain = estimator("lightgbm", monotone_constraints=signs).fit(
        loan_features(TABLE), TABLE.bad, TABLE.w
    )
    assert report["rate"] < (plain.predict(loan_features(NEW)) != (old > 0.5)).mean() / 2


@pytest.mark.parametrize("library", FILES)
def test_a_file_gives_its_family_its_splits_and_its_own_predictions(seedwise, library):
    old = in_service(library)
    Path("p.json").write_text(json.dumps(PARAMS[library]))
    fit = seedwise(f"{FIT} {FILES[library]} --params p.json").json["fit"]
    assert (fit["contract"]["model"], fit["shipment"]["student"]["start"]) == (library, "anchor")
    assert fit["change"] is None  # The file does not say which rows it has seen.
    report = seedwise(f"flips {FILES[library]} march --data applicants.csv --json").json
    new = load_run(Path("march")).model.predict_proba(NEW)[:, 1]
    assert report["rmse"] == pytest.approx(np.abs(new - old).mean(), abs=1e-6)

    out = f"new{Path(FILES[library]).suffix}"
    assert seedwise(f"export march --format native --out {out}").code == 0
    again = seedwise(f"flips {FILES[library]} {out} --data applicants.csv --truth bad --json").json
    assert again["rmse"] == pytest.approx(report["rmse"], abs=1e-6)
    line = f"{FIT} {out} --params p.json --overwrite"
    assert seedwise(line).json["fit"]["shipment"]["student"]["start"] == "anchor"


def bare_booster(library, model):
    if library == "catboost":
        model.save_model("m.cbm")
        return catboost.CatBoost().load_model("m.cbm")
    return model.booster_ if library == "lightgbm" else model.get_booster()


@pytest.mark.parametrize("library", FILES)
def test_a_booster_object_is_the_same_anchor_as_its_estimator(library):
    old, X = estimator(library).fit(rows_for(library, OLD), OLD.bad), rows_for(library, TABLE)
    first, second = (
        sw.StableClassifier(estimator(library), n=3, anchor=anchor).fit(X, TABLE.bad)
        for anchor in (old, bare_booster(library, old))
    )
    assert second.result_.student.start == "anchor"
    np.testing.assert_allclose(first.predict_proba(X), second.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize(
    ("library", "limit"),
    [
        ("lightgbm", {"num_leaves": 3}),
        ("lightgbm", {"n_estimators": 10}),
        ("lightgbm", {"monotone_constraints": [0, 0, 0, 1]}),
        ("xgboost", {"max_depth": 1}),
        ("xgboost", {"monotone_constraints": {"age": 1}}),
        ("catboost", {"max_depth": 2}),
    ],
)
def test_a_booster_that_breaks_the_new_limits_is_not_started_from(library, limit):
    old = bare_booster(library, estimator(library).fit(rows_for(library, OLD), OLD.bad))
    new = sw.StableClassifier(estimator(library, **limit), n=2, anchor=old, strategy="distill")
    result = new.fit(rows_for(library, TABLE), TABLE.bad).result_
    assert result.student.start != "anchor"
    assert "other_recipe" in [finding.code for finding in result.findings]


def test_an_xgboost_booster_anchors_a_model_of_another_family():
    X = TABLE[["debt", "age"]].to_numpy()
    old = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(X, TABLE.bad), 5)
    new = sw.StableClassifier(LogisticRegression(), n=2, anchor=old, strategy="distill")
    expected = old.predict(xgboost.DMatrix(X))
    np.testing.assert_allclose(new.fit(X, TABLE.bad).result_.anchor.own_outputs(X)[:, 1], expected)


def test_class_1_may_be_the_label_that_sorts_first(seedwise):
    in_service("lightgbm", monotone_constraints=[0, 0, 1, 0])
    for name, table in {"march": TABLE, "applicants": NEW}.items():
        table.assign(bad=table.bad.map({1: "bad", 0: "good"})).to_csv(f"{name}.csv", index=False)
    report = seedwise(f"{FIT} old.txt --threshold 0.3").json
    notes = " ".join(finding["message"] for finding in report["findings"])
    assert "taken to be 'good' and 'bad'" in notes
    assert "The probability of 'bad' can only rise with 'debt'" in notes
    report = seedwise("flips old.txt march --data applicants.csv --truth bad --json").json
    assert report["rate"] < 0.08
    assert {"class_order", "threshold_assumed"} <= codes(report)
    exported = seedwise("export march --format native --without-threshold --out new.txt")
    assert "it would invert every score" in exported.out


def test_a_file_without_names_takes_the_tables_columns_in_order(seedwise):
    numbers = ["yearly income", "debt", "age"]
    old = estimator("lightgbm").fit(OLD[numbers].to_numpy(), OLD.bad)
    Path("old.txt").write_bytes(old.booster_.model_to_string().replace("\n", "\r\n").encode())
    assert "has no names" in seedwise(f"{FIT} old.txt").err
    report = seedwise(f"{FIT} old.txt --drop region").json
    assert "columns_by_position" in codes(report)
    assert report["fit"]["shipment"]["student"]["start"] == "anchor"
    assert seedwise("flips old.txt march --data applicants.csv --json").json["rate"] < 0.05


@pytest.mark.parametrize("library", FILES)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(seedwise, library):
    in_service(library)
    path = Path(FILES[library])
    TABLE.drop(columns=LOAN_FEATURES[2]).to_csv("march.csv", index=False)
    assert "needs 'debt', which march.csv lacks" in seedwise(f"{FIT} {path}").err
    path.write_bytes(path.read_bytes()[:2000])
    assert f"cannot be read as a model of {library}" in seedwise(f"{FIT} {path}").err
    pd.to_pickle({}, path)
    assert "is not a run folder, or a model file" in seedwise(f"{FIT} {path}").err


CELLS = {
    "codes": ([1, 2, 5], ["1", "2", "5"]),
    "padded codes": ([1, 2, 50], ["001", "002", "050"]),
    "markers": (["NA", "?", "EU"], ["NA", "?", "EU"]),
    "missing as text": (["nan", "a", "b"], ["", "a", "b"]),
    "booleans": ([True, False, False], ["TRUE", "FALSE", "FALSE"]),
}


@pytest.mark.parametrize(
    ("library", "case"), [(n, c) for n in FILES for c in CELLS if (n, c) != ("xgboost", "booleans")]
)
def test_a_file_gets_its_levels_as_it_had_them(seedwise, rng, library, case):
    which, (levels, cells) = rng.integers(3, size=600), CELLS[case]
    X = pd.DataFrame({"debt": rng.random(600), "region": np.array(levels)[which]})
    y = (X.debt + (which == 0) - 0.5 * (which == 1) + 0.3 * rng.normal(size=600) > 0.7).astype(int)
    X.assign(region=np.array(cells)[which], bad=y, w=1).to_csv("march.csv", index=False)
    X = X if library == "catboost" else X.astype({"region": "category"})
    if library == "xgboost":  # XGBoost drops the levels from a slice of its rounds.
        model = estimator(library, early_stopping_rounds=2)
        model.fit(X[:400], y[:400], eval_set=[(X[400:], y[400:])], verbose=False)
    else:
        model = estimator(library).fit(X, y)
    getattr(model, "booster_", model).save_model(path := FILES[library])
    report = seedwise(f"flips {path} {path} --data march.csv --truth bad --json").json
    assert report["old_score"] == pytest.approx(log_loss(y, model.predict_proba(X)), rel=1e-5)

    Path("p.json").write_text(json.dumps(PARAMS[library]))
    report = seedwise(f"{FIT} {path} --params p.json --loss-budget 0.5").json
    assert "other_recipe" not in codes(report) or case == "missing as text", report["findings"]
    assert seedwise(f"flips {path} march --data march.csv --json").json["rate"] < 0.03


def test_lightgbms_integer_codes_stay_the_same_numbers(seedwise):
    table = TABLE.assign(region=10 * pd.factorize(TABLE.region)[0] + 13)
    table.to_csv("march.csv", index=False)
    X = table[LOAN_FEATURES]
    old = estimator("lightgbm").fit(X[:800], OLD.bad, categorical_feature=["region"])
    old.booster_.save_model("old.txt")
    assert seedwise(f"{FIT} old.txt").json["fit"]["shipment"]["student"]["start"] == "anchor"
    assert seedwise("export march --format native --out new.txt").code == 0
    expected = load_run(Path("march")).model.predict_proba(table)[:, 1]
    np.testing.assert_allclose(
        lightgbm.Booster(model_file="new.txt").predict(X.to_numpy()), expected
    )


@pytest.mark.parametrize("library", FILES)
def test_a_file_that_had_45_is_not_given_45_percent_as_a_fraction(seedwise, library):
    model = estimator(library).fit(rows_for(library, OLD.assign(debt=100 * OLD.debt)), OLD.bad)
    getattr(model, "booster_", model).save_model(path := FILES[library])
    NEW.assign(debt=NEW.debt.map("{:.1%}".format)).to_csv("applicants.csv", index=False)
    assert "such as 45 for 45%" in seedwise(f"flips {path} {path} --data applicants.csv").err
    in_service(library)
    assert seedwise(f"flips {path} {path} --data applicants.csv").code == 0
    assert (
        "needs 'age', which the new model does not get" in seedwise(f"{FIT} {path} --drop age").err
    )
