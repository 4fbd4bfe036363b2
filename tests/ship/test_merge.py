"""A merged booster, against the mean of its members' own margins."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import seedwise as sw

pytestmark = pytest.mark.usefixtures("small_students")

RNG = np.random.default_rng(0)
ALL = pd.DataFrame(RNG.standard_normal((900, 3)), columns=list("abc"))
ALL["kind"] = pd.Categorical(RNG.choice(list("pqrstu"), 900))
VALUES = (ALL.a + ALL.b * ALL.c + ALL.kind.cat.codes % 3 + RNG.standard_normal(900)).to_numpy()
TASKS = {
    "binary": 1 * (VALUES > 1),
    "three": np.digitize(VALUES, [0, 2]),
    "counts": np.exp(VALUES / 3),
}
X, NEW = ALL[:500], ALL[500:]


def model_for(library, task, **settings):
    counts = task == "counts"
    if library == "lightgbm":
        kind = lightgbm.LGBMRegressor if counts else lightgbm.LGBMClassifier
        return kind(n_estimators=8, objective="poisson" if counts else None, **settings)
    if library == "xgboost":
        if counts:
            return xgboost.XGBRegressor(
                n_estimators=8, objective="count:poisson", enable_categorical=True, **settings
            )
        return xgboost.XGBClassifier(n_estimators=8, enable_categorical=True, **settings)
    if counts:
        return CatBoostRegressor(8, depth=3, loss_function="Poisson", cat_features=["kind"])
    return CatBoostClassifier(8, depth=3, cat_features=["kind"])


def merged(model, task, n=4, **options):
    kind = sw.StableRegressor if task == "counts" else sw.StableClassifier
    return kind(model, n, **{"strategy": "merge", **options}).fit(X, TASKS[task][:500])


def margins(model, rows=NEW):
    if isinstance(model, xgboost.XGBModel):
        return model.predict(rows, output_margin=True)
    if isinstance(model, lightgbm.LGBMModel):
        return model.predict(rows, raw_score=True)
    return model.predict(rows, prediction_type="RawFormulaVal")


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_its_margins_are_the_mean_of_its_members(library, task):
    model = model_for(library, task)
    stable = merged(model, task)
    served = pickle.loads(pickle.dumps(stable.model_))
    wanted = np.mean([margins(member) for member in stable.pool_.models], axis=0)
    np.testing.assert_allclose(margins(served), wanted, atol=1e-5)
    assert (stable.strategy_, type(served)) == ("merge", type(model))
    assert list(stable.result_.candidates["serving_cost"]) == [1, 4]
    if task == "counts":
        np.testing.assert_allclose(served.predict(NEW), np.exp(wanted), 1e-4)
    else:
        assert (
            served.classes_[served.predict_proba(NEW).argmax(1)] == np.ravel(served.predict(NEW))
        ).all()


def test_the_native_file_serves_alone_and_its_contributions_add_up(tmp_path):
    model = merged(model_for("lightgbm", "binary"), "binary").model_
    model.booster_.save_model(tmp_path / "model.txt")
    native = lightgbm.Booster(model_file=tmp_path / "model.txt")
    assert (native.num_trees(), model.get_params()["reg_lambda"]) == (32, 0)
    np.testing.assert_allclose(native.predict(NEW, pred_contrib=True).sum(axis=1), margins(model))

    model = merged(model_for("xgboost", "binary"), "binary").model_
    model.save_model(tmp_path / "model.ubj")
    native, rows = (
        xgboost.Booster(model_file=tmp_path / "model.ubj"),
        xgboost.DMatrix(NEW, enable_categorical=True),
    )
    assert native.num_boosted_rounds() == 32
    np.testing.assert_allclose(
        native.predict(rows, pred_contribs=True).sum(1), margins(model), atol=1e-5
    )


def test_a_pipeline_is_fitted_once_and_merged():
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    stable = merged(make_pipeline(encode, xgboost.XGBClassifier(n_estimators=8)), "binary")
    rows = stable.model_[0].transform(NEW)
    wanted = np.mean([margins(member[-1], rows) for member in stable.pool_.models], axis=0)
    np.testing.assert_allclose(margins(stable.model_[-1], rows), wanted, atol=1e-5)


def test_members_that_stop_early_bring_only_the_trees_that_they_use():
    model = xgboost.XGBClassifier(
        n_estimators=200, early_stopping_rounds=2, enable_categorical=True
    )
    stable = sw.StableClassifier(model, 3, "merge")
    stable.fit(X, TASKS["binary"][:500], eval_set=[(NEW, TASKS["binary"][500:])], verbose=False)
    members = stable.pool_.models
    assert stable.model_.get_booster().num_boosted_rounds() == sum(
        m.best_iteration + 1 for m in members
    )
    np.testing.assert_allclose(
        margins(stable.model_), np.mean([*map(margins, members)], 0), atol=1e-5
    )


@pytest.mark.parametrize(
    ("strategy", "size", "trees"), [("merge", 2.5, 16), ("auto", 4, 32), ("auto", 1.5, 12)]
)
def test_size_buys_trees(strategy, size, trees):
    stable = merged(model_for("xgboost", "binary"), "binary", strategy=strategy, size=size)
    assert stable.model_.get_booster().num_boosted_rounds() == trees
    assert stable.strategy_ == ("distill" if size < 2 else "merge")


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (MLPClassifier(), {}, "Only XGBoost, LightGBM and CatBoost"),
        (model_for("lightgbm", "binary"), {"size": 1.5}, "two members or more"),
        (model_for("lightgbm", "binary", linear_tree=True), {}, "more than a sum of leaves"),
    ],
)
def test_what_cannot_be_merged_exactly_is_refused(model, options, message):
    with pytest.raises(sw.InputError, match=message):
        merged(model, "binary", **options)


@pytest.mark.parametrize("strategy", ["merge", "distill"])
def test_xgboost_keeps_names_that_are_not_ascii(strategy):
    rows = X.rename(columns={"a": "größe"})
    stable = sw.StableClassifier(model_for("xgboost", "binary"), 2, strategy)
    stable.fit(rows, TASKS["binary"][:500])
    assert stable.model_.get_booster().feature_names[0] == "größe"
    assert stable.score(rows, TASKS["binary"][:500]) > 0.8


def test_a_merged_lightgbm_file_has_the_users_settings():
    saved = merged(model_for("lightgbm", "binary"), "binary").model_.booster_.model_to_string()
    assert "[extra_trees: 0]" in saved
