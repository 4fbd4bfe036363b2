"""The stacked trainer against scikit-learn's own ``fit``."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.kernel_approximation import RBFSampler
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.neural_network._multilayer_perceptron import BaseMultilayerPerceptron
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import seedwise as sw

from tests.versions import is_older

X, Y = make_classification(161, 6, n_informative=4, n_classes=3, random_state=0)
TARGETS = {
    "binary": np.array(["no", "yes"])[Y % 2],
    "multiclass": Y,
    "multilabel": (X[:, :3] > 0).astype(int),
    "regression": X[:, 0] * X[:, 1],
    "counts": np.exp(X[:, 0] / 3).round(),
}
SMALL = {"hidden_layer_sizes": (7, 5), "max_iter": 25, "batch_size": 40}


def stacked(model, x, y, **options):
    """The members, trained while scikit-learn's own training loop is out of reach."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BaseMultilayerPerceptron, "_fit_stochastic", None)
        return sw.train(model, x, y, x[:20], n=3, n_jobs=1, **options).models


def assert_equal_fits(ours, theirs):
    assert vars(ours).keys() == vars(theirs).keys()
    for a, b in zip(
        ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True
    ):
        np.testing.assert_allclose(a, b, rtol=0, atol=1e-10)
        assert a.flags.c_contiguous
        assert a.base is None
    np.testing.assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-10)
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)
    assert ours.validation_scores_ == pytest.approx(theirs.validation_scores_)


def network(task, **settings):
    if task in ("regression", "counts"):
        loss = "poisson" if task == "counts" else "squared_error"
        return MLPRegressor(loss=loss, **SMALL | settings)
    return MLPClassifier(**SMALL | settings)


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize("solver", ["sgd", "adam"])
@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
def test_members_equal_their_own_fit(task, solver, activation):
    for member in stacked(network(task, solver=solver, activation=activation), X, TARGETS[task]):
        assert_equal_fits(member, clone(member).fit(X, TARGETS[task]))


STOPPING = {"tol": 0.01, "n_iter_no_change": 2, "learning_rate_init": 0.02, "max_iter": 80}


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize(
    "settings",
    [
        STOPPING,
        STOPPING | {"early_stopping": True, "validation_fraction": 0.3},
        STOPPING | {"solver": "sgd", "learning_rate": "adaptive"},
        {"solver": "sgd", "learning_rate": "invscaling", "nesterovs_momentum": False},
        {"solver": "sgd", "momentum": 0, "alpha": 0},
        {"alpha": 3.0, "shuffle": False, "beta_1": 0.5},
        {"hidden_layer_sizes": (), "batch_size": "auto"},
        {"hidden_layer_sizes": 1, "batch_size": 7, "max_iter": 3},
    ],
)
def test_settings_and_stopping_rules(task, settings):
    if task == "binary" and settings.get("early_stopping") and is_older("scikit-learn", "1.9"):
        pytest.skip("its own fit cannot stop early on text labels")
    for member in stacked(network(task, **settings), X, TARGETS[task]):
        assert_equal_fits(member, clone(member).fit(X, TARGETS[task]))


def test_members_stop_on_their_own():
    assert len({m.n_iter_ for m in stacked(network("binary", **STOPPING), X, Y)}) > 1


@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_partial_fit_goes_on_as_it_would_have(solver):
    member = stacked(network("multiclass", solver=solver), X, Y)[1]
    twin = clone(member).fit(X, Y)
    assert_equal_fits(member.partial_fit(X, Y), twin.partial_fit(X, Y))


@pytest.mark.parametrize(
    "steps", [[], [StandardScaler()], [StandardScaler(), RBFSampler(n_components=9, gamma=0.1)]]
)
def test_at_the_end_of_a_pipeline(steps):
    frame, y = pd.DataFrame(X).add_prefix("x"), 1000 * TARGETS["regression"]
    learner = TransformedTargetRegressor(network("regression"), transformer=StandardScaler())
    for member in stacked(make_pipeline(*steps, learner), frame, y):
        twin = clone(member).fit(frame, y)
        np.testing.assert_allclose(member.predict(frame), twin.predict(frame), atol=1e-7)
        assert not hasattr(member[-1].regressor, "coefs_")
        assert vars(member[-1]).keys() == vars(twin[-1]).keys()


def test_members_with_their_own_rows_and_settings():
    def make(seed):
        return network("multiclass", alpha=seed % 2)

    for member in stacked(make, X, Y, vary="subsample"):
        rows = np.sort(np.random.default_rng(member.random_state).choice(161, 153, replace=False))
        assert_equal_fits(member, clone(member).fit(X[rows], Y[rows]))


def test_float32_stays_float32():
    member = stacked(network("multiclass"), X.astype("f4"), Y)[0]
    twin = clone(member).fit(X.astype("f4"), Y)
    assert member.coefs_[0].dtype == np.float32
    np.testing.assert_allclose(member.coefs_[0], twin.coefs_[0], atol=1e-4)


class Doubled(MLPClassifier):
    def _backprop(self, *arguments):
        loss, weights, biases = super()._backprop(*arguments)
        return loss, [2 * w for w in weights], biases


@pytest.mark.parametrize(
    ("model", "x", "fit_params"),
    [
        (MLPClassifier(solver="lbfgs", **SMALL), X, {}),
        (Doubled(solver="sgd", **SMALL), X, {}),
        (MLPClassifier(**SMALL), sparse.csr_array(X), {}),
        (MLPClassifier(**SMALL), X, {"sample_weight": Y + 1.0}),
    ],
)
def test_what_the_stack_does_not_cover_is_fitted_plainly(model, x, fit_params):
    member = sw.train(model, x, Y, x, n=2, fit_params=fit_params).models[1]
    np.testing.assert_array_equal(member.coefs_[0], clone(member).fit(x, Y, **fit_params).coefs_[0])


def test_divergence_names_the_members():
    with pytest.raises(sw.InputError, match=r"member_0 .and 2 more. failed.*diverged"):
        stacked(network("regression", solver="sgd", activation="identity"), 1e3 * X, X[:, 0])
