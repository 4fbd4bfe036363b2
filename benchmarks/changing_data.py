"""Data sets, models and one-setting rivals for the benchmarks in which the training rows change."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import datasets
from xgboost import XGBClassifier, XGBRegressor

import seedwise as sw
from seedwise.learners import registry

from benchmarks.tabular import REGRESSION

TUNED = {"n_estimators": 150, "num_leaves": 12, "learning_rate": 0.06}
TUNED |= {"subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.8}

OTHER_SETS = {
    "digits": lambda: datasets.load_digits(return_X_y=True),
    "breast_cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "diabetes": lambda: datasets.load_diabetes(return_X_y=True),
    "friedman": lambda: datasets.make_friedman1(4000, 10, noise=1.0, random_state=0),
    "five_classes": lambda: datasets.make_classification(
        4000, 20, n_informative=8, n_classes=5, flip_y=0.05, random_state=0
    ),
    "rare_class": lambda: datasets.make_classification(
        6000, 15, n_informative=6, weights=[0.96], random_state=1
    ),
}
"""Sets that come with scikit-learn. No default was chosen by looking at them."""

_MAX_TEST_ROWS = 10_000


class Data(NamedTuple):
    """Shuffled rows, with text as pandas categories and classes as 0, 1, 2."""

    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    classifies: bool

    def one_hot(self):
        """The same rows as single-precision numbers, for an MLP."""
        both = pd.get_dummies(pd.concat([self.X, self.X_test])).to_numpy(np.float32)
        X, X_test = map(pd.DataFrame, np.split(both, [len(self.X)]))
        return self._replace(X=X, X_test=X_test)


@cache
def load(folder, name, max_rows=None):
    if name in OTHER_SETS:
        X, y = OTHER_SETS[name]()
        X, classifies = pd.DataFrame(X), name not in ("diabetes", "friedman")
    else:
        X, classifies = pd.read_csv(folder / f"{name}.csv.gz"), name not in REGRESSION
        y = X.pop("target").to_numpy()
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    X.columns = [f"x{column}" for column in range(X.shape[1])]  # Boosters refuse some names.
    y = np.unique(y, return_inverse=True)[1] if classifies else y.astype(float)
    order = np.random.default_rng(0).permutation(len(y))
    test, train = np.split(order, [min(_MAX_TEST_ROWS, round(0.3 * len(y)))])
    train = train[:max_rows]
    return Data(X.iloc[train], y[train], X.iloc[test], y[test], classifies)


def model_for(family, data):
    """The user's model, with its seed pinned, on one thread."""
    if family == "mlp":
        model = registry.scaled_default(data.classifies)
        return model.set_params(**{n: 0 for n in model.get_params() if n.endswith("random_state")})
    if family == "xgboost":
        kind = XGBClassifier if data.classifies else XGBRegressor
        return kind(enable_categorical=True, random_state=0, n_jobs=1)
    if family == "catboost":
        kind = CatBoostClassifier if data.classifies else CatBoostRegressor
        return kind(
            iterations=200, random_seed=0, thread_count=1, verbose=0, allow_writing_files=False
        )
    kind = LGBMClassifier if data.classifies else LGBMRegressor
    settings = {"lightgbm": {}, "tuned": TUNED, "leaf_minimum": TUNED | {"min_child_samples": 30}}
    return kind(random_state=0, n_jobs=1, verbose=-1, **settings[family])


def stable(model, data, **options):
    return (sw.StableClassifier if data.classifies else sw.StableRegressor)(model, **options)


def outputs_of(model, X):
    """Rows x columns of probabilities or values."""
    return np.reshape(getattr(model, "predict_proba", model.predict)(X), (len(X), -1)).astype(float)


def row_losses(outputs, y):
    """Log loss or squared error, as repeats x rows."""
    if outputs.shape[-1] == 1:
        return np.square(outputs[..., 0] - y)
    return -np.log(np.maximum(outputs[..., np.arange(len(y)), y], 1e-7))
