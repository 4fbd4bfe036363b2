"""Models that watch or misbehave on purpose. Worker processes import them from here."""

import os
import signal
import time
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from threadpoolctl import threadpool_info

from seedwise.core.seeds import derive_seed


class Toy(RegressorMixin, BaseEstimator):
    """Least squares plus a seeded offset.

    In the folder ``log``, each fit notes its seed and process, and obeys a file that is named after
    its seed: ``raise``, ``nan``, ``huge``, ``mute``, ``interrupt``, ``hang``, ``die`` or
    ``die once``.
    """

    def __init__(self, log=None, random_state=None):
        self.log = log
        self.random_state = random_state

    def fit(self, X, y):
        self.offset_ = np.random.default_rng(self.random_state).normal()
        self.weights_ = np.linalg.lstsq(X, y)[0]
        if self.log is not None:
            with Path(self.log, "fits").open("a") as fits:
                fits.write(f"{self.random_state} {os.getpid()}\n")
            self._obey(Path(self.log, str(self.random_state)))
        return self

    def predict(self, X):
        return X @ self.weights_ + self.offset_

    def _obey(self, file):
        order = file.read_text() if file.exists() else ""
        if order == "raise":
            raise RuntimeError("out of luck")
        self.offset_ = {"nan": np.nan, "huge": 1e13, "mute": None}.get(order, self.offset_)
        if order == "interrupt":
            raise KeyboardInterrupt
        if order == "hang":
            time.sleep(600)
        if order == "die once":
            file.unlink()
        if order.startswith("die"):
            os.kill(os.getpid(), signal.SIGKILL)


class Switch(RegressorMixin, BaseEstimator):
    """Learns a mapping with boolean keys, which skops opens as another one."""

    def fit(self, X, y):
        self.means_ = {side: y[(X[:, 0] > 0) == side].mean() for side in (True, False)}
        return self

    def predict(self, X):
        return np.array([self.means_.get(bool(x > 0), 0) for x in X[:, 0]])


class Witness(RegressorMixin, BaseEstimator):
    """Remembers what it was given."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y, sample_weight=None):
        X = X.toarray() if sparse.issparse(X) else np.asarray(X)
        self.rows_, self.y_, self.weights_ = X[:, 0].astype(int), y, sample_weight
        self.threads_ = max(pool["num_threads"] for pool in threadpool_info())
        return self

    def predict(self, X):
        return np.arange(X.shape[0], dtype=float)


def order(log, member, what, seed=0):
    """Tell one member of a pool what to do, or with None, to behave."""
    Path(log, str(derive_seed(seed, member))).write_text(what or "")


def fits(log):
    """The seed and the process of each fit since the last call."""
    file = Path(log, "fits")
    lines = file.read_text().splitlines() if file.exists() else []
    file.unlink(missing_ok=True)
    return [tuple(map(int, line.split())) for line in lines]


def logging_toy(seed):
    """For ``--model``."""
    return Toy(".", seed)
