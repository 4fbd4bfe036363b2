"""Claim (Martin and Mahoney 2021; Yang et al. 2023): without any data, the shape of the weights'
spectra ranks networks by test accuracy, where their scale can point the wrong way.

MLPs of width 256 with 2, 4 and 6 hidden layers, the families, are trained for 15 epochs on 12,000
Fashion-MNIST images, at three rates, two batch sizes and two weight decays, with two seeds each.
Correlations are over the first seeds. The second seeds show how much of a difference is noise.
"""

from functools import partial
from itertools import combinations, pairwise, product

import numpy as np
import torch
from torch import nn

import seedwise as sw

from studies import common, networks

DEPTHS, RATES, BATCHES, DECAYS = (2, 4, 6), (0.003, 0.01, 0.03), (32, 256), (0, 0.002)


def mlp(depth):
    layers = [nn.Linear(*pair) for pair in pairwise([784, *[256] * depth, 10])]
    return nn.Sequential(nn.Flatten(), *[p for layer in layers for p in (layer, nn.ReLU())][:-1])


def accuracy(pool):
    return (pool.predictions[0].argmax(axis=1) == pool.y).mean()


def main():
    arguments = common.options(__doc__)
    training, _, test = networks.fashion(arguments.data)
    zoo, twins, right, gaps, families = {}, {}, [], [], []
    for depth, rate, batch, decay in product(DEPTHS, RATES, BATCHES, DECAYS):
        optimizer = partial(torch.optim.SGD, lr=rate, momentum=0.9, weight_decay=decay, fused=True)
        recipe = {"epochs": 15, "batch_size": batch, "optimizer": optimizer}
        pool = sw.torch.train(partial(mlp, depth), training, test, 2, **recipe)
        name = f"depth {depth}, rate {rate}, batch {batch}, decay {decay}"
        zoo[name], twins[name] = map(sw.spectra.analyze, pool.models)
        right.append(accuracy(pool))
        gaps.append(accuracy(sw.torch.pool(pool, training)) - right[-1])
        families.append(f"depth {depth}")
        print(f"{name:<46}{right[-1]:6.1%}  alpha {zoo[name].summary['alpha']:.2f}", flush=True)

    by_accuracy, by_gap = (sw.spectra.rank(zoo, scores, families) for scores in (right, gaps))
    print(f"\n{'':18}{'accuracy: within':>18}{'overall':>9}{'gap: within':>14}{'overall':>9}")
    for a, g in zip(by_accuracy.correlations, by_gap.correlations, strict=True):
        figures = (
            f"{a['within']:+18.2f}{a['overall']:+9.2f}{g['within']:+14.2f}{g['overall']:+9.2f}"
        )
        print(f"{a['metric']:<18}{figures}" + "  Simpson" * (a["simpson"] or g["simpson"]))
    print(f"Chance reaches {a['within_chance']:.2f} within, and {a['overall_chance']:.2f} overall.")
    rows = {row["metric"]: row for row in by_accuracy.correlations}
    for metric in ("alpha", "alpha_weighted"):
        row = rows[metric]
        ours = f"{row['within']:+.2f} within families, {row['overall']:+.2f} overall"
        holds = row["within"] < -row["within_chance"]
        common.verdict(f"A lower {metric} goes with a higher accuracy", ours, holds)
    opposed = [metric for metric, row in rows.items() if row["simpson"]]
    common.verdict("Some metric shows Simpson's paradox", ", ".join(opposed) or "none", opposed)

    judged = [name for name in zoo if not (zoo[name].mostly_noise or twins[name].mostly_noise)]
    seeds = [bool(sw.spectra.rank([zoo[name], twins[name]]).tied) for name in judged]
    alike = [pair for pair in combinations(judged, 2) if pair[0][:7] == pair[1][:7]]
    settings = [bool(sw.spectra.rank([zoo[name] for name in pair]).tied) for pair in alike]
    print(
        f"{len(zoo) - len(judged)} of {len(zoo)} are mostly noise. Of the others, {sum(seeds)} of "
        f"{len(seeds)} pairs of seeds tie, and {sum(settings)} of {len(settings)} of settings."
    )

    figure, axes = common.panels(2, 3)
    shown = product((by_accuracy, by_gap), ("alpha", "alpha_weighted", "log_spectral_norm"))
    for ax, (ranked, metric) in zip(axes, shown, strict=True):
        for family in np.unique(families):
            at = ranked.table["family"] == family
            ax.scatter(ranked.table[metric][at], ranked.table["score"][at], 16, label=family)
        ax.set(xlabel=metric, ylabel="test accuracy" if ranked is by_accuracy else "gap")
    axes[0].legend(frameon=False, fontsize=8)
    common.save(figure, arguments.out, "model_zoo")
    by_accuracy.save(arguments.out / "model_zoo.html")


if __name__ == "__main__":
    main()
