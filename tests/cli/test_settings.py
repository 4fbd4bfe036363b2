"""``fit`` with the user's own columns, settings, weights and offsets."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score

import seedwise as sw
from seedwise.io.models import TRUSTED
from seedwise.io.runs import load_run
from seedwise.learners.base.fitted import Unwrapped

from tests.samples import LOAN_FEATURES, loan_features, loans

pytestmark = pytest.mark.usefixtures("small_students")

QUICK = "-n 2 --strategy central"
LOANS = loans()


@pytest.fixture
def fit(seedwise):
    def run(model, params, options=QUICK, table=LOANS, out="run"):
        table.to_csv("t.csv", index=False)
        line = f"fit t.csv --target bad --out {out} --overwrite --json {options}"
        if params is not None:
            Path("p.json").write_text(json.dumps(params))
            line += f" --model {model} --params p.json"
        return seedwise(line + " --drop w" * ("w" in table and "--weight" not in options))

    return run


def saved(folder="run"):
    return load_run(Path(folder)).model


def learner(folder="run"):
    return Unwrapped.of(saved(folder)).learner


def note(report, code):
    return next(finding["message"] for finding in report["findings"] if finding["code"] == code)


def steps(model, column, values, label=1):
    """How each row's probability of a class changes from one value of a column to the next."""
    place = [*model.classes_].index(label)
    rows = LOANS[:40]
    return np.diff(
        [model.predict_proba(rows.assign(**{column: v}))[:, place] for v in values], axis=0
    )


@pytest.mark.parametrize("model", ["boosting", "lightgbm", "xgboost", "catboost"])
def test_a_booster_gets_the_columns_by_name_and_in_order(fit, model):
    assert fit(model, {"n_estimators": 5}).code == 0
    rows = saved()[:-1].transform(LOANS)
    assert [name.replace("_", " ") for name in rows] == LOAN_FEATURES
    assert rows["region"].dtype == "category"
    np.testing.assert_array_equal(rows.iloc[:, 0], LOANS["yearly income"])


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("lightgbm", {"monotone_constraints": [0, 0, 0, -1]}),
        ("lightgbm", {"mc": "0,0,0,-1"}),
        ("xgboost", {"monotone_constraints": "(0,0,0,-1)"}),
        ("xgboost", {"monotone_constraints": {"Age": -1.0}}),
        ("catboost", {"monotone_constraints": "age:-1"}),
        ("boosting", {"monotonic_cst": {"age": -1}}),
    ],
)
def test_a_monotone_constraint_binds_the_column_that_it_means(fit, model, params):
    report = fit(model, params | {"n_estimators": 25}, "-n 2 --strategy distill").json
    assert note(report, "monotone") == "The probability of 1 can only fall with 'age'."
    assert steps(saved(), "age", range(18, 80, 4)).max() <= 1e-7
    assert steps(saved(), "debt", [0.1, 0.9]).mean() > 0.2


def test_a_constraint_refers_to_the_positive_class(fit):
    table = LOANS.assign(bad=LOANS.bad.map({1: "bad", 0: "good"}))
    report = fit(
        "lightgbm", {"monotone_constraints": {"debt": 1}}, f"{QUICK} --positive bad", table
    ).json
    assert note(report, "monotone") == "The probability of 'bad' can only rise with 'debt'."
    rises = steps(saved(), "debt", np.linspace(0, 1, 20), "bad")
    assert rises.min() >= 0
    assert rises.sum(axis=0).mean() > 0.4


@pytest.mark.parametrize("model", ["lightgbm", "xgboost"])
def test_interaction_constraints_by_name(fit, model):
    groups = [["debt"], ["yearly income", "region", "age"]]
    assert fit(model, {"interaction_constraints": groups, "n_estimators": 10}).code == 0
    low, high = (
        saved().predict_proba(LOANS.assign(debt=debt)).astype(float) for debt in (0.2, 0.8)
    )
    odds_ratios = high[:, 1] / high[:, 0] / (low[:, 1] / low[:, 0])
    assert odds_ratios == pytest.approx(odds_ratios[0], rel=1e-3)
    assert odds_ratios[0] > 2


def test_the_constraints_of_a_users_own_booster_follow_the_table(fit, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("own_booster.py").write_text(
        "from lightgbm import LGBMClassifier\n"
        "def make(seed): return LGBMClassifier(monotone_constraints=[0, 0, 0, 1])\n"
    )
    assert fit(None, None, f"{QUICK} --model own_booster:make").code == 0
    assert steps(saved(), "age", range(18, 80, 4)).min() >= 0


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        (
            "lightgbm",
            {"monotone_constraints": [1, 0, 0]},
            "has 3 values, but the model learns from 4",
        ),
        ("lightgbm", {"monotone_constraints": {"dept": 1}}, "Did you mean 'debt'?"),
        ("lightgbm", {"monotone_constraints": {"region": 1}}, "which holds categories"),
        ("lightgbm", {"monotone_constraints": {"debt": 2}}, "Give 1, -1 or 0"),
        ("lightgbm", {"monotone_constraints": 1}, "names no columns"),
        ("lightgbm", {"interaction_constraints": [[0, 1]]}, "seedwise left out 'loan_id'"),
        ("forest", {"monotonic_cst": [0, 0, 0, 1]}, "cannot be placed"),
        ("boosting", {"interaction_cst": [["debt"]]}, "on other columns"),
        ("lightgbm", {"num_leafs": 4}, "Did you mean 'num_leaves'?"),
        ("lightgbm", {"eta": 0.1, "learning_rate": 0.2}, "are one setting"),
        ("lightgbm", {"machines": "a:1"}, "cannot train with 'machines'"),
        ("linear", {"class_weight": {"yes": 2}}, "names the class 'yes'"),
        ("lightgbm", {"objective": "multiclass", "num_class": 3}, "the table has 2 classes"),
        ("linear", [1], "does not hold one set of settings"),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused_before_training(fit, model, params, message):
    result = fit(model, params)
    assert (result.code, message in result.err, "Training" in result.err) == (2, True, False)


@pytest.mark.parametrize(
    "params",
    [
        {"num_leaves": 5.0, "eta": 0.2, "num_boost_round": 7, "seed": 3, "verbose": 1},
        {"best_value": 0.9, "params": {"max_leaves": 5, "learning_rate": 0.2, "n_estimators": 7}},
        {"model__num_leaves": 5, "param_model__learning_rate": 0.2, "params_n_estimators": 7},
    ],
)
def test_settings_as_tuners_write_them(fit, params):
    assert fit("lightgbm", params).code == 0
    own = learner()
    assert (own.num_leaves, own.learning_rate, own.booster_.num_trees()) == (5, 0.2, 7)


def test_settings_can_name_a_column_of_codes_as_categorical(fit):
    table = LOANS.assign(branch=LOANS.age % 5 * 10)
    report = fit("lightgbm", {"categorical_feature": ["branch"]}, table=table).json
    assert report["fit"]["contract"]["text"] == ["region", "branch"]


def test_an_anchored_run_keeps_the_settings_and_weights_whatever_the_column_order(fit):
    params = {"n_estimators": 20, "monotone_constraints": [0, 0, 0, -1]}
    old = fit("lightgbm", params, "-n 2 --weight w", LOANS[:550], "old").json["fit"]
    new = fit(None, None, "-n 2 --anchor old --weight w", LOANS.iloc[:, ::-1]).json["fit"]
    assert new["contract"]["params"] == old["contract"]["params"]
    assert new["shipment"]["student"]["start"] == "anchor"
    assert steps(saved(), "age", range(18, 80, 4)).max() <= 1e-7
    assert (
        "another order"
        in fit("lightgbm", params, "--anchor old --weight w", LOANS.iloc[:, ::-1]).err
    )
    assert "weighted by 'w'" in fit(None, None, "--anchor old", LOANS.drop(columns="w")).err


@pytest.mark.parametrize("model", ["linear", "boosting", "xgboost", "catboost", "mlp"])
def test_weights_move_the_base_rate_as_they_should(fit, model):
    table = LOANS.assign(w=np.where(LOANS.bad, 1, 9), debt=LOANS.age % 2)[
        ["debt", "w", "bad", "loan_id"]
    ]
    params = {"learning_rate_init": 0.05} if model == "mlp" else {}
    params |= {"iterations": 30} if model == "catboost" else {}
    report = fit(model, params, f"{QUICK} --weight w --id loan_id", table).json
    assert report["fit"]["contract"]["numeric"] == ["debt"]
    expected = np.average(table.bad, weights=table.w)
    assert saved().predict_proba(table)[:, 1].mean() == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(("value", "message"), [(-1, "is negative"), (None, "is missing")])
def test_a_bad_weight_is_named(fit, value, message):
    result = fit("linear", {}, "--weight w", LOANS.assign(w=[1, value, *LOANS.w[2:]]))
    assert "data row 2, column 'w'" in result.err
    assert message in result.err


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("lightgbm", {"objective": "poisson", "num_leaves": 4, "learning_rate": 0.3}),
        ("xgboost", {"objective": "count:poisson", "max_depth": 2}),
        ("catboost", {"loss_function": "Poisson", "depth": 2, "learning_rate": 0.2}),
    ],
)
def test_an_offset_is_learnt_with_predicted_with_and_exported(fit, seedwise, rng, model, params):
    exposure, x = rng.uniform(0.2, 2, 1500), rng.integers(0, 2, 1500)
    rates = exposure * np.where(x, 1.2, 0.4)
    table = pd.DataFrame({"x": x, "log years": np.log(exposure), "bad": rng.poisson(rates)})
    table = table.rename(columns={"log years": "e"}).assign(row_id=range(1500))
    report = fit(model, params | {"n_estimators": 60}, "-n 2 --offset e --id row_id", table).json
    assert report["fit"]["contract"]["task"] == "regression"
    assert seedwise("predict run t.csv --out p.csv").code == 0
    most_likely = np.bincount(x, table.bad) / np.bincount(x, exposure)
    np.testing.assert_allclose(
        pd.read_csv("p.csv").prediction, exposure * most_likely[x], rtol=0.05
    )
    assert not hasattr(skops.io.load("run/model.skops", trusted=[*TRUSTED]), "predict")
    assert seedwise("export run --format onnx --out m.onnx --data t.csv").code == 0
    assert "does not add the offset" in seedwise("export run --format native --out m.json").out
    assert "cannot hold the offset" in seedwise("export run --format mlflow --out m").err
    assert seedwise("flips m.json run --data t.csv --offset e --json").json["rmse"] < 1e-6
    assert "Pass --offset e or --offset none" in seedwise("flips m.json run --data t.csv").err
    table.drop(columns="e").to_csv("new.csv", index=False)
    assert "has no column 'e'" in seedwise("predict run new.csv --out q.csv").err


def test_a_model_without_offsets_says_which_have_them(fit):
    assert "Use --model xgboost, lightgbm or catboost" in fit(None, None, "--offset debt").err


def test_early_stopping_chooses_the_rounds_that_lightgbm_does(fit):
    params = {"n_estimators": 500, "early_stopping_rounds": 10, "num_leaves": 4}
    rounds = fit("lightgbm", params).json["fit"]["contract"]["stopped"]["num_iterations"]
    held, X = LOANS.loan_id.isin(sw.Pool.load("run").ids.astype(int)), loan_features(LOANS)
    own = LGBMClassifier(**params, verbose=-1)
    own.fit(X[~held], LOANS.bad[~held], eval_X=X[held], eval_y=LOANS.bad[held])
    assert rounds == own.best_iteration_ == learner().booster_.num_trees() < 400


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("lightgbm", {"early_stopping_rounds": 5, "max_depth": 2, "class_weight": {"bad": 2}}),
        ("xgboost", {"early_stopping_rounds": 5, "max_depth": 2}),
        ("catboost", {"early_stopping_rounds": 5, "depth": 2, "learning_rate": 0.3}),
        ("boosting", {"early_stopping": True, "max_depth": 2}),
    ],
)
def test_an_anchored_run_keeps_the_rounds_that_early_stopping_chose(fit, model, params):
    table = LOANS.assign(bad=LOANS.bad.map({1: "bad", 0: "good"}))
    old = fit(model, params | {"n_estimators": 300}, "-n 2 --weight w", table[:590], "old").json
    new = fit(None, None, "-n 2 --anchor old --weight w", table).json["fit"]
    assert 3 < max(new["contract"]["stopped"].values()) < 200
    assert new["contract"]["stopped"] == old["fit"]["contract"]["stopped"]
    assert new["shipment"]["student"]["start"] == "anchor"


@pytest.mark.parametrize("model", ["lightgbm", "xgboost", "boosting", "linear"])
def test_a_column_of_200_levels_keeps_its_signal(fit, rng, model):
    shop, effect = rng.integers(200, size=12_000), 2 * rng.normal(size=200)
    names = np.array([chr(0x4E00 + number) for number in range(200)])  # XGBoost confuses these.
    table = pd.DataFrame({"shop": names[shop], "bad": effect[shop] + rng.logistic(size=12_000) > 0})
    params = {} if model == "linear" else {"n_estimators": 30}
    assert fit(model, params, table=table[:9000]).code == 0
    new, best = table[9000:], roc_auc_score(table.bad[9000:], effect[shop[9000:]])
    assert roc_auc_score(new.bad, saved().predict_proba(new)[:, 1]) > best - 0.02


def test_new_settings_and_another_positive_class_leave_the_anchors_constraint_in_force(fit):
    assert (
        fit("lightgbm", {"monotone_constraints": {"age": -1}}, table=LOANS[:500], out="old").code
        == 0
    )
    report = fit("lightgbm", {"n_estimators": 30}, f"{QUICK} --anchor old --positive 0").json
    assert "'monotone_constraints' is kept" in note(report, "settings_kept")
    assert note(report, "monotone") == "The probability of 0 can only rise with 'age'."
    assert steps(saved(), "age", range(18, 80, 4)).max() <= 0
    assert fit("lightgbm", {"monotone_constraints": None}, f"{QUICK} --anchor old").code == 0
    assert steps(saved(), "age", range(18, 80, 4)).max() > 0


@pytest.mark.parametrize(
    ("params", "options"), [({"scale_pos_weight": 8}, ""), ({}, "--offset debt")]
)
def test_what_acts_on_the_class_that_sorts_last_is_refused_for_the_other(fit, params, options):
    table = LOANS.assign(bad=LOANS.bad.map({1: "bad", 0: "good"}))
    assert (
        "But the positive class is 'bad'"
        in fit("lightgbm", params, f"{options} --positive bad", table).err
    )
    assert "'good' counts as positive" in note(
        fit("lightgbm", params, f"{QUICK} {options}", table).json, "positive_class"
    )


def test_a_level_called_na_stays_one_in_a_month_without_it(fit):
    table = LOANS.assign(region=LOANS.region.map({"east": "NA", "west": "EU", "north": "APAC"}))
    assert fit("linear", {}, table=table, out="old").code == 0
    report = fit(None, None, "-n 2 --anchor old", table[table.region != "NA"]).json["fit"]
    assert report["contract"]["with_na"] == ["region"]
    assert report["shipment"]["student"]["anchor_weight"] is not None
