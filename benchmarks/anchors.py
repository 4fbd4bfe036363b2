"""Six monthly retrains, each anchored to the last: how many flips are saved, and at what loss?

    python -m benchmarks.anchors --data FOLDER

The table is adult, growing from 2,000 to 8,000 rows, and the model is a tuned LightGBM. Under
drift, the labels of new rows become more often positive, and more so for the young. Each month is
scored on test rows that have drifted as its own new rows have.
"""

import argparse
import copy
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from benchmarks import changing_data
from benchmarks.changing_data import outputs_of, row_losses, stable

SIZES = np.linspace(2000, 8000, 7).astype(int)
BUDGETS = (0.01, 0.03)
_ADDED_ROUNDS = 25


def drifted(X, y, month, rng):
    """Turn some negative labels positive: by the last month 3%, and 9% of those under 35."""
    chance = 0.03 * month / (len(SIZES) - 1) * np.where(X["x0"] < 35, 3, 1)
    return np.where(rng.random(len(y)) < chance, 1, y)


def refit(old, model, X, y):
    new = copy.deepcopy(old)
    new._Booster = old.booster_.refit(X, y, dataset_params={"verbose": -1})
    return new


def continued(old, model, X, y):
    return clone(model).set_params(n_estimators=_ADDED_ROUNDS).fit(X, y, init_model=old.booster_)


def methods(data):
    """Each takes last month's model, the recipe and this month's rows, and gives the next model."""

    def anchored(budget):
        return lambda old, model, X, y: (
            stable(model, data, anchor=old, loss_budget=budget, n_jobs=1).fit(X, y).model_
        )

    return {
        "plain retrain": lambda old, model, X, y: clone(model).fit(X, y),
        **{f"anchored, budget {budget:.0%}": anchored(budget) for budget in BUDGETS},
        "refit": refit,
        "init_model": continued,
    }


def chain(folder, name, family, drift, repeat):
    """For each method, the monthly flips (for regression, the move) and how the last month ends."""
    warnings.simplefilter("ignore")
    data, rng = changing_data.load(folder, name), np.random.default_rng(repeat)
    rows, model = rng.permutation(len(data.y))[: SIZES[-1]], changing_data.model_for(family, data)
    X, y, y_test = data.X.iloc[rows], data.y[rows], data.y_test
    sizes = SIZES * len(y) // SIZES[-1]  # A smaller table grows in the same proportions.
    if drift:
        y = drifted(X, y, np.searchsorted(sizes, np.arange(len(y)), "right"), rng)
        y_test = drifted(data.X_test, y_test, len(SIZES) - 1, rng)
    results = {}
    with threadpool_limits(1):
        first = clone(model).fit(X[: sizes[0]], y[: sizes[0]])
        for method, retrain in methods(data).items():
            models = [first]
            for size in sizes[1:]:
                models.append(retrain(models[-1], model, X[:size], y[:size]))
            outputs = np.array([outputs_of(one, data.X_test) for one in models])
            moves = np.diff(outputs.argmax(axis=2), axis=0) != 0
            results[method] = {
                "flips": (moves if data.classifies else np.abs(np.diff(outputs, axis=0))).mean(),
                "loss": row_losses(outputs[-1], y_test).mean(),
                "mean prediction": outputs[-1, :, -1].mean(),
                "trees": models[-1].booster_.num_trees(),
            }
    return pd.DataFrame(results).T


def summarise(chains):
    table = sum(chains) / len(chains)
    plain = table.loc["plain retrain"]
    table["flips over plain"] = table["flips"] / plain["flips"]
    table["excess loss"] = table["loss"] / plain["loss"] - 1
    return table.to_string(float_format="{:.4f}".format)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=4)
    parser.add_argument("--family", choices=["tuned", "lightgbm"], default="tuned")
    parser.add_argument("--set", default="adult", help="Another set is run without drift.")
    options = parser.parse_args()
    for drift in (False, True) if options.set == "adult" else (False,):
        chains = Parallel(-1)(
            delayed(chain)(options.data, options.set, options.family, drift, repeat)
            for repeat in range(options.repeats)
        )
        print(f"\n{'With' if drift else 'Without'} drift\n{summarise(chains)}", flush=True)


if __name__ == "__main__":
    main()
