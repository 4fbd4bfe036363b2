"""The rerun figure that ``seedwise fit`` prints holds for real reruns, under the change it names.

This covers the strategies whose figure comes from a twin; benchmarks/retraining.py checks the rest.
Each strategy is run from scratch 14 times under that change: another seed, and for a model that
ignores its seed, another 95% of the training rows too. Every run estimates its own noise, on all
40,000 rows and on subsets. The truth is the mean difference between the runs' shipped models.
"""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd

from seedwise.core.samples import Samples, Split
from seedwise.ship.stable import StableOptions, fit_stable
from seedwise.training.members import RowSample
from seedwise.training.variation import SUBSAMPLE
from seedwise.workflows.rerun_noise import Reruns, noise_of

from studies import common, rerun_models
from studies.rerun_models import NEW_ROWS, SIZES, alarms, as_in_version_1, difference, on_rows

RUNS = 14
STRATEGIES = ("ensemble", "central")
SETTINGS = [
    *((task, family) for task in ("income", "age") for family in ("MLP", "booster", "SGD")),
    *(("Friedman", "MLP"), ("Friedman", "booster"), ("four classes", "MLP")),
]


def one_run(model, X, y, new, seed):
    """The plain fits, and by strategy the result, its decisions or values, and its proxy reruns."""
    options = StableOptions(seed=seed, n_jobs=1, strategy="central", keep_order=True)
    central, results = fit_stable(model, Split(Samples(X, y), Samples(*new)), options), {}
    for strategy in STRATEGIES:
        run = central.with_strategy(strategy)
        results[strategy] = run.result, run.result.model.predict(new[0]), Reruns(run).proxy_reruns()
    return Reruns(central).plain_fits(), results


def all_runs(folder, task, family):
    X, y, new = rerun_models.load(folder, task)
    for seed in range(RUNS):
        rows = RowSample(seed + 100, SUBSAMPLE).rows(len(y)) if family == "booster" else slice(None)
        yield one_run(rerun_models.model(family, task), X[rows], y[rows], new, seed)


def checks(runs, rng):
    """A record for each strategy, run and number of rows."""
    for strategy in STRATEGIES:
        shipped = np.array([results[strategy][1] for _, results in runs])
        truth = np.mean([difference(*pair)[0] for pair in combinations(shipped, 2)])
        for size in SIZES:
            gate_rows = shipped[:, rng.permutation(NEW_ROWS)[:size]]
            gates = [difference(*pair) for pair in combinations(gate_rows, 2)]
            for plain, results in runs:
                result, _, proxies = results[strategy]
                rows = rng.permutation(NEW_ROWS)[:size]
                noise = noise_of(on_rows(plain, rows), on_rows(proxies, rows), result)[1]
                old = as_in_version_1(on_rows(proxies, rows))
                yield {
                    "strategy": strategy,
                    "change": noise.varied,
                    "measure": noise.measure,
                    "rows": size,
                    "over truth": noise.value / truth,
                    "covers": noise.low <= truth <= noise.high,
                    "limit": noise.limit / truth,
                    "false alarms": alarms(noise, gates),
                    "... version 1": alarms(old, gates),
                }


def summarise(records):
    table = pd.DataFrame(records)
    figures = ["over truth", "covers", "limit", "false alarms", "... version 1"]
    for by in (["measure", "rows"], ["strategy", "change"], ["task", "family"]):
        print(table.groupby(by)[figures].mean().round(3), end="\n\n")


def main():
    folder, rng, records = common.options(__doc__).data, np.random.default_rng(0), []
    warnings.simplefilter("ignore")
    for task, family in SETTINGS:
        runs = list(all_runs(folder, task, family))
        records += [record | {"task": task, "family": family} for record in checks(runs, rng)]
    summarise(records)


if __name__ == "__main__":
    main()
