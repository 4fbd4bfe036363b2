"""``seedwise fit`` judges a model by its own loss, and its boosters survive rare classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import log_loss, mean_pinball_loss

from seedwise.learners import registry
from seedwise.learners.common.settings import limit_threads, same_recipe

pytestmark = pytest.mark.usefixtures("small_students")

MODELS = """
from xgboost import XGBRegressor

def quantile(seed):
    return XGBRegressor(objective="reg:quantileerror", quantile_alpha=0.9, n_estimators=10)

def custom(seed):
    return XGBRegressor(objective=lambda y, p: (p - y, p * 0 + 1))
"""


def test_a_quantile_model_is_scored_by_pinball_loss_and_not_beside_means(seedwise, here, rng):
    (here / "quantile_models.py").write_text(MODELS)
    table = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "y"])
    table[:300].to_csv("t.csv", index=False)
    table[300:].to_csv("test.csv", index=False)
    command = "fit t.csv --target y -n 2 --test test.csv --out run --json --model quantile_models:"
    assert "--metric" in seedwise(f"{command}custom --pickle").err
    outcome = seedwise(f"{command}quantile")
    fit = outcome.json["fit"]
    seedwise("predict run test.csv --out p.csv")
    expected = mean_pinball_loss(table.y[300:], pd.read_csv("p.csv").prediction, alpha=0.9)
    assert fit["contract"]["metric"] == "pinball_loss(0.9)"
    assert [row["score"] for row in fit["test"]] == [pytest.approx(expected, rel=1e-5)]
    assert "times as long as a plain fit" in outcome.err


@pytest.mark.parametrize(
    ("name", "rounds"), [("boosting", "max_iter"), ("lightgbm", "n_estimators")]
)
def test_a_built_in_booster_does_not_diverge_on_300_classes(name, rounds):
    X, y = make_blobs(3600, 6, centers=300, cluster_std=2, random_state=0)
    model = registry.build(name, True, y[:3000])
    assert same_recipe(model, registry.build(name, True, y[:3000] % 2))
    limit_threads(model.set_params(**{rounds: 3}))
    chances = model.fit(X[:3000], y[:3000]).predict_proba(X[3000:])
    assert log_loss(y[3000:], chances, labels=range(300)) < np.log(300)
