"""The 22 settings and the network of Sood 2026, "Selecting for Stability"."""

from dataclasses import dataclass

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

BASELINE = {
    "n_samples": 1000,
    "n_features": 30,
    "n_informative": 10,
    "n_redundant": 10,
    "n_classes": 4,
    "n_clusters_per_class": 2,
    "flip_y": 0.05,
    "class_sep": 1.0,
    "random_state": 42,
}
FACTORS = {
    "class_sep": (0.3, 0.5, 0.8, 1.0, 1.5, 2.0),
    "flip_y": (0, 0.05, 0.1, 0.2),
    "n_classes": (2, 3, 4, 7),
    "n_samples": (300, 500, 1000, 2000),
    "n_redundant": (0, 5, 10, 20),
}
SETTINGS = [(factor, level) for factor, levels in FACTORS.items() for level in levels]


@dataclass(frozen=True)
class Split:
    """Each part is a pair of features and labels."""

    train: tuple
    validation: tuple
    test: tuple


def split(factor="class_sep", level=1.0, dtype=np.float32):
    """One setting's data: stratified 60/15/25, standardised on the training rows."""
    settings = BASELINE | {factor: level}
    if factor == "n_classes":
        settings["n_clusters_per_class"] = max(1, 3 - level // 3)
    if factor == "n_redundant":
        settings["n_features"] = 15 + level
    X, y = make_classification(**settings)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, stratify=y, random_state=42)
    X, X_val, y, y_val = train_test_split(X, y, test_size=0.2, stratify=y, random_state=42)
    scaler = StandardScaler().fit(X)
    parts = ((X, y), (X_val, y_val), (X_test, y_test))
    return Split(*((scaler.transform(x).astype(dtype), labels) for x, labels in parts))


def shape(features):
    """The protocol's layers and schedule, as settings of a scikit-learn MLP."""
    width = int(np.clip(2 * features, 32, 96))
    return {
        "hidden_layer_sizes": (width, width // 2),
        "solver": "sgd",
        "learning_rate_init": 0.01,
        "momentum": 0,
        "alpha": 0,
        "batch_size": 32,
        "max_iter": 30,
        "n_iter_no_change": np.inf,
    }


class ProtocolMLP(MLPClassifier):
    """He-normal weights, zero biases, and a softmax even for two classes, as in the paper."""

    def _init_coef(self, fan_in, fan_out, dtype):
        weights = self._random_state.normal(0, np.sqrt(2 / fan_in), (fan_in, fan_out))
        return weights.astype(dtype), np.zeros(fan_out, dtype)

    def _validate_input(self, X, y, incremental, reset):
        X, y = super()._validate_input(X, y, incremental, reset)
        return X, np.hstack([~y, y]) if y.shape[1] == 1 else y

    def _initialize(self, y, layer_units, dtype):
        super()._initialize(y, layer_units, dtype)
        self.out_activation_ = "softmax"
