"""How ``train`` scales: two workers against one, and 500,000 rows against 50,000.

The rows are synthetic, with 30 float32 columns. Memory is read from /proc, so it needs Linux.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from xgboost import XGBClassifier

import seedwise as sw

from benchmarks.timing import megabytes, ratio

BOOSTERS = {
    "XGBoost": XGBClassifier(subsample=0.8),
    "LightGBM": LGBMClassifier(subsample=0.8, subsample_freq=1),
    "CatBoost": CatBoostClassifier(100),
    "HistGradientBoosting": HistGradientBoostingClassifier(early_stopping=False),
}
SIZES = (50_000, 100_000, 200_000, 500_000)


def table(rows):
    """Made without a temporary copy, which would hide what training takes."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 30), np.float32)
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] + rng.standard_normal(rows)
    return X, (signal > 0).astype(int)


def pool(name, X, y, n, n_jobs):
    with tempfile.TemporaryDirectory() as folder:
        sw.train(BOOSTERS[name], X, y, X[: len(X) // 5], n, n_jobs=n_jobs, checkpoint=folder)


def cost(name, rows):
    """Seconds, and megabytes at the peak with the table included, in a process of its own."""
    pool(name, *table(1000), 2, 1)
    before = megabytes("VmRSS")
    X, y = table(rows)
    start = time.perf_counter()
    order = sw.canonical_order(X, y)
    pool(name, X[order], y[order], 4, 1)
    seconds = time.perf_counter() - start
    return seconds, megabytes("VmHWM") - before


def workers():
    print("12 members on 100,000 rows, with a checkpoint. The peer is one worker.")
    X, y = table(100_000)
    for name in BOOSTERS:
        ratio(name, *(lambda j=j, b=name: pool(b, X, y, 12, j) for j in (1, 2)), 2, 1.7)


def rows():
    print("The canonical order and 4 members on one worker, with a checkpoint")
    spawn = multiprocessing.get_context("spawn")
    for name in BOOSTERS:
        with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh:
            costs = np.array([*fresh.map(cost, [name] * len(SIZES), SIZES)])
        for unit, figures in zip(("s", "MB"), costs.T, strict=True):
            power = np.polyfit(np.log(SIZES), np.log(figures), 1)[0]
            cells = "".join(f"{figure:8.1f}" for figure in figures)
            growth = f"{figures[-1] / figures[0]:.1f}x for 10x the rows, power {power:.2f}"
            print(f"{name:<22}{cells} {unit:<3} {growth}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["workers", "rows"])
    only = parser.parse_args().only
    for part in (workers, rows):
        if only in (None, part.__name__):
            part()
