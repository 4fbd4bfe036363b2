"""How much steadier than a plain fit is the default model, when the seed is pinned and rows change?

    python -m benchmarks.retraining --data FOLDER [--quick]

Each repeat leaves out its own 5% of the training rows. FOLDER is as in benchmarks/distillation.py.
The quick form trains on up to 3,000 rows of each set.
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
from benchmarks.tabular import SETS

QUICK_ROWS = 3000
FAMILIES = ("xgboost", "lightgbm", "tuned", "mlp")
MERGED = ("xgboost", "lightgbm")


class Repeats:
    """One way to get a model, repeated on changing rows."""

    def __init__(self, model, data, count):
        self.models, self.data, seconds = [], data, []
        for repeat in range(count):
            rows = np.random.default_rng([repeat, 5]).permutation(len(data.y))
            rows = np.sort(rows[: round(0.95 * len(rows))])
            start = time.process_time()
            self.models.append(clone(model).fit(data.X.iloc[rows], data.y[rows]))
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
    shipped = [next(row for row in result.candidates if row["shipped"]) for result in results]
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


def measure(folder, name, family, max_rows, repeats):
    warnings.simplefilter("ignore")
    data = changing_data.load(folder, name, max_rows)
    data = data.one_hot() if family in ("mlp", "catboost") else data
    model = changing_data.model_for(family, data)
    with threadpool_limits(1):
        plain = Repeats(model, data, repeats if family == "mlp" else 2 * repeats)
        default = Repeats(stable(model, data, n_jobs=1), data, repeats)
        rows = {"default": describe(default, plain)}
        rivals = {
            format_settings(changes): Repeats(with_settings(model, changes), data, repeats)
            for changes in ([] if family == "mlp" else rivals_of(model, plain.models[0]))
        }
        if family in MERGED:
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
    frame.loc["mean"] = frame.mean(numeric_only=True)
    print(f"\n{title}\n{frame.to_string(na_rep='', float_format='{:.3f}'.format)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--repeats", type=int, default=4)
    parser.add_argument("--families", nargs="*", default=FAMILIES)
    parser.add_argument("--sets", nargs="*", default=SETS, help='"other" is six more sets.')
    options = parser.parse_args()
    sets = [*OTHER_SETS] if options.sets == ["other"] else options.sets
    max_rows = QUICK_ROWS if options.quick else None
    print(
        "fall: in variance, against a plain fit. loss, accuracy: the change from that "
        "fit's. worse: "
        "measurably. predict, fit: times, in plain fits. est.: result_.candidates over the truth."
    )
    done = Parallel(-1, batch_size=1, return_as="generator")(
        delayed(measure)(options.data, name, family, max_rows, options.repeats)
        for family in options.families
        for name in sets
    )
    for family in options.families:
        results = {name: next(done) for name in sets}
        for part in results[sets[0]]:
            show(f"{family}: {part}", {name: rows[part] for name, rows in results.items()})


if __name__ == "__main__":
    main()
