"""How much of the ensemble's steadiness does one student get, and at what cost?

    python -m benchmarks.distillation --data FOLDER

FOLDER holds nine data sets of the UCI repository (archive.ics.uci.edu) as NAME.csv.gz, each with a
header and its label in a column named target; see benchmarks/tabular.py for the names. Every
statistic is relative to one plain fit on all the training rows, in the same run and on one core.
"""

import argparse
import warnings
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import is_classifier

import seedwise as sw
from seedwise.core.samples import Samples, Split
from seedwise.core.seeds import derive_seed
from seedwise.training.fitting import fit_alone
from seedwise.training.members import plan_members

from benchmarks import paired, tabular
from studies import protocol

N = 12


def run_audit(model, train, test, repeats):
    result = sw.audit(
        model, *train, test, n=N, repeats=repeats, strategies=("ensemble", "student"), n_jobs=1
    )
    table = result.table.to_frame().set_index(["varied", "strategy"])
    row = {}
    for varied in ("seed", "data"):
        falls = 1 - table.loc[varied] / table.loc[varied, "plain"]
        variance, flips = falls["variance"], falls["flip_rate"]
        row |= {
            ("Variance", varied, "student"): variance["student"],
            ("Variance", varied, "ensemble"): variance["ensemble"],
            ("Variance", varied, "share"): variance["student"] / variance["ensemble"],
            ("Flips", varied, "student"): flips["student"],
            ("Flips", varied, "ensemble"): flips["ensemble"],
        }
    seconds = table.groupby("strategy")[["train_seconds", "predict_seconds"]].mean()
    training, predicting = seconds["train_seconds"], seconds["predict_seconds"]
    distilling = training["student"] - training["ensemble"]
    row["Time", "", "distil / 12 fits"] = distilling / (N * training["plain"])
    row["Time", "", "predict / 1 member"] = predicting["student"] / predicting["plain"]
    replaced = any(finding.code == "student_replaced" for finding in result.findings)
    row["Students replaced by a member", "", "in any repeat"] = float(replaced)
    outputs = [
        np.concatenate([result.pools[varied, name].outputs() for varied in ("seed", "data")])
        for name in ("student", "plain")
    ]
    return row | _quality("Quality", *outputs, test[1])


def run_anchored(model, train, test, repeats):
    """An old plain fit, then 10% more rows: a fresh plain fit against an anchored student."""
    (X, y), runs = train, []
    stable = sw.StableClassifier if is_classifier(model) else sw.StableRegressor
    for repeat in range(repeats):
        seeds = [derive_seed(repeat, part) for part in range(4)]
        rows = np.random.default_rng(seeds[0]).permutation(len(y))[: round(len(y) / 1.1)]
        old = _plain(model, X.iloc[np.sort(rows)], y[np.sort(rows)], test[0], seeds[1])
        fresh = _plain(model, X, y, test[0], seeds[2])
        new = stable(model, N, anchor=old.model, random_state=seeds[3], n_jobs=1).fit(X, y)
        outputs = getattr(new, "predict_proba", new.predict)(test[0])
        three = old.predictions, fresh.predictions, outputs
        runs.append([np.reshape(p, (len(outputs), -1)) for p in three])
    old, fresh, new = np.swapaxes(runs, 0, 1)
    if is_classifier(model):
        moves = [(p.argmax(axis=2) != old.argmax(axis=2)).mean() for p in (fresh, new)]
    else:
        moves = [np.abs(p - old).mean() for p in (fresh, new)]
    what = "flips" if is_classifier(model) else "move"
    row = {("Anchor", what, "fresh"): moves[0], ("Anchor", what, "ratio"): moves[1] / moves[0]}
    return row | _quality("Anchored quality", new, fresh, test[1])


def _plain(model, X, y, X_test, seed):
    return fit_alone(plan_members(model, 1, seed)[0], Split(Samples(X, y), Samples(X_test)))


def _quality(heading, ours, theirs, y):
    row = {}
    for name, (value, low, high) in paired.changes(ours, theirs, y).items():
        verdict = "WORSE" if low > 0 else "better" if high < 0 else "same"
        row[heading, "change in loss", name] = f"{value:+.4f} {verdict}"
    return row


def real(measure, folder, name, family, repeats):
    warnings.simplefilter("ignore")
    train, test, model = tabular.load(folder, name)
    return measure(model(family), (train.X, train.y), (test.X, test.y), repeats)


def published(setting, repeats):
    data = protocol.split(*setting)
    model = protocol.ProtocolMLP(**protocol.shape(data.train[0].shape[1]))
    return run_audit(model, data.train, data.test, repeats)


def show(title, rows):
    frame = pd.DataFrame.from_dict(rows, orient="index")
    frame.loc["mean"] = frame.drop(tabular.RARE, errors="ignore").mean(numeric_only=True)
    for heading in frame.columns.unique(0):
        part = frame[heading].dropna(how="all").dropna(how="all", axis=1)
        print(f"\n{title}: {heading}\n{part.to_string(na_rep='', float_format='{:.3f}'.format)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=4)
    parser.add_argument("--families", nargs="*", default=["published", *tabular.SETTINGS])
    parser.add_argument("--sets", nargs="*", default=[*tabular.SETS, tabular.RARE])
    parser.add_argument("--anchored-only", action="store_true")
    options = parser.parse_args()
    jobs = {}
    for family in options.families:
        if family == "published":
            for setting in protocol.SETTINGS:
                job = delayed(published)(setting, options.repeats)
                jobs[family, "{} {}".format(*setting), run_audit] = job
            continue
        for name in options.sets:
            for measure, repeats in (
                (run_audit, options.repeats),
                (run_anchored, options.repeats - 1),
            ):
                if options.anchored_only and measure is run_audit:
                    continue
                job = delayed(real)(measure, options.data, name, family, repeats)
                jobs[family, name, measure] = job
    print("Variance and Flips are falls against one plain fit. In Quality, less is better.")
    done = zip(jobs, Parallel(-1, batch_size=1, return_as="generator")(jobs.values()), strict=True)
    for family, results in groupby(done, key=lambda result: result[0][0]):
        rows = {}
        for (_, name, _), row in results:
            rows.setdefault(name, {}).update(row)
        show(family, rows)


if __name__ == "__main__":
    main()
