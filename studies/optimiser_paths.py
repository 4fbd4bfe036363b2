"""Claim (Hodgkinson, Simsekli, Khanna and Mahoney 2022): heavy-tailed steps make a clustered path
with a lower Fernique-Talagrand functional, and that and the lower tail exponent bound the
generalisation gap.

The walks take 300 steps in two dimensions. The networks are MLPs of width 64, trained by SGD for
4,000 steps on 2,000 Fashion-MNIST images, and the last 500 iterates are measured: at the radius of
their own diameter, and at one radius for all, the median of those.
"""

from itertools import product

import numpy as np
import torch
from scipy.stats import levy_stable, spearmanr

import seedwise as sw

from studies import common, networks

RATES, BATCHES, SEEDS = (0.01, 0.03, 0.1, 0.3), (16, 64, 256), (0, 1, 2)
measures = sw.landscape.path_measures


def walks(axes):
    rng, found = np.random.default_rng(0), []
    for ax, (name, index) in zip(
        axes, {"Levy, index 1.5": 1.5, "Brownian": 2}.items(), strict=False
    ):
        paths = levy_stable.rvs(index, 0, size=(40, 300, 2), random_state=rng).cumsum(axis=1)
        found.append([measures(path).gamma for path in paths])
        ax.plot(*paths[0].T, lw=0.7)
        ax.set(title=name, aspect="equal", adjustable="datalim")
        axes[2].hist(found[-1], np.linspace(0.3, 1.2, 25), alpha=0.6, label=name)
    axes[2].set(xlabel="functional")
    axes[2].legend(frameon=False, fontsize=8)
    means, errors = np.mean(found, axis=1), np.std(found, axis=1, ddof=1) / np.sqrt(40)
    ours = " against ".join(f"{m:.3f} (s.e. {e:.3f})" for m, e in zip(means, errors, strict=True))
    common.verdict("It is lower for a Levy path", ours, np.diff(means) > 2 * np.hypot(*errors))


def run(rate, batch, seed, training, test):
    torch.manual_seed(seed)
    module, (X, y) = networks.mlp(64), training
    optimiser, recorder = torch.optim.SGD(module.parameters(), rate), None
    for step, rows in enumerate(torch.randint(len(X), (4000, batch))):
        if step == 3500:
            recorder = sw.landscape.Recorder(module, keep=500)
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(module(X[rows]), y[rows]).backward()
        optimiser.step()
        if recorder:
            recorder.update()
    right = [(module(X).argmax(dim=1) == y).float().mean().item() for X, y in (training, test)]
    return recorder, right[0] - right[1]


def main():
    arguments = common.options(__doc__)
    figure, axes = common.panels(2, 3)
    walks(axes)
    (X, y), _, test = networks.fashion(arguments.data)
    settings = list(product(RATES, BATCHES, SEEDS))
    paths, gaps = zip(*(run(*s, (X[:2000], y[:2000]), test) for s in settings), strict=True)
    own = [measures(path) for path in paths]
    rho = np.median([found.rho for found in own])
    figures = {
        "functional, own radius": [found.gamma for found in own],
        "functional, one radius": [measures(path, rho).gamma for path in paths],
        "lower tail exponent": [found.exponent for found in own],
    }
    for ax, (name, values) in zip(axes[3:], figures.items(), strict=True):
        # Seeds of one setting are not independent evidence, so the test is on their means.
        link = spearmanr(*(np.reshape(v, (-1, len(SEEDS))).mean(axis=1) for v in (values, gaps)))
        ours = f"Spearman {link.statistic:+.2f} over 12 settings (p = {link.pvalue:.2g})"
        common.verdict(
            f"The gap rises with the {name}", ours, link.statistic > 0 > link.pvalue - 0.05
        )
        for batch in BATCHES:
            at = np.array(settings)[:, 1] == batch
            ax.scatter(np.array(values)[at], np.array(gaps)[at], 16, label=f"batch {batch}")
        ax.set(xlabel=name, ylabel="training less test accuracy")
    axes[3].legend(frameon=False, fontsize=8)
    common.save(figure, arguments.out, "optimiser_paths")


if __name__ == "__main__":
    main()
