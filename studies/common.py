"""What the studies share: their options, data, verdicts and pictures.

The data folder holds ``tabular/qsar_biodeg.csv.gz`` and ``tabular/thyroid_ann.csv.gz`` (UCI's QSAR
biodegradation and ANN thyroid sets, with the class in ``target``), ``images/mnist_5k.npz`` (5,000
MNIST digits) and ``pools/cifar10_30models.npz`` (the labels that 30 models give the CIFAR-10 test
set, from Recht et al. 2018, github.com/modestyachts/CIFAR-10.1).
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import seedwise as sw


def options(claim):
    parser = argparse.ArgumentParser(description=claim, epilog=__doc__.partition("\n\n")[2])
    parser.add_argument("--data", type=Path, required=True, help="the data folder")
    parser.add_argument("--out", type=Path, default=Path("build"), help="where the plot goes")
    arguments = parser.parse_args()
    print(claim.partition("\n\n")[0].strip(), end="\n\n")
    return arguments


def load(folder, name, rows=900):
    """That many training rows, or half of a smaller set, and the rest as the hold-out."""
    if name == "digits":
        X, y = load_digits(return_X_y=True)
    elif name == "mnist":
        images = np.load(folder / "images/mnist_5k.npz")
        X, y = images["X"].reshape(5000, -1), images["y"]
    else:
        table = pd.read_csv(folder / f"tabular/{name}.csv.gz")
        y, X = pd.factorize(table.pop("target"))[0], table.to_numpy(float)
    size = min(rows, len(y) // 2 + 2)
    X, X_test, y, y_test = train_test_split(X, y, train_size=size, stratify=y, random_state=0)
    if name in ("digits", "mnist"):
        return X / X.max(), y, (X_test / X.max(), y_test)
    scaler = StandardScaler().fit(X)
    return scaler.transform(X), y, (scaler.transform(X_test), y_test)


def cifar(folder):
    saved = np.load(folder / "pools/cifar10_30models.npz")
    return sw.Pool(saved["predictions"], saved["y"])


class RandomReLU(TransformerMixin, BaseEstimator):
    def __init__(self, width=100, random_state=None):
        self.width = width
        self.random_state = random_state

    def fit(self, X, y=None):
        rng = np.random.default_rng(self.random_state)
        self.weights_ = rng.standard_normal((X.shape[1], self.width)) / np.sqrt(X.shape[1])
        return self

    def transform(self, X):
        return np.maximum(X @ self.weights_, 0)


def random_features(width):
    """A barely penalised logistic regression on random features of its own."""
    readout = LogisticRegression(C=1e4, max_iter=2000)
    return make_pipeline(RandomReLU(width), readout)


def bagged(model, data, n=15):
    return sw.train(model, *data, n, "bootstrap", n_jobs=-1)


def bounds_of(gain):
    return dict(zip(gain.bounds["name"].tolist(), gain.bounds["value"].tolist(), strict=True))


def verdict(claim, ours, holds):
    print(f"{claim}\n    ours: {ours}\n    verdict: {'holds' if holds else 'FAILS'}")


def panels(rows, columns):
    figure = Figure((3.9 * columns, 3.4 * rows), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False).ravel()
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def save(figure, folder, name):
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"{name}.png", dpi=110)
    print(f"\nWrote {folder / name}.png")
