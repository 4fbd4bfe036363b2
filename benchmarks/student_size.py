"""What does a student cost to serve, and what does a minimum for its leaves cost in steadiness?

    python -m benchmarks.student_size --data FOLDER

FOLDER is as for benchmarks/distillation.py. Each ratio is to the pool's central member, which is a
plain fit, in the same run and on one core.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import seedwise as sw

from benchmarks import tabular

SETS = ("spambase", "wine_quality", "credit_g", "qsar_biodeg", "vehicle", "concrete")
LEAF_MINIMUM = {"xgboost": {"min_child_weight": 2}, "lightgbm": {"min_child_samples": 21}}
REPEATS = 3


def measure(model, train, test):
    """Without preprocessing, which would hide the model's own time to predict."""
    prepare = model[0].fit(train.X)
    X, X_test = prepare.transform(train.X), prepare.transform(test.X)
    pools = [sw.train(model[-1], X, train.y, X_test, seed=s, n_jobs=1) for s in range(REPEATS)]
    students = [sw.distill(pool, X, seed=s) for s, pool in enumerate(pools)]
    outputs = [getattr(s.model, "predict_proba", s.model.predict)(X_test) for s in students]
    plain = np.var([pool.outputs() for pool in pools], axis=0, ddof=1).mean()
    costs = [student.cost for student in students]
    return {
        "leaves": np.mean([c.leaves / c.member_leaves for c in costs]),
        "bytes": np.mean([c.bytes_ratio for c in costs]),
        "time": np.mean([c.time_ratio for c in costs]),
        "fall in variance": 1 - np.var(outputs, axis=0, ddof=1).mean() / plain,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="*", default=SETS)
    options, rows = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    for name in options.sets:
        train, test, make = tabular.load(options.data, name)
        for family, minimum in LEAF_MINIMUM.items():
            rows[family, name] = measure(model := make(family), train, test)
            model[-1].set_params(**minimum)
            rows[f"{family} with {minimum}", name] = measure(model, train, test)
    table = pd.DataFrame.from_dict(rows, orient="index").sort_index()
    print(table.round(2).to_string())
    print(table.groupby(level=0).agg(["mean", "min", "max"]).round(2).to_string())


if __name__ == "__main__":
    main()
