"""What does the whole of ``StableClassifier.fit`` cost, in plain fits of the same booster?

    python -m benchmarks.fit_cost --data FOLDER

Adult keeps its categories, which both boosters read natively. Each side runs on one core, and then
with its own default, which is every core.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import clone
from xgboost import XGBClassifier

import seedwise as sw

from benchmarks import changing_data


def seconds(model, X, y, rounds):
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        clone(model).fit(X, y)
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    adult = changing_data.load(parser.parse_args().data, "adult")
    X, y = pd.concat([adult.X, adult.X_test]), np.append(adult.y, adult.y_test)
    lightgbm, xgboost = LGBMClassifier(verbose=-1), XGBClassifier(enable_categorical=True)
    cases = {
        "LightGBM, 6,000 rows of adult": (lightgbm, X[:6000], y[:6000]),
        "LightGBM, all of adult": (lightgbm, X, y),
        "XGBoost, 6,000 rows of adult": (xgboost, X[:6000], y[:6000]),
    }
    for name, (model, rows, labels) in cases.items():
        for jobs in (1, None):
            plain = seconds(clone(model).set_params(n_jobs=jobs), rows, labels, 3)
            whole = seconds(sw.StableClassifier(model, n_jobs=jobs), rows, labels, 1)
            cores = "one core" if jobs else "every core"
            times = (
                f"plain {plain:6.3f} s   seedwise {whole:6.2f} s   {whole / plain:5.1f} plain fits"
            )
            print(f"{name:<38} {cores:<10} {times}", flush=True)


if __name__ == "__main__":
    main()
