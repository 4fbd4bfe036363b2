"""Does an anchored model follow and name a change that is confined to a few rows?

    python -m studies.anchor_shifts --data FOLDER

FOLDER is as for benchmarks/retraining.py. An old model is fitted to 90% of up to 2,000 training
rows. The new one gets them all, with the labels unchanged, with two classes swapped, or with the
labels changed in the top 3% of one column. For false alarms, the old model is also fitted to half.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

import seedwise as sw
from seedwise.training.members import plan_members

from benchmarks import tabular

SETS = ("adult", "satimage", "spambase", "wine_quality", "vehicle", "concrete")
ROWS, MEMBERS, SEGMENT = 2000, 6, 0.03


def changes(X, y, classifies):
    """Each kind of change, as the labels after it and the rows that it touches."""
    column = X[next(c for c in X if X[c].dtype.kind == "f" and X[c].nunique() > 15)]
    inside = (column > column.quantile(1 - SEGMENT)).to_numpy()
    moved = (y + 1) % (y.max() + 1) if classifies else y + 2 * y.std()
    yield "segment", np.where(inside, moved, y), inside
    if classifies and y.max() > 2:
        yield "classes", np.where(y < 2, 1 - y, y), y < 2


def trials(model, X, y, count):
    classifies = is_classifier(model)
    stable = sw.StableClassifier if classifies else sw.StableRegressor

    def plain(labels, rows, seed):
        return plan_members(model, 1, seed)[0].model.fit(X[:rows], labels[:rows])

    def fit_anchored(old, labels, strategy):
        new = stable(model, MEMBERS, strategy, old, n_jobs=1).fit(X[:count], labels[:count])
        return new, any("contradicted" in finding.message for finding in new.result_.findings)

    old = plain(y, round(0.9 * count), 1)
    for name, anchor in {"none": old, "none, half the rows": plain(y, count // 2, 1)}.items():
        yield {"change": name, "named": fit_anchored(anchor, y, "central")[1]}
    for name, labels, touched in changes(X, y, classifies):
        new, named = fit_anchored(old, labels, "auto")
        row, inside = {"change": name, "named": named}, touched[count:]
        for kind, fitted in {"anchored": new, "plain": plain(labels, count, 2)}.items():
            after, before = (one.predict(X[count:]) for one in (fitted, old))
            error = after != labels[count:] if classifies else abs(after - labels[count:]) / y.std()
            moved = after != before if classifies else abs(after - before) / y.std()
            row[f"error there, {kind}"] = error[inside].mean()
            row[f"flips elsewhere, {kind}"] = moved[~inside].mean()
        yield row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    options, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for name in SETS:
        train, test, make = tabular.load(options.data, name)
        X, y = pd.concat([train.X, test.X]), np.append(train.y, test.y)
        order = np.random.default_rng(1).permutation(len(y))
        X, y, count = X.iloc[order].reset_index(drop=True), y[order], min(ROWS, 2 * len(y) // 3)
        for family in tabular.SETTINGS:
            rows += [
                {"set": name, "family": family} | row for row in trials(make(family), X, y, count)
            ]
    table = pd.DataFrame(rows)
    print(table.round(3).to_string())
    print(table.groupby("change").named.agg(["sum", "count"]))
    print(table.groupby("change").mean(numeric_only=True).round(3).to_string())


if __name__ == "__main__":
    main()
