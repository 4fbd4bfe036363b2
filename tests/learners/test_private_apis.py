"""If a library's private API changes, only the route that needs it is lost."""

import subprocess
import sys

import numpy as np
import pytest
import sklearn
import torch
from catboost import CatBoostClassifier
from lightgbm import Booster, LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.neural_network._multilayer_perceptron import BaseMultilayerPerceptron

import seedwise as sw
from seedwise.learners.base.family import FitJob
from seedwise.learners.boosting.catboost import CatBoostTrees
from seedwise.learners.boosting.histogram import HistogramTrees
from seedwise.learners.boosting.lightgbm import LightGBMTrees
from seedwise.learners.mlp import compatibility
from seedwise.learners.network.stacking import stack_size
from seedwise.learners.registry import family_of, student_fitter_of

pytestmark = pytest.mark.usefixtures("small_students")

X = np.random.default_rng(0).normal(size=(200, 4))
Y = X[:, 0] > X[:, 1]
MLP = MLPClassifier((4,), max_iter=5)
OPTIMISERS = "sklearn.neural_network._stochastic_optimizers"


@pytest.fixture
def new_release(monkeypatch):
    monkeypatch.setattr(sklearn, "__version__", "9.0.0")
    compatibility._release_is_compatible.cache_clear()
    yield
    compatibility._release_is_compatible.cache_clear()


def assert_fitted_one_by_one():
    with pytest.warns(UserWarning, match="fitted one by one"):
        member = sw.train(MLP, X, Y, X, n=2, n_jobs=1).models[1]
    np.testing.assert_array_equal(member.coefs_[0], clone(member).fit(X, Y).coefs_[0])


def test_the_families_load_without_scikit_learns_private_optimisers():
    hide = f"import sys, sklearn.neural_network; sys.modules[{OPTIMISERS!r}] = None"
    subprocess.run([sys.executable, "-c", f"{hide}; import seedwise.learners.registry"], check=True)


@pytest.mark.usefixtures("new_release")
def test_mlps_are_fitted_one_by_one_without_them(monkeypatch):
    monkeypatch.setitem(sys.modules, OPTIMISERS, None)
    assert_fitted_one_by_one()


@pytest.mark.usefixtures("new_release")
def test_a_new_release_that_trains_alike_is_still_stacked():
    assert compatibility.can_stack(MLP)


@pytest.mark.usefixtures("new_release")
def test_a_new_release_that_trains_differently_is_not(monkeypatch):
    backprop = BaseMultilayerPerceptron._backprop

    def without_bias_gradients(*arguments):
        loss, weights, biases = backprop(*arguments)
        return loss, weights, [0 * bias for bias in biases]

    monkeypatch.setattr(BaseMultilayerPerceptron, "_backprop", without_bias_gradients)
    assert_fitted_one_by_one()


@pytest.mark.usefixtures("new_release")
def test_nor_is_one_with_a_new_setting(monkeypatch):
    known = compatibility._KNOWN_SETTINGS.replace("max_fun", "")
    monkeypatch.setattr(compatibility, "_KNOWN_SETTINGS", known)
    assert_fitted_one_by_one()


@pytest.mark.parametrize(
    ("adapter", "model"),
    [
        (HistogramTrees, HistGradientBoostingClassifier(max_iter=3)),
        (LightGBMTrees, LGBMClassifier(n_estimators=3)),
        (CatBoostTrees, CatBoostClassifier(3, depth=2)),
    ],
)
def test_a_booster_without_a_private_attribute_is_refitted_instead(monkeypatch, adapter, model):
    pool = sw.train(model, X, Y, X, n=2, n_jobs=1)
    assert not student_fitter_of(pool.models[0], X).refits
    monkeypatch.setattr(adapter, "private_attributes", (*adapter.private_attributes, "_renamed"))
    assert student_fitter_of(pool.models[0], X).refits
    assert type(sw.distill(pool, X).model) is type(model)


def test_a_new_lightgbm_text_format_is_not_parsed(monkeypatch):
    model = LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(X, Y)
    text = model.booster_.model_to_string().replace("version=v4", "version=v5")
    monkeypatch.setattr(Booster, "model_to_string", lambda *args, **options: text)
    assert family_of(model).read_trees(model) is None
    assert family_of(model).leaves(model) is None
    assert student_fitter_of(model, X).refits


def test_modules_are_not_stacked_if_the_optimisers_hooks_cannot_be_seen():
    def without_hooks(parameters):
        optimiser = torch.optim.SGD(parameters)
        del optimiser._optimizer_step_pre_hooks
        return optimiser

    def size(optimizer):
        model = sw.torch.Classifier(lambda: torch.nn.Linear(4, 2), optimizer=optimizer)
        return stack_size(FitJob(model, X, Y))

    assert size(torch.optim.SGD) > 1
    assert size(without_hooks) == 0
