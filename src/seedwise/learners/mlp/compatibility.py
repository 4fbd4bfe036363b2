"""Whether stacked training reproduces the installed scikit-learn's own ``fit``.

The stack calls private methods, and repeats the arithmetic of others. The test suite proves it
equal to ``fit`` on the releases listed here. On any other release a short trial decides, so that an
upgrade turns stacking off only if something that it relies on has changed.
"""

import warnings
from functools import cache
from importlib.util import find_spec

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier, MLPRegressor

from seedwise.core.types import Array, Model
from seedwise.learners.base.family import FitJob
from seedwise.learners.mlp.trainer import fit_stacked

_TESTED_RELEASES = ("1.7.", "1.8.", "1.9.")
_OPTIMISERS = "sklearn.neural_network._stochastic_optimizers"
_REPLACED_METHODS = "fit _fit _fit_stochastic _backprop _forward_pass _compute_loss_grad"
_KNOWN_SETTINGS = """
    activation alpha batch_size beta_1 beta_2 early_stopping epsilon hidden_layer_sizes
    learning_rate learning_rate_init loss max_fun max_iter momentum n_iter_no_change
    nesterovs_momentum power_t random_state shuffle solver tol validation_fraction verbose
    warm_start
"""


def can_stack(model: Model) -> bool:
    """Whether a stack would train this model as its own ``fit`` does."""
    base = MLPClassifier if isinstance(model, MLPClassifier) else MLPRegressor
    return (
        isinstance(model, base)
        and all(
            getattr(type(model), name, None) is getattr(base, name, None)
            for name in _REPLACED_METHODS.split()
        )
        and model.solver in ("sgd", "adam")
        and not (model.verbose or model.warm_start)
        and _release_is_compatible()
    )


@cache
def _release_is_compatible() -> bool:
    if find_spec(_OPTIMISERS) and (sklearn.__version__.startswith(_TESTED_RELEASES) or _trial()):
        return True
    warnings.warn(
        f"seedwise cannot reproduce how scikit-learn {sklearn.__version__} trains an MLP, so the "
        "members are fitted one by one, which is slower. A newer seedwise may stack them again.",
        stacklevel=1,
    )
    return False


def _trial() -> bool:
    """Compare the stack with ``fit`` on tiny models, for each solver, activation and output."""
    X = np.random.default_rng(0).normal(size=(60, 3))
    cases = [
        (MLPClassifier(early_stopping=True), X[:, 0] > 0),
        (MLPClassifier(activation="tanh", solver="sgd", learning_rate="adaptive"), X.argmax(1)),
        (MLPRegressor(activation="logistic", solver="sgd", learning_rate="invscaling"), X[:, 0]),
        (MLPRegressor(activation="identity", loss="poisson"), np.abs(X[:, 0])),
    ]
    try:
        with warnings.catch_warnings(action="ignore"):
            return all(_matches_fit(model, X, y) for model, y in cases)
    except (AttributeError, ImportError, TypeError, ValueError):  # A private name or call changed.
        return False


def _matches_fit(model: Model, X: Array, y: Array) -> bool:
    model.set_params(max_iter=12, batch_size=25, tol=0.01, n_iter_no_change=2, random_state=0)
    reference = clone(model).fit(X, y)
    fit_stacked([FitJob(model, X, y)])
    return (
        model.get_params().keys() <= set(_KNOWN_SETTINGS.split())
        and vars(model).keys() == vars(reference).keys()
        and model.n_iter_ == reference.n_iter_
        and np.allclose(model.loss_curve_, reference.loss_curve_, rtol=1e-9, atol=0)
        and np.allclose(model.coefs_[0], reference.coefs_[0], rtol=0, atol=1e-9)
    )
