import sys

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

import seedwise as sw
from seedwise.learners.base.identity import fingerprint, stacking_key
from seedwise.learners.common.settings import ignores_seed, limit_threads, same_recipe
from seedwise.learners.registry import build
from seedwise.training.members import plan_members

X, Y = make_classification(300, 8, random_state=0)


def test_every_nested_step_and_splitter_gets_its_own_integer():
    forest = RandomForestClassifier(random_state=np.random.RandomState(0))
    calibrated = CalibratedClassifierCV(forest, cv=KFold(shuffle=True, random_state=1))
    model = make_pipeline(PCA(), calibrated)
    seeds = [
        seed
        for m in (member.model for member in plan_members(model, 3, 0))
        for seed in (m[0].random_state, m[1].estimator.random_state, m[1].cv.random_state)
    ]
    assert {type(seed) for seed in seeds} == {int}
    assert len(set(seeds)) == 9
    assert (model[0].random_state, calibrated.cv.random_state) == (None, 1)


def test_a_function_keeps_the_seeds_it_sets():
    member = plan_members(
        lambda s: make_pipeline(PCA(), RandomForestClassifier(random_state=s)), 1, 0
    )[0]
    assert member.model[1].random_state == member.seed
    assert member.model[0].random_state is not None


@pytest.mark.parametrize("given", [{}, {"random_state": 1}, {"random_seed": 1, "silent": True}])
def test_catboost_is_seeded_and_leaves_no_trace(given, here, capfd):
    pool = sw.train(CatBoostClassifier(10, **given), X, Y, X, n=2)
    assert pool.varied == "seed"
    assert not list(here.iterdir())
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("model", "certain"),
    [
        (XGBClassifier(n_estimators=5), True),
        (XGBClassifier(n_estimators=5, colsample_bynode=0.5), False),
        (LGBMClassifier(n_estimators=5), True),
        (LGBMClassifier(n_estimators=5, subsample=0.5), True),
        (LGBMClassifier(n_estimators=5, subsample=0.5, subsample_freq=1), False),
        (LGBMClassifier(n_estimators=5, extra_trees=True), False),
        (HistGradientBoostingClassifier(max_iter=5), True),
        (HistGradientBoostingClassifier(max_iter=5, early_stopping=True), False),
        (LogisticRegression(), True),
    ],
)
def test_ignores_seed_agrees_with_real_fits(model, certain):
    first, second = sw.train(model, X, Y, X, n=2, vary="seed").predictions
    assert ignores_seed(model, len(Y)) == certain == np.array_equal(first, second)


@pytest.mark.parametrize(
    ("model", "name", "threads"),
    [
        (XGBClassifier(), "n_jobs", 1),
        (LGBMClassifier(n_jobs=-1), "n_jobs", 1),
        (LGBMClassifier(num_threads=3), "num_threads", 3),
        (CatBoostClassifier(), "thread_count", 1),
        (RandomForestClassifier(n_jobs=2), "n_jobs", 2),
    ],
)
def test_threads_never_follow_the_machine(model, name, threads):
    model = make_pipeline(clone(model))
    assert limit_threads(model) == model[0].get_params()[name] == threads


@pytest.mark.parametrize(
    ("settings", "rows", "recipe", "stack", "state"),
    [
        ({}, 300, True, True, True),
        ({}, 200, True, True, False),
        ({"random_state": 1}, 300, True, True, False),
        ({"n_jobs": 1}, 300, True, False, False),
        ({"max_depth": 2}, 300, False, False, False),
    ],
)
def test_each_comparison_of_models_ignores_only_what_it_should(
    settings, rows, recipe, stack, state
):
    forest = RandomForestClassifier(2, random_state=0)
    first = make_pipeline(clone(forest)).fit(X, Y)
    second = make_pipeline(forest.set_params(**settings)).fit(X[:rows], Y[:rows])
    assert same_recipe(first, second) == recipe
    assert (stacking_key(first) == stacking_key(second)) == stack
    assert (fingerprint([first]) == fingerprint([second])) == state


def test_a_missing_library_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(sw.InputError, match="pip install xgboost"):
        build("xgboost", classifier=True)
