"""What is too large is refused before it is allocated, and odd input is named."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from torch import nn

import seedwise as sw
from seedwise import criteria

X = np.random.default_rng(0).normal(size=(2000, 4))
Y = X[:, 0] * X[:, 1]


def net(width=50, outputs=1, *middle):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, width), nn.Tanh(), *middle, nn.Linear(width, outputs))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: criteria.loo(RBF(), X[:800], Y[:800]), "Decomposing a 800 x 800"),
        (lambda: criteria.loo(gram=np.eye(800), y=Y[:800]), "Decomposing a 800 x 800"),
        (lambda: criteria.loo(PolynomialFeatures(12), X, Y), "1,820 features of Polynomial"),
        (lambda: criteria.loo(RBFSampler(n_components=2000), X, Y), "2,000 features of RBF"),
        (lambda: criteria.loo(KernelPCA(2), X, Y), "Fitting KernelPCA"),
        (lambda: criteria.loo(Nystroem(n_components=1500), X, Y), "Fitting Nystroem"),
        (lambda: criteria.loo(Ridge(), X, Y.astype(str)), "targets of 2,000 classes"),
        (lambda: criteria.predictive_variance(Ridge(), X, Y, new=X), "2,000 new rows"),
        (
            lambda: criteria.predictive_variance(
                KernelRidge(), X[:400], Y[:400], new=X.repeat(2, axis=0)
            ),
            "4,000 new rows",
        ),
        (lambda: criteria.loo(net(500), X, Y), "tangent kernel of 2,000"),
        (lambda: criteria.tangent_kernel(net(), X), "Holding the kernel"),
        (lambda: criteria.tangent_kernel(net(8000, 100), X[:4]), "layer's gradients"),
        (lambda: criteria.tangent_kernel(net(2000, 200, nn.LayerNorm(2000)), X[:2]), "Jacobian"),
        (lambda: criteria.iic(net(200), X[:5], Y[:5], curvature="exact"), "exact curvature"),
        (lambda: criteria.interpolate(net(5000), X[:5], Y[:5]), "Minimising over 30,001"),
    ],
)
def test_a_step_too_large_for_the_machine_is_refused(monkeypatch, call, message):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=10**7))
    with pytest.raises(sw.InputError, match=f"{message}.* needs about"):
        call()


def test_polynomials_past_the_limit_are_never_made_even_in_a_nested_pipeline():
    head = make_pipeline(PolynomialFeatures(8), StandardScaler())
    with pytest.raises(sw.InputError, match=r"features of PolynomialFeatures.*the limit"):
        criteria.loo(make_pipeline(head, Ridge()), np.zeros((100, 200)), Y[:100])


def test_a_model_of_another_kind_is_named_whatever_the_number_of_rows():
    with pytest.raises(sw.InputError, match="not a plain least-squares"):
        criteria.loo(RandomForestRegressor(), X.repeat(25, axis=0), Y.repeat(25))


def test_a_pipeline_may_end_in_another():
    steps = StandardScaler(), PolynomialFeatures(), Ridge()
    nested = make_pipeline(steps[0], make_pipeline(*steps[1:]))
    assert criteria.loo(nested, X, Y).value == criteria.loo(make_pipeline(*steps), X, Y).value


def test_a_hidden_layer_is_taken_as_features_as_it_comes():
    hidden = net()[:2](torch.tensor(X[:200]).float())
    plain = criteria.loo(features=hidden.detach().numpy(), y=Y[:200])
    assert criteria.loo(features=hidden, y=Y[:200]).value == plain.value


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: criteria.rank(make_pipeline(StandardScaler(), Ridge()), X, Y), "nothing to rank"),
        (lambda: criteria.rank(Ridge(), X, Y), "nothing to rank"),
        (lambda: criteria.loo(Ridge, X, Y), r"Give Ridge\(\)"),
        (lambda: criteria.loo(Ridge(), X, []), "no target"),
        (lambda: criteria.loo(Ridge(), X, "price"), "no target"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(sw.InputError, match=message):
        call()
