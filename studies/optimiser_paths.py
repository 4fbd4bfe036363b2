"""Claim (Hodgkinson, Simsekli, Khanna and Mahoney 2022): heavy-tailed steps make a clustered path
with a lower Fernique-Talagrand functional, and that and the lower tail exponent bound the
generalisation gap.

There are 60 walks of each kind, of 200 steps. The networks are MLPs of width 64, trained by SGD for
4,000 steps on 2,000 Fashion-MNIST images, and the last 500 iterates are measured: at the radius of
their own diameter, and at one radius for all, the median of those.
"""

from itertools import product

import numpy as np
import torch
from scipy.spatial.distance import pdist
from scipy.stats import levy_stable, sem, spearmanr

import seedwise as sw

from studies import common, networks

RATES, BATCHES, SEEDS = (0.01, 0.03, 0.1, 0.3), (16, 64, 256), (0, 1, 2)
WALKS = {1.5: "Levy, index 1.5", 2: "Brownian"}
measures = sw.landscape.path_measures


def walks(axes):
    rng = np.random.default_rng(0)
    for dimensions in (10, 2):
        draws = [levy_stable.rvs(a, 0, size=(60, 200, dimensions), random_state=rng) for a in WALKS]
        paths = np.cumsum(draws, axis=2)
        for share in (1, 0.25):
            found = [[measures(p, share * pdist(p).max()).gamma for p in kind] for kind in paths]
            means, errors = np.mean(found, axis=1), sem(found, axis=1)
            common.verdict(
                f"It is lower for a Levy path, in {dimensions} dimensions at {share} diameters",
                f"{means[0]:.3f} against {means[1]:.3f} (s.e. of the gap {np.hypot(*errors):.3f})",
                np.diff(means) > 2 * np.hypot(*errors),
            )
    for ax, name, kind, values in zip(axes, WALKS.values(), paths, found, strict=False):
        ax.plot(*kind[0].T, lw=0.7)
        ax.set(title=name, aspect="equal", adjustable="datalim")
        axes[2].hist(values, np.histogram_bin_edges(found, 20), alpha=0.6, label=name)
    axes[2].set(xlabel="functional, at a quarter of the diameter")
    axes[2].legend(frameon=False, fontsize=8)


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
