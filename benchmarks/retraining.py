"""How much steadier than a plain fit is the default model, when the seed is pinned and rows change?

    python -m benchmarks.retraining --data FOLDER [--quick]

Each repeat leaves out its own 5% of up to 3,000 training rows. With --seeds it keeps the rows and
has its own seed, and the boosters sample 80% of the rows for each tree so that the seed matters.
--quick has two repeats, and leaves out the merged models.

FOLDER holds nine data sets of the UCI repository (archive.ics.uci.edu) as NAME.csv.gz, each with a
header and its label in a column named target; see benchmarks/tabular.py for the names.
"""

import argparse
import time
import warnings
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from seedwise.learners.common.settings import format_settings, rivals_of, with_settings

from benchmarks import changing_data
from benchmarks.changing_data import OTHER_SETS, outputs_of, row_losses, stable
from benchmarks.tabular import SETS, SETTINGS

FAMILIES = ("xgboost", "lightgbm", "tuned", "mlp")
MERGED = ("xgboost", "lightgbm")


class Repeats:
    """One way to get a model, repeated on changing rows, or with changing seeds."""

    def __init__(self, model, data, count, seeds=False):
        self.models, self.data, seconds = [], data, []
        for repeat in range(count):
            rows = np.random.default_rng([repeat, 5]).permutation(len(data.y))
            rows = np.sort(rows if seeds else rows[: round(0.95 * len(rows))])
            fresh, start = clone(model), time.process_time()
            if seeds:
                names = [name for name in fresh.get_params() if name.endswith("random_state")]
                fresh.set_params(**dict.fromkeys(names, repeat))
            self.models.append(fresh.fit(data.X.iloc[rows], data.y[rows]))
            seconds.append(time.process_time() - start)
        self.seconds = float(np.median(seconds))
        self.outputs = np.array([outputs_of(model, data.X_test) for model in self.models])
        self.variance = self.outputs.var(axis=0, ddof=1).sum(axis=1).mean()
        self.losses = row_losses(self.outputs, data.y_test)

    @property
    def flips(self):
        if not self.data.classifies:
            return np.nan
        return np.mean([a != b for a, b in combinations(self.outputs.argmax(axis=2), 2)])

    @property
    def accuracy(self):
        return (self.outputs.argmax(axis=2) == self.data.y_test).mean()

    def loss_change(self, plain):
        """The relative change in loss, and its 95% lower limit over rows and repeats."""
        by_row = self.losses.mean(axis=0) - plain.losses.mean(axis=0)
        by_repeat = sum(
            one.losses.mean(axis=1).var(ddof=1) / len(one.losses) for one in (self, plain)
        )
        error = np.sqrt(by_row.var(ddof=1) / len(by_row) + by_repeat)
        return np.array([by_row.mean(), by_row.mean() - 1.96 * error]) / plain.losses.mean()


def prediction_time_ratio(model, plain, X):
    X, fastest = X.iloc[np.resize(np.arange(len(X)), 2000)], [np.inf, np.inf]
    for _ in range(5):
        for index, one in enumerate((model, plain)):
            start = time.process_time()
            outputs_of(one, X)
            fastest[index] = min(fastest[index], time.process_time() - start)
    return fastest[0] / fastest[1]


def describe(own, plain):
    change, low = own.loss_change(plain)
    results = [model.result_ for model in own.models]
    shipped = [row for result in results for row in result.candidates or () if row["shipped"]]
    return {
        "fall": 1 - own.variance / plain.variance,
        "fall in flips": 1 - own.flips / plain.flips,
        "loss": change,
        "worse": float(low > 0),
        "accuracy": own.accuracy - plain.accuracy if own.data.classifies else np.nan,
        "predict": prediction_time_ratio(own.models[0].model_, plain.models[0], own.data.X_test),
        "fit": own.seconds / plain.seconds,
        "est. variance": np.mean([row["variance"] for row in shipped]) / own.variance,
        "est. flips": np.mean([row["flip_rate"] for row in shipped]) / (own.flips or np.nan),
        "shipped": " ".join(
            f"{n} {name}" for name, n in Counter(r.strategy for r in results).items()
        ),
    }


def measure(name, family, options):
    warnings.simplefilter("ignore")
    data, repeats = changing_data.load(options.data, name, options.rows), options.repeats
    data = data.one_hot() if family in ("mlp", "catboost") else data
    model = changing_data.model_for(family, data)
    if options.seeds and family != "mlp":
        model.set_params(**SETTINGS.get(family, {}))
    with threadpool_limits(1):
        plain = Repeats(model, data, repeats, options.seeds)
        default = Repeats(stable(model, data, n_jobs=1), data, repeats, options.seeds)
        rows = {"default": describe(default, plain)}
        if options.seeds or family == "mlp":
            return rows
        rivals = {
            format_settings(changes): Repeats(with_settings(model, changes), data, repeats)
            for changes in rivals_of(model, plain.models[0])
        }
        if family in MERGED and not options.quick:
            merged = Repeats(stable(model, data, strategy="merge", n_jobs=1), data, repeats)
            rows["merged"] = describe(merged, plain)
    if rivals:
        # The rival is picked on the test rows, which favours it. Doing nothing is a rival too.
        fair = {name: one for name, one in rivals.items() if one.loss_change(plain)[0] <= 0}
        best, rival = min({"none": plain, **fair}.items(), key=lambda pair: pair[1].variance)
        rows["rivals"] = {name: 1 - one.variance / plain.variance for name, one in rivals.items()}
        rows["rivals"] |= {
            "best's fall": 1 - rival.variance / plain.variance,
            "variance left": default.variance / rival.variance,
            "best that scores no worse": best,
        }
    return rows


def show(title, rows):
    frame = pd.DataFrame.from_dict(rows, orient="index")
    frame.loc["mean"] = mean = frame.mean(numeric_only=True)
    print(f"\n{title}\n{frame.to_string(na_rep='', float_format='{:.3f}'.format)}", flush=True)
    return mean


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seeds", action="store_true")
    parser.add_argument("--rows", type=int, default=3000, help="The most rows to train on.")
    parser.add_argument("--repeats", type=int)
    parser.add_argument("--families", nargs="*", default=FAMILIES)
    parser.add_argument("--sets", nargs="*", default=SETS, help='"other" is six more sets.')
    options = parser.parse_args()
    sets = [*OTHER_SETS] if options.sets == ["other"] else options.sets
    options.repeats = options.repeats or (2 if options.quick else 4)
    print(
        "fall: in variance, against a plain fit. loss, accuracy: the change from that "
        "fit's. worse: "
        "measurably. predict, fit: times, in plain fits. est.: result_.candidates over the truth."
    )
    done = Parallel(-1, batch_size=1, return_as="generator")(
        delayed(measure)(name, family, options) for family in options.families for name in sets
    )
    for family in options.families:
        results = {name: next(done) for name in sets}
        means = {
            part: show(f"{family}: {part}", {name: rows[part] for name, rows in results.items()})
            for part in results[sets[0]]
        }
        if "rivals" in means:
            left = (1 - means["default"]["fall"]) / (1 - means["rivals"]["best's fall"])
            print(f"Mean variance left, over that of each set's best rival: {left:.2f}")


if __name__ == "__main__":
    main()
