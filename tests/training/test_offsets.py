"""A model that is fitted with offsets is scored, distilled and anchored with them."""

import numpy as np
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import softmax
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBClassifier, XGBRegressor

import seedwise as sw

pytestmark = pytest.mark.usefixtures("small_students")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1200, 4))
EXPOSURE = np.log(RNG.uniform(20, 200, 1200))
COUNTS = RNG.poisson(np.exp(EXPOSURE + 0.3 * X[:, 0] - 3))
PRIORS = 2 * RNG.normal(size=(1200, 3))
CLASSES = (PRIORS + X[:, :3] + RNG.gumbel(size=(1200, 3))).argmax(axis=1)
OLD, NEW = slice(700), slice(700, None)
XGBOOST = XGBRegressor(
    n_estimators=40, eta=0.5, max_depth=2, objective="count:poisson", subsample=0.6
)
LIGHTGBM = {"n_estimators": 30, "num_leaves": 4, "learning_rate": 0.3, "colsample_bytree": 0.7}

# The model, the offset's name, the target, the offset, and how the library's own user predicts.
CASES = {
    "xgboost": (
        *(XGBOOST, "base_margin", COUNTS, EXPOSURE),
        lambda model, rows, offset: model.predict(rows, base_margin=offset),
    ),
    "xgboost binary": (
        XGBClassifier(n_estimators=20, max_depth=2, subsample=0.6),
        *("base_margin", (CLASSES == 0).astype(int), PRIORS[:, 0]),
        lambda model, rows, offset: model.predict_proba(rows, base_margin=offset),
    ),
    "lightgbm pipeline": (
        make_pipeline(FunctionTransformer(np.tanh), LGBMRegressor(objective="poisson", **LIGHTGBM)),
        *("lgbmregressor__init_score", COUNTS, EXPOSURE),
        lambda model, rows, offset: model.predict(rows) * np.exp(offset),
    ),
    "lightgbm classes": (
        *(LGBMClassifier(**LIGHTGBM), "init_score", CLASSES, PRIORS),
        lambda model, rows, offset: softmax(model.predict(rows, raw_score=True) + offset, axis=1),
    ),
    "catboost": (
        *(CatBoostRegressor(iterations=30, depth=3), "baseline", COUNTS, np.exp(EXPOSURE - 3)),
        lambda model, rows, offset: model.predict(rows) + offset,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_pools_and_students_predict_with_the_offsets(case):
    model, name, y, offset, served = CASES[case]
    holdout = X[NEW], y[NEW], offset[NEW]
    pool = sw.train(model, X[OLD], y[OLD], holdout, 4, "bootstrap", fit_params={name: offset[OLD]})
    expected = np.array([served(member, X[NEW], offset[NEW]) for member in pool.models])
    np.testing.assert_allclose(pool.predictions, expected, rtol=1e-5, atol=1e-6)

    student = sw.distill(pool, X[OLD], offset=offset[OLD], holdout=holdout)
    distance = np.square(served(student.model, X[NEW], offset[NEW]) - expected.mean(axis=0))
    assert student.distance == pytest.approx(distance.sum() / 500, rel=1e-3)
    assert distance.mean() < 0.7 * expected.var(axis=0).mean()
    with pytest.raises(sw.InputError, match="fitted with offsets"):
        sw.distill(pool, X[OLD])

    mean = sw.combine(pool)
    method = getattr(mean, "predict_proba", mean.predict)
    np.testing.assert_allclose(method(X[NEW], offset[NEW]), expected.mean(axis=0), 1e-5, 1e-6)
    with pytest.raises(sw.InputError, match="fitted with offsets"):
        method(X[NEW])


def test_lightgbms_flat_list_of_offsets_gives_the_same_members_as_a_table_of_them():
    flat, table = (
        sw.train(LGBMClassifier(n_estimators=3), X, CLASSES, ShuffleSplit(1), 2, fit_params=params)
        for params in ({"init_score": PRIORS.T.ravel()}, {"init_score": PRIORS})
    )
    np.testing.assert_array_equal(flat.predictions, table.predictions)


def test_a_splitter_holds_out_each_row_with_its_offset():
    pool = sw.train(XGBOOST, X, COUNTS, ShuffleSplit(1), 2, fit_params={"base_margin": EXPOSURE})
    expected = pool.models[0].predict(X[pool.ids], base_margin=EXPOSURE[pool.ids])
    np.testing.assert_array_equal(pool.predictions[0], expected)


def test_a_stable_model_is_anchored_and_served_with_offsets(monkeypatch):
    # An anchor spends no uncertain gain, and a single fold leaves all of it uncertain.
    monkeypatch.setattr("seedwise.ship.candidates.validation._ROWS_TO_SCORE", 1500)
    old = clone(XGBOOST).fit(X[:600], COUNTS[:600], base_margin=EXPOSURE[:600])
    before = old.predict(X[NEW], base_margin=EXPOSURE[NEW])
    moves = []
    for anchor in (old, None):
        stable = sw.StableRegressor(XGBOOST, 4, anchor=anchor, loss_budget=0.1)
        stable.fit(X[OLD], COUNTS[OLD], base_margin=EXPOSURE[OLD])
        now = stable.predict(X[NEW], offset=EXPOSURE[NEW])
        np.testing.assert_array_equal(now, stable.model_.predict(X[NEW], base_margin=EXPOSURE[NEW]))
        assert now.mean() == pytest.approx(COUNTS[NEW].mean(), rel=0.06)
        assert [finding.code for finding in stable.result_.findings] == ["offset"]
        assert stable.score(X[NEW], COUNTS[NEW], offset=EXPOSURE[NEW]) == r2_score(COUNTS[NEW], now)
        with pytest.raises(sw.InputError, match="fitted with offsets"):
            stable.score(X[NEW], COUNTS[NEW])
        moves.append(np.abs(now - before).mean())
    assert moves[0] < moves[1] / 2


def test_an_anchor_that_cannot_take_the_offsets_is_set_aside():
    stable = sw.StableRegressor(XGBOOST, 2, anchor=PoissonRegressor().fit(X, COUNTS))
    with pytest.warns(UserWarning, match="cannot be given the offsets"):
        stable.fit(X, COUNTS, base_margin=EXPOSURE)


def test_an_audit_scores_with_the_offsets():
    test, params = (X[NEW], COUNTS[NEW], EXPOSURE[NEW]), {"base_margin": EXPOSURE[OLD]}
    options = {"n": 2, "repeats": 3, "strategies": ["best", "ensemble"], "fit_params": params}
    audit = sw.audit(XGBOOST, X[OLD], COUNTS[OLD], test, **options)
    assert audit.table["score"].max() < 1.3  # The Poisson deviance of the truth is about 1.
    assert "cannot be given offsets" in audit.findings[0].message


@pytest.mark.parametrize(
    ("model", "holdout", "offset", "cause"),
    [
        (XGBOOST, (X, COUNTS), EXPOSURE, "hold-out has none"),
        (XGBOOST, (X, COUNTS, EXPOSURE), None, "not fitted with offsets"),
        (XGBOOST, (X, COUNTS, EXPOSURE[1:]), EXPOSURE, "offsets have shape"),
        (XGBOOST, ShuffleSplit(), PRIORS.ravel(), "offsets have shape"),
        (CalibratedClassifierCV(XGBClassifier()), ShuffleSplit(), EXPOSURE, "when it predicts"),
        (LGBMClassifier(sigmoid=2), ShuffleSplit(), EXPOSURE, "when it predicts"),
    ],
)
def test_offsets_that_could_not_be_scored_with_are_refused(model, holdout, offset, cause):
    with pytest.raises(sw.InputError, match=cause):
        sw.train(model, X, COUNTS, holdout, fit_params={"base_margin": offset})
