import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor

from seedwise.learners.boosting import lightgbm
from seedwise.learners.boosting.trees.evaluator import find_leaves

RNG = np.random.default_rng(0)
FULL = RNG.standard_normal((3000, 4)).round(2)
SIGNAL = FULL[:, 0] * FULL[:, 1] + FULL[:, 2]
WITH_MISSING = np.where(RNG.random(FULL.shape) < 0.1, np.nan, FULL)
X = np.column_stack([WITH_MISSING[:, :2], FULL[:, 2:]])  # The last two are complete in training.


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (LGBMClassifier(n_estimators=10), SIGNAL > 0),
        (LGBMClassifier(n_estimators=5), np.digitize(SIGNAL, [-1, 1])),
        (LGBMRegressor(n_estimators=3, num_leaves=400, min_child_samples=1), SIGNAL),
        (LGBMRegressor(n_estimators=5, objective="poisson"), np.abs(SIGNAL)),
        (LGBMRegressor(n_estimators=5), np.ones(3000)),
    ],
)
def test_rows_reach_lightgbms_own_leaves(model, y, dtype):
    model.set_params(verbose=-1, n_jobs=1).fit(X, y)
    trees = lightgbm._numeric_trees(model.booster_)
    on_cuts = np.resize(np.concatenate([[0], *(tree.thresholds for tree in trees)]), (1000, 4))
    rows = np.vstack([WITH_MISSING, np.where(abs(on_cuts) < 1e-30, 0, on_cuts.clip(-9, 9))]).astype(
        dtype
    )
    own = model.predict(rows, pred_leaf=True).reshape(len(rows), -1)
    np.testing.assert_array_equal(np.transpose(find_leaves(trees, rows)), own)
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    fast, plain = (getattr(m, method)(rows) for m in (lightgbm.FAMILY.fast_predictor(model), model))
    np.testing.assert_allclose(fast.reshape(plain.shape), plain, atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"zero_as_missing": True},
        {"linear_tree": True},
        {"sigmoid": 2},
        {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1},
    ],
)
def test_other_models_predict_for_themselves(options):
    model = LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1, **options).fit(X, SIGNAL > 0)
    fast = lightgbm.FAMILY.fast_predictor(model)
    np.testing.assert_allclose(fast.predict_proba(WITH_MISSING), model.predict_proba(WITH_MISSING))
