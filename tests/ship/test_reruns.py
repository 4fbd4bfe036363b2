import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.neural_network import MLPClassifier

import seedwise as sw
from seedwise.ship.materials import Materials
from seedwise.ship.reruns import rerun_noise
from seedwise.ship.strategy import ship

ALL, Y = make_classification(3300, 10, n_informative=6, flip_y=0.2, random_state=0)
X, NEW = ALL[:300], ALL[300:]


@pytest.mark.parametrize("strategy", ["distill", "ensemble", "central"])
def test_one_runs_estimate_matches_real_reruns(strategy):
    model, said, estimates = MLPClassifier((16,), max_iter=30, learning_rate_init=0.01), [], []
    for seed in range(5):
        pool = sw.train(model, X, Y[:300], NEW, seed=seed)
        shipment, room = ship(pool, sw.select(pool), strategy, Materials(X, seed=seed))
        said.append(shipment.model.predict(NEW))
        estimates.append(rerun_noise(shipment, pool, room, NEW).value)
    assert np.mean(estimates) == pytest.approx(sw.stability(sw.Pool(said)).flip_rate, rel=0.3)
