"""The tasks and small models that the two studies of reruns share.

Each task has 1,000 training rows and 40,000 to predict. Two come from ``tabular/adult.csv.gz``
(UCI's Adult set): whether income is high, and age. The other two are synthetic.
"""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import scale

import seedwise as sw
from seedwise.measure.intervals import Estimate
from seedwise.measure.noise import Noise
from seedwise.measure.pairs import Pairs, net_share

TRAINING_ROWS, NEW_ROWS = 1000, 40_000
SIZES = (500, 4000, NEW_ROWS)
TASKS = {"income": True, "four classes": True, "age": False, "Friedman": False}
"""Whether each one is a classification."""


def load(folder, task):
    """The training rows, their targets, and the rows to predict with theirs."""
    rows = TRAINING_ROWS + NEW_ROWS
    if task == "four classes":
        X, y = make_classification(rows, 20, n_informative=8, n_classes=4, random_state=0)
    elif task == "Friedman":
        X, y = make_friedman1(rows, noise=1.0, random_state=0)
    else:
        table = pd.read_csv(folder / "tabular/adult.csv.gz").sample(rows, random_state=0)
        y = pd.factorize(table.pop("target"))[0] if task == "income" else table.pop("age")
        X = pd.get_dummies(table, dtype=float)
        X = X.loc[:, (X[:TRAINING_ROWS] != 0).mean() > 0.02]
    X, y = scale(X).astype(np.float32), y if TASKS[task] else scale(np.asarray(y, float))
    return X[:TRAINING_ROWS], y[:TRAINING_ROWS], (X[TRAINING_ROWS:], y[TRAINING_ROWS:])


def on_rows(pool, rows, members=slice(None)):
    """Some members' predictions for some rows, without the truth."""
    predictions = pool.predictions[members][:, rows]
    return sw.Pool(predictions, None, pool.kind, pool.classes or None, varied=pool.varied)


def difference(first, second):
    """What ``flips`` measures of two runs: the change, its interval, and its net share."""
    if first.dtype.kind == "f":
        estimate = Estimate(np.abs(first - second))
        return estimate.value, estimate.log_interval(None), net_share(first, second)
    estimate = Estimate((first != second).astype(float))
    return estimate.value, estimate.proportion_interval(None), net_share(first, second)


def alarms(noise, differences):
    """The share of the differences that exceed the noise."""
    return np.mean([noise.is_exceeded_by(*change) for change in differences])


def as_in_version_1(pair):
    """The noise in a version 1 run folder: one pair, with an interval for the rows alone."""
    pairs = Pairs.of(pair)
    return Noise(pairs.measure, pairs.value, *pairs.interval(members=False))


def model(family, task):
    """The booster ignores its seed, so its members differ in their training rows."""
    classifier, regressor, settings = {
        "MLP": (MLPClassifier, MLPRegressor, {"hidden_layer_sizes": (32,), "max_iter": 100}),
        "booster": (LGBMClassifier, LGBMRegressor, {"n_estimators": 30, "num_leaves": 12}),
        "forest": (RandomForestClassifier, RandomForestRegressor, {"n_estimators": 15}),
        "SGD": (SGDClassifier, SGDRegressor, {"alpha": 0.01}),
        "constant-rate SGD": (SGDClassifier, SGDRegressor, {"learning_rate": "constant"}),
    }[family]
    if family == "booster":
        settings |= {"verbose": -1, "n_jobs": 1}
    if family == "forest":
        settings |= {"max_depth": 6, "max_features": "sqrt"}
    if family == "constant-rate SGD":  # Its last few updates shift every prediction alike.
        settings |= {"eta0": 0.01}
    if family.endswith("SGD") and TASKS[task]:
        settings |= {"loss": "log_loss"}
    return (classifier if TASKS[task] else regressor)(**settings)
