"""Every caller finds the same learner inside a wrapper."""

import numpy as np
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.base.wrappers import innermost
from seedwise.spectra.weights.objects import weights_in

X = np.random.default_rng(0).normal(size=(40, 3))
Y = X[:, 0] > 0
WRAPPERS = {
    "pipeline": lambda model: make_pipeline(StandardScaler(), model),
    "threshold": FixedThresholdClassifier,
    "vote": lambda model: VotingClassifier([("only", model)]),
    "search": lambda model: GridSearchCV(model, {"alpha": [0.1]}, cv=2),
    "frozen": lambda model: FrozenEstimator(model.fit(X, Y)),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_the_fitted_learner_is_found(name):
    model = make_pipeline(WRAPPERS[name](MLPClassifier((4,), max_iter=2))).fit(X, Y)
    learner = Unwrapped.of(model).learner
    assert [w.shape for w in learner.coefs_] == [(3, 4), (4, 1)]
    assert len(weights_in(model).tensors) == 2
    assert (innermost(model) is learner) == (name == "pipeline")  # The others cannot be stacked.
