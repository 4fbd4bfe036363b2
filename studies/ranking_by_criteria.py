"""Claim (Hodgkinson et al. 2023): the IIC ranks models that fit their rows, without held-out data.

Each sweep is on scikit-learn's digits with one-hot targets: 500 rows for the kernels, and 120 for
the one-layer ReLU networks. The statistic is the rank correlation with test error. A network's IIC
is from its start, without the curvature.
"""

import numpy as np
import torch
from sklearn.gaussian_process.kernels import RBF, Matern

from seedwise import criteria

from studies import common, kernels

SCALES = np.geomspace(0.6, 12, 14)
NETWORKS = {
    "network, initial scale": [{"width": 128, "scale": scale} for scale in np.geomspace(0.2, 5, 9)],
    "network, width and rate": [
        {"width": w, "rate": r} for w in (64, 128, 256) for r in (0.001, 0.003, 0.01)
    ],
    "network, seeds": [{"width": 128, "seed": seed} for seed in range(12)],
}


def of_kernel(kernel, X, y, X_test, y_test):
    once = criteria.factorise(kernel, X, y)
    error = np.square(kernel(X_test, X) @ np.linalg.solve(kernel(X), y) - y_test).mean()
    return error, criteria.iic(once).value, criteria.loo(once).value, np.nan


def of_network(settings, X, y, X_test, y_test):
    module, start = kernels.train_network(X, y, **settings)
    iic, loo = (
        criteria.iic(module, X, y, start=start, curvature=False),
        criteria.loo(module, X, y, start=start),
    )
    return kernels.error_of(module, X_test, y_test), iic.value, loo.value, iic.details["along"]


def planted(X, y):
    rng, y = np.random.default_rng(0), y.copy()
    wrong = rng.choice(len(y), 25, replace=False)
    y[wrong] = np.eye(10)[(y[wrong].argmax(axis=1) + rng.integers(1, 10, 25)) % 10]
    best = min((criteria.loo(RBF(scale), X, y) for scale in SCALES), key=lambda found: found.value)
    worst = best.rows["row"][np.argsort(-best.rows["error"])]
    by_error, by_influence = (np.isin(rows[:25], wrong).sum() for rows in (worst, best.rows["row"]))
    ours = f"{by_error} are among the 25 largest errors"
    ours += f", and {by_influence} among the 25 most influential"
    common.verdict("Leave-one-out finds 25 planted wrong labels", ours, by_error >= 20)


def main():
    arguments = common.options(__doc__)
    torch.set_num_threads(1)
    large, small = (kernels.one_hot(arguments.data, "digits", rows) for rows in (500, 120))
    families = [
        RBF(3.0),
        *(Matern(scale, nu=nu) for scale in (1.5, 3, 10) for nu in (0.5, 1.5, 2.5)),
    ]
    sweeps = {
        "RBF bandwidth": [of_kernel(RBF(scale), *large) for scale in SCALES],
        "kernel family": [of_kernel(kernel, *large) for kernel in families],
    }
    sweeps |= {
        name: [of_network(settings, *small) for settings in grid] for name, grid in NETWORKS.items()
    }
    figure, axes = common.panels(2, len(sweeps))
    print(f"{'':<26}rank correlation   error of the choice, over the best   gradient along")
    print(f"{'':<26}   IIC      LOO                IIC      LOO")
    regrets = {}
    for i, (name, found) in enumerate(sweeps.items()):
        error, *values, along = np.transpose(found)
        ranks = [kernels.agreement(own, error) for own in values]
        regrets[name] = [error[own.argmin()] / error.min() - 1 for own in values]
        share = "" if np.isnan(along[0]) else f"{along.min():23.0%} to {along.max():.0%}"
        print(
            f"{name:<26}{ranks[0]:6.2f}{ranks[1]:9.2f}{regrets[name][0]:+19.1%}{regrets[name][1]:+9.1%}{share}"
        )
        for ax, own, label in zip(
            axes[i :: len(sweeps)], values, ("IIC", "leave-one-out"), strict=True
        ):
            ax.scatter(own, error, 18)
            ax.set(xlabel=label, ylabel="test error", title=name)
    print()
    ours = "the IIC is {:.1%} over, and leave-one-out {:.1%}".format(*regrets["RBF bandwidth"])
    common.verdict(
        "One of them picks a bandwidth within 2% of the best",
        ours,
        min(regrets["RBF bandwidth"]) < 0.02,
    )
    planted(*large[:2])
    common.save(figure, arguments.out, "ranking_by_criteria")


if __name__ == "__main__":
    main()
