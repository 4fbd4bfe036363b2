"""Each family's student at its real settings. Other tests shrink them with ``small_students``."""

import lightgbm
import numpy as np
import pytest
from catboost import CatBoostRegressor
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import SGDRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from xgboost import XGBClassifier

import seedwise as sw

ALL, CLASSES = make_classification(900, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=0)
VALUES = ALL[:, 0] + np.sin(2 * ALL[:, 1]) + np.random.default_rng(0).normal(size=900)
TASKS = {"binary": CLASSES % 2, "multiclass": CLASSES, "regression": VALUES}
X, NEW = ALL[:400], ALL[400:]

MLP = {"hidden_layer_sizes": (24, 12), "max_iter": 60, "learning_rate_init": 0.01}
XGBOOST = XGBClassifier(n_estimators=30, max_depth=4, subsample=0.7)
LIGHTGBM = {"n_estimators": 30, "num_leaves": 12, "subsample": 0.6, "subsample_freq": 1}
HISTOGRAM = HistGradientBoostingClassifier(max_iter=30, max_leaf_nodes=12, max_features=0.5)


def outputs(model):
    return np.reshape(getattr(model, "predict_proba", model.predict)(NEW), (len(NEW), -1))


def pool_of(model, task, seed=0):
    return sw.train(model, X, TASKS[task][:400], NEW, n=8, seed=seed, n_jobs=1)


@pytest.mark.parametrize(
    ("model", "task", "limit"),
    [
        (MLPClassifier(**MLP), "multiclass", 0.25),
        (MLPRegressor(**MLP), "regression", 0.12),
        (XGBOOST, "multiclass", 0.6),
        (lightgbm.LGBMClassifier(**LIGHTGBM), "binary", 0.45),
        (lightgbm.LGBMClassifier(**LIGHTGBM), "multiclass", 0.45),
        (lightgbm.LGBMRegressor(**LIGHTGBM), "regression", 0.6),
        (CatBoostRegressor(iterations=40, depth=4), "regression", 0.65),
        (HISTOGRAM, "binary", 0.8),
        (GradientBoostingRegressor(n_estimators=25, subsample=0.5), "regression", 0.55),
        (RandomForestClassifier(5), "multiclass", 0.8),
        (SGDRegressor(), "regression", 0.01),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else None,
)
def test_the_student_is_much_nearer_the_mean_than_the_central_member(model, task, limit):
    """Each limit is a little above the measured ratio of the two squared distances."""
    pool = pool_of(model, task)
    student, mean = sw.distill(pool, X), pool.outputs().mean(axis=0)
    own, member = (
        np.square(outputs(m) - mean).mean() for m in (student.model, sw.select(pool).model)
    )
    assert own < limit * member
    assert student.faults == ()


@pytest.mark.parametrize(
    ("model", "least"), [(MLPClassifier(**MLP), 0.85), (XGBOOST, 0.7)], ids=["mlp", "xgboost"]
)
def test_students_of_independent_pools_are_nearly_as_steady_as_the_pools(model, least):
    pools = [pool_of(model, "binary", seed) for seed in range(3)]
    students = [outputs(sw.distill(p, X, seed=i).model) for i, p in enumerate(pools)]
    members = np.array([pool.outputs() for pool in pools])
    plain, ensemble, student = (
        np.var(p, 0, ddof=1).mean() for p in (members, members.mean(1), students)
    )
    assert (plain - student) / (plain - ensemble) > least


def test_an_anchor_whose_predict_gives_probabilities_is_followed():
    settings = {"objective": "binary", "verbosity": -1, "num_threads": 1}
    old = lightgbm.train(settings, lightgbm.Dataset(X[:360], TASKS["binary"][:360]), 30)
    pool = pool_of(XGBOOST, "binary")
    anchored, free = (outputs(sw.distill(pool, X, a).model)[:, 1] for a in (old, None))
    assert np.abs(anchored - old.predict(NEW)).mean() < 0.9 * np.abs(free - old.predict(NEW)).mean()
