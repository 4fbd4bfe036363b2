"""``train`` against a plain loop over the same 12 seeds. Both sides also predict the hold-out.

``--only trees`` times LightGBM's distillation with and without seedwise's own tree evaluator.

``satimage.csv.gz`` is UCI's Statlog (Landsat Satellite), with a header and the class in ``target``.
"""

import argparse
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import seedwise as sw
from seedwise.learners.boosting.trees import evaluator
from seedwise.learners.common import joint
from seedwise.training.members import plan_members

from benchmarks.timing import ratio
from studies import protocol

SEEDS = [member.seed for member in plan_members(MLPClassifier(), 12, 0)]


def fit_one(model, seed, X, y, X_val):
    with warnings.catch_warnings(action="ignore"):
        fitted = clone(model).set_params(random_state=seed).fit(X, y)
    return fitted, fitted.predict_proba(X_val)


def race(name, model, X, y, X_val, jobs, rounds, target):
    def loop():
        with threadpool_limits(1):
            Parallel(jobs)(delayed(fit_one)(model, seed, X, y, X_val) for seed in SEEDS)

    ratio(name, loop, lambda: sw.train(model, X, y, X_val, n_jobs=jobs), rounds, target)


def race_evaluator(name, X, y, X_val):
    pool = sw.train(LGBMClassifier(), X, y, X_val)

    def with_lightgbm():
        with patch.object(evaluator, "MIN_ROWS", np.inf), patch.object(joint, "MIN_ROWS", np.inf):
            sw.distill(pool, X)

    ratio(name, with_lightgbm, lambda: sw.distill(pool, X), 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with satimage.csv.gz")
    parser.add_argument("--only", choices=["stacked", "others", "trees"])
    arguments = parser.parse_args()
    table = pd.read_csv(arguments.data / "satimage.csv.gz")
    labels = pd.factorize(table.pop("target"))[0]
    X, X_val, y, _ = train_test_split(scale(table), labels, test_size=0.2, random_state=0)

    if arguments.only in (None, "stacked"):
        print("Stacked MLPs against a scikit-learn loop, one core each")
        data, shape = protocol.split(), protocol.shape(30)
        layers = {name: shape[name] for name in ("hidden_layer_sizes", "batch_size", "max_iter")}
        for name, settings in {
            "protocol (plain SGD)": shape,
            "protocol shapes, momentum and penalty": layers | {"solver": "sgd"},
            "protocol shapes, Adam": layers,
        }.items():
            model = MLPClassifier(**settings)
            race(f"{name}, f32", model, *data.train, data.validation[0], 1, 5, 10)
        for dtype in (np.float32, np.float64):
            name = f"default MLP on satimage, {dtype.__name__}"
            race(name, MLPClassifier(), X.astype(dtype), y, X_val.astype(dtype), 1, 1, 4)

    if arguments.only in (None, "others"):
        print("Other models against a plain joblib loop, on satimage")
        quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
        for name, model in {
            "MLP (512, 256)": MLPClassifier((512, 256), max_iter=4),
            "XGBoost, subsample 0.8": XGBClassifier(n_estimators=50, subsample=0.8, n_jobs=1),
            "XGBoost, seed ignored": XGBClassifier(n_estimators=50, n_jobs=1),
            "LightGBM": LGBMClassifier(n_estimators=30, n_jobs=1, verbose=-1),
            "CatBoost": CatBoostClassifier(40, **quiet),
            "HistGradientBoosting": HistGradientBoostingClassifier(max_iter=20),
            "random forest": RandomForestClassifier(50),
        }.items():
            for jobs in (1, 2):
                race(f"{name}, n_jobs={jobs}", model, X, y, X_val, jobs, 3, 0.91)

    if arguments.only in (None, "trees"):
        print("Distilling LightGBM with its own predict, against seedwise's evaluator")
        race_evaluator("satimage, one class against the rest", X, y == 0, X_val)
        race_evaluator("satimage, six classes", X, y, X_val)


if __name__ == "__main__":
    main()
