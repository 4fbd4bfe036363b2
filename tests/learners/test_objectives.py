"""Every objective of the three boosters is judged by its own loss, or is refused."""

import re

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from catboost import CatBoostClassifier, CatBoostRegressor
from catboost.utils import eval_metric
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import metrics
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    BaggingRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import seedwise as sw
from seedwise.learners.common.default_metric import objective_of
from seedwise.measure.scores import Scorer

pytestmark = pytest.mark.usefixtures("small_students")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(500, 4))
SIGNAL = X[:, 0] + 0.5 * X[:, 1] * X[:, 2]
TARGETS = {
    "amounts": RNG.gamma(4, np.exp(0.4 * SIGNAL)),
    "binary": (SIGNAL + RNG.normal(size=500) > 0).astype(int),
    "classes": np.digitize(SIGNAL + RNG.normal(size=500), [-0.7, 0.7]),
}
TARGETS["times"] = np.ceil(TARGETS["amounts"]) * RNG.choice([1, 1, -1], 500)
OLD, NEW = slice(300), slice(300, None)


def xgb(objective, kind=XGBRegressor, **more):
    return kind(objective=objective, n_estimators=10, max_depth=3, subsample=0.7, **more)


def lgb(objective, kind=LGBMRegressor, **more):
    return kind(objective=objective, n_estimators=10, num_leaves=6, colsample_bytree=0.7, **more)


def cat(loss, kind=CatBoostRegressor):
    return kind(loss_function=loss, iterations=10, depth=3, learning_rate=0.2)


def by_xgboost(name, root=False):
    def score(model, y):
        booster = model.get_booster().copy()
        booster.set_param("eval_metric", name)
        found = dict(re.findall(r"-(\S+):(\S+)", booster.eval(xgboost.DMatrix(X[NEW], y))))
        return float(found[name]) ** (2 if root else 1)

    return score


def by_lightgbm(name):
    def score(model, y):
        settings = {**model.booster_.params, "metric": name, "num_iterations": 1}
        raw = model.predict(X[NEW], raw_score=True)
        booster = lightgbm.Booster(settings, lightgbm.Dataset(X[NEW], y, init_score=raw))
        return booster.eval_train()[0][2]

    return score


def by_catboost(power=1):
    def score(model, y):
        raw = model.predict(X[NEW], prediction_type="RawFormulaVal")
        return eval_metric(y, raw, model.get_params()["loss_function"])[0] ** power

    return score


def by(function, **options):
    return lambda model, y: function(y, model.predict(X[NEW]), **options)


def log_loss(model, y):
    chances = model.predict_proba(X[NEW])
    return metrics.log_loss(y, chances / chances.sum(axis=1, keepdims=True))


def cox(model, y):
    """From the definition, one event at a time."""
    risk = model.predict(X[NEW])
    risk = risk if isinstance(model, XGBRegressor) else np.exp(risk)
    return np.mean([np.log(risk[abs(y) >= y[i]].sum() / risk[i]) for i in np.flatnonzero(y > 0)])


MSE, MAE = by(metrics.mean_squared_error), by(metrics.mean_absolute_error)
POISSON, GAMMA = by(metrics.mean_poisson_deviance), by(metrics.mean_gamma_deviance)
TWEEDIE, PINBALL = (
    by(metrics.mean_tweedie_deviance, power=1.3),
    by(metrics.mean_pinball_loss, alpha=0.8),
)
WORKING = [
    (xgb("reg:squarederror"), "amounts", MSE),
    (xgb("reg:absoluteerror"), "amounts", MAE),
    (xgb("reg:quantileerror", quantile_alpha=0.8), "amounts", PINBALL),
    (xgb("reg:pseudohubererror", huber_slope=5), "amounts", by_xgboost("mphe")),
    (xgb("reg:squaredlogerror"), "amounts", by(metrics.mean_squared_log_error)),
    (xgb("count:poisson"), "amounts", POISSON),
    (xgb("reg:gamma"), "amounts", GAMMA),
    (xgb("reg:tweedie", tweedie_variance_power=1.3), "amounts", TWEEDIE),
    (xgb("reg:logistic"), "binary", by(metrics.log_loss)),
    (xgb("binary:logitraw"), "binary", by(lambda y, z: np.logaddexp(0, z * (1 - 2 * y)).mean())),
    (xgb("survival:cox"), "times", cox),
    (xgb("binary:logistic", XGBClassifier), "binary", log_loss),
    (xgb("binary:hinge", XGBClassifier), "binary", by(metrics.accuracy_score)),
    (xgb("multi:softmax", XGBClassifier), "classes", log_loss),
    (lgb("l2_root"), "amounts", MSE),
    (lgb(None, loss="mae"), "amounts", MAE),
    (lgb("quantile", alpha=0.8), "amounts", PINBALL),
    (lgb("huber", alpha=2), "amounts", by_lightgbm("huber")),
    (lgb("fair", fair_c=2), "amounts", by_lightgbm("fair")),
    (lgb("mape"), "amounts", by_lightgbm("mape")),
    (lgb("poisson"), "amounts", POISSON),
    (lgb("gamma"), "amounts", GAMMA),
    (lgb("tweedie", tweedie_variance_power=1.3), "amounts", TWEEDIE),
    (lgb("xentropy"), "binary", by(metrics.log_loss)),
    (lgb("multiclassova", LGBMClassifier), "classes", log_loss),
    (cat("MAE"), "amounts", MAE),
    (cat("Quantile:alpha=0.8"), "amounts", PINBALL),
    (cat("Poisson"), "amounts", POISSON),
    (cat("Tweedie:variance_power=1.3"), "amounts", TWEEDIE),
    (cat("RMSPE"), "amounts", by_catboost(power=2)),
    *(
        (cat(loss), "amounts", by_catboost())
        for loss in (
            *("MAPE", "LogCosh", "Lq:q=1.5", "Huber:delta=2", "Expectile:alpha=0.8"),
            "LogLinQuantile:alpha=0.8",
        )
    ),
    (cat("Cox"), "times", cox),
    (cat("Focal:focal_alpha=0.3;focal_gamma=2", CatBoostClassifier), "binary", by_catboost()),
    (cat("MultiClassOneVsAll", CatBoostClassifier), "classes", log_loss),
    (HistGradientBoostingRegressor(loss="quantile", quantile=0.8, max_iter=9), "amounts", PINBALL),
    (GradientBoostingRegressor(loss="quantile", alpha=0.8, n_estimators=9), "amounts", PINBALL),
]


def named(value):
    settings = value.get_params() if hasattr(value, "get_params") else {}
    name = settings.get("objective") or settings.get("loss_function") or ""
    return getattr(name, "__name__", name)


@pytest.mark.filterwarnings("ignore:Found 'loss' in params")
@pytest.mark.parametrize(("model", "target", "oracle"), WORKING, ids=named)
def test_members_are_judged_by_their_own_loss_and_can_be_distilled(model, target, oracle):
    y = TARGETS[target]
    pool = sw.train(model, X[OLD], y[OLD], (X[NEW], y[NEW]), 3, "bootstrap", n_jobs=1)
    expected = [oracle(member, y[NEW]) for member in pool.models]
    np.testing.assert_allclose(Scorer(pool).overall.values, expected, rtol=1e-4)
    student = sw.distill(pool, X[OLD], holdout=(X[NEW], y[NEW]))
    assert objective_of(student.model) == objective_of(model)
    if named(model) in ("binary:hinge", "multiclassova", "MultiClassOneVsAll"):
        return  # These are fitted anew, which ten trees are too few for.
    assert student.distance < student.member_distance
    assert oracle(student.model, y[NEW]) < 1.01 * max(expected)


def test_a_quantile_student_stays_a_quantile_model_when_saved(tmp_path):
    y = TARGETS["amounts"]
    model = xgb("reg:quantileerror", quantile_alpha=0.9).set_params(n_estimators=30)
    stable = sw.StableRegressor(model, 3, "distill").fit(X[OLD], y[OLD], holdout=(X[NEW], y[NEW]))
    assert (y[NEW] <= stable.predict(X[NEW])).mean() == pytest.approx(0.88, abs=0.07)
    assert b"reg:quantileerror" in stable.model_.get_booster().save_raw("json")
    stable.pool_.save(tmp_path / "pool.npz", models=False)
    assert sw.compare(sw.Pool.load(tmp_path / "pool.npz")).metric == "pinball_loss(0.9)"


def logistic(y, margins):
    chance = 1 / (1 + np.exp(-margins))
    return chance - y, chance * (1 - chance)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (xgb("reg:quantileerror", quantile_alpha=[0.1, 0.9]), "several numbers"),
        (xgb("multi:softprob"), "several numbers"),
        (xgb("survival:aft"), "two bounds"),
        (xgb("binary:logitraw", XGBClassifier), "not probabilities"),
        (xgb("rank:pairwise", XGBClassifier), "not probabilities"),
        (lgb(logistic, LGBMClassifier), "not probabilities"),
        (lgb("regression", LGBMClassifier), "not probabilities"),
        (lgb("multiclass"), "several numbers"),
        (cat("MultiQuantile:alpha=0.1,0.9"), "several numbers"),
        (cat("RMSEWithUncertainty"), "several numbers"),
    ],
    ids=named,
)
def test_predictions_that_cannot_be_measured_are_refused_before_training(model, cause, monkeypatch):
    monkeypatch.setattr(type(model), "fit", lambda *args, **options: pytest.fail("It was fitted."))
    with pytest.raises(sw.InputError, match=cause):
        sw.train(make_pipeline(model), X, TARGETS["binary"], X, 2, n_jobs=1)


def test_every_objective_that_the_libraries_list_is_known_or_refused():
    def offered(model, error, pattern):
        with pytest.raises(error) as caught:
            model.fit(X, TARGETS["binary"])
        return re.findall(pattern, str(caught.value))

    def minimised(name):
        parameters = {"Lq": ":q=2", "Huber": ":delta=1", "Expectile": ":alpha=0.5"}
        loss = name + (parameters | {"Tweedie": ":variance_power=1.5"}).get(name, "")
        fitted = catboost.CatBoost({"loss_function": loss, "iterations": 1, "verbose": 0})
        try:
            fitted.set_params(allow_writing_files=False).fit(X[:40], Y, group_id=np.arange(40) // 8)
        except catboost.CatBoostError:
            return None
        return cat(loss)

    Y = TARGETS["binary"][:40]
    models = [*map(xgb, offered(xgb("?"), xgboost.core.XGBoostError, r"candidate: (\S+)"))]
    losses = offered(catboost.CatBoost({"loss_function": "?"}), catboost.CatBoostError, r"'(\w+)'")
    losses = [name for name in losses if "User" not in name]
    models += [model for model in map(minimised, losses) if model is not None]
    assert len(models) > 40
    for model in models:
        try:
            assert objective_of(model).known, named(model)
        except sw.InputError:
            continue


def test_a_custom_objective_is_not_judged_by_another_loss():
    y, model = TARGETS["binary"], xgb(logistic)
    unscored, scored = (
        sw.train(model, X[OLD], y[OLD], (X[NEW], y[NEW]), 2, metric=metric, n_jobs=1)
        for metric in (None, "cross_entropy_of_logits")
    )
    assert (unscored.y, unscored.findings[0].code) == (None, "not_scored")
    assert sw.compare(scored).metric == "cross_entropy_of_logits"
    assert sw.distill(unscored, X[OLD], holdout=(X[NEW], y[NEW])).faults == ()


@pytest.mark.parametrize(
    ("model", "metric"),
    [
        (make_pipeline(StandardScaler(), PoissonRegressor()), "mean_poisson_deviance"),
        (GridSearchCV(lgb(None), {"objective": ["quantile"]}, cv=2), "pinball_loss(0.9)"),
        (BaggingRegressor(lgb("quantile", verbose=-1), 2), "pinball_loss(0.9)"),
        (
            TransformedTargetRegressor(lgb("l1"), func=np.log, inverse_func=np.exp),
            "mean_absolute_error",
        ),
    ],
)
def test_audits_and_sources_use_the_loss_of_the_learner_inside_any_wrapper(model, metric):
    y = TARGETS["amounts"]
    rows = X[OLD], y[OLD], (X[NEW], y[NEW])
    assert sw.audit(model, *rows, repeats=3, strategies=()).metric == metric
    assert sw.sources(model, *rows, n=2, remedies=False).metric == metric


@pytest.mark.parametrize("metric", ["pinball_loss", "pinball_loss(1, 2)", "log_cosh_loss(3)"])
def test_a_loss_with_the_wrong_parameters_shows_its_form(metric):
    with pytest.raises(
        sw.InputError, match=r"Write it as (pinball_loss\(quantile\)|log_cosh_loss)\."
    ):
        sw.compare(sw.Pool(X.T, SIGNAL, "values"), metric=metric)


def test_an_ensemble_of_quantiles_is_not_judged_or_weighted_by_squared_error():
    y = np.random.default_rng(0).normal(size=2000)
    levels = np.array([[1.28], [0.3], [2.5]]) + 0.01 * np.random.default_rng(1).normal(
        size=(3, 2000)
    )
    pool = sw.Pool(levels, y, "values", metric="pinball_loss(0.9)")
    gain = sw.ensemble_gain(pool)
    assert (gain.error, gain.findings[-1].code) == (None, "gain_not_scored")
    expected = [
        metrics.mean_pinball_loss(y, p, alpha=0.9) for p in (levels.mean(axis=0), levels[0])
    ]
    np.testing.assert_allclose(sw.combine(pool).table["score"], expected)
    with pytest.raises(sw.InputError, match="minimise the squared error"):
        sw.combine(pool, "stacking")
