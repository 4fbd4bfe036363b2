"""The default ``seedwise fit``: its loss beside default LightGBM's, and its time beside 0.1.0's.

    python -m benchmarks.default_fit --data FOLDER [--release SOURCE]

Each of the nine sets is split three times into 75% for ``fit`` and 25% for the test, with
duplicates on one side. LightGBM gets the same rows, with its native categories.
``--release`` is the ``src`` folder of a checkout of 0.1.0, whose default ``fit`` is then timed on
the example and on adult.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor

from benchmarks.tabular import REGRESSION, SETS
from benchmarks.timing import ratio

EXAMPLE = Path(__file__).parents[1] / "examples" / "credit.csv"


def command(*arguments, source=None):
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    line = [sys.executable, "-m", "seedwise", *map(str, arguments)]
    return subprocess.run(line, env=environment, capture_output=True, check=True).stdout


def losses(predictions, y, classes):
    """Each row's squared error or log loss."""
    if classes is None:
        return np.square(predictions - y.to_numpy())
    return -np.log(np.maximum(predictions[np.arange(len(y)), classes.searchsorted(y)], 1e-15))


def compare(folder, name, seed, scratch):
    table, regression = pd.read_csv(folder / f"{name}.csv.gz"), name in REGRESSION
    copies = (
        table.drop(columns="target")
        .astype(str)
        .groupby([*table.columns.drop("target")], dropna=False)
    )
    held = np.random.default_rng(seed).random(copies.ngroups)[copies.ngroup()] < 0.25
    table[~held].to_csv(scratch / "train.csv", index=False)
    table[held].to_csv(scratch / "test.csv", index=False)
    task, start = "regression" if regression else "classification", time.perf_counter()
    fit = ("fit", scratch / "train.csv", "--target", "target", "--task", task, "--json")
    saved = json.loads(command(*fit, "--out", scratch / "run", "--overwrite"))["fit"]["contract"]
    seconds = time.perf_counter() - start
    command(
        "predict", scratch / "run", scratch / "test.csv", "--out", scratch / "p.csv", "--overwrite"
    )
    scored, y = pd.read_csv(scratch / "p.csv"), table["target"]

    X = table.drop(columns="target")
    X.columns = [f"x{place}" for place in range(X.shape[1])]  # LightGBM refuses some names.
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    peer = (LGBMRegressor if regression else LGBMClassifier)(verbose=-1).fit(X[~held], y[~held])
    classes = None if regression else peer.classes_
    theirs = losses((peer.predict if regression else peer.predict_proba)(X[held]), y[held], classes)
    columns = "prediction" if regression else [f"p_{label}" for label in classes]
    ours = losses(scored[columns].to_numpy(), y[held], classes)
    return saved["model"], ours, theirs, seconds


def summarise(runs):
    """The mean losses over the splits, and the change between them with its standard error."""
    families, ours, theirs, seconds = zip(*runs, strict=True)
    own, peer = (np.mean([split.mean() for split in side]) for side in (ours, theirs))
    errors = [(a - b).std() / np.sqrt(len(a)) for a, b in zip(ours, theirs, strict=True)]
    return {
        "families": " ".join(families),
        "loss": own,
        "LightGBM's": peer,
        "change": own / peer - 1,
        "error": np.mean(errors) / peer / np.sqrt(len(runs)),
        "worst split": max(a.mean() / b.mean() - 1 for a, b in zip(ours, theirs, strict=True)),
        "seconds": np.mean(seconds),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="*", default=SETS)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--release", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = {
            name: summarise(
                [compare(options.data, name, s, Path(scratch)) for s in range(options.splits)]
            )
            for name in options.sets
        }
        if rows:
            table = pd.DataFrame.from_dict(rows, orient="index")
            print(
                table.round(4).to_string(), f"\nMean change in loss: {table['change'].mean():+.1%}"
            )
        for path in [EXAMPLE, options.data / "adult.csv.gz"] if options.release else ():
            fit = ("fit", path, "--target", "target", "--out", Path(scratch, "run"), "--overwrite")
            ratio(
                f"fit {path.name}, against 0.1.0",
                lambda fit=fit: command(*fit, source=options.release),
                lambda fit=fit: command(*fit),
                rounds=2,
                target=1,
            )


if __name__ == "__main__":
    main()
