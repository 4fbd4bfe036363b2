"""Claim (Theisen et al. 2023): once members can fit their training rows exactly, larger ones
disagree less for their error and gain less from ensembling; forests stay level.

Ensembles of 15 bootstrap members, each with its own random ReLU features or its own tree, averaged
over 3 ensembles. The threshold is the first size at which in-bag error is under 0.1%.
"""

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import seedwise as sw
from seedwise.training.members import RowSample, plan_members

from studies import common

SETS = ("mnist", "qsar_biodeg", "thyroid_ann")
FAMILIES = {
    "random features": (common.random_features, (5, 10, 20, 40, 80, 160, 320, 640, 1280)),
    "forest (leaves)": (
        lambda leaves: DecisionTreeClassifier(max_leaf_nodes=leaves, max_features="sqrt"),
        (5, 10, 20, 40, 80, 160, 320, 640, 1280),
    ),
}


def measured(model, data, seed):
    pool, (X, y, _) = sw.train(model, *data, 15, "bootstrap", seed, -1), data
    bags = (
        RowSample(member.seed, replace=True).rows(len(y))
        for member in plan_members(model, 15, seed)
    )
    in_bag = np.mean(
        [1 - m.score(X[bag], y[bag]) for m, bag in zip(pool.models, bags, strict=True)]
    )
    gain = sw.ensemble_gain(pool)
    return in_bag, gain.der, gain.eir


def main():
    arguments = common.options(__doc__)
    figure, axes = common.panels(len(FAMILIES), len(SETS))
    cases = ((family, name) for family in FAMILIES for name in SETS)
    for ax, (family, name) in zip(axes, cases, strict=True):
        (build, sizes), data = FAMILIES[family], common.load(arguments.data, name)
        found = [
            np.mean([measured(build(size), data, s) for s in range(3)], axis=0) for size in sizes
        ]
        in_bag, der, eir = np.transpose(found)
        for label, values in {"DER": der, "EIR": eir, "in-bag error": in_bag}.items():
            ax.plot(sizes, values, ".-", label=label)
        ax.set(xscale="log", xlabel=family, title=name, ylim=(-0.05, 1.6))
        if not (in_bag < 0.001).any():
            print(f"{family} on {name}: the members never interpolate, so the claim is not tested")
            continue
        at = int(np.argmax(in_bag < 0.001))
        ax.axvline(sizes[at], color="k", ls="--", lw=1, label="threshold")
        ours = f"from {sizes[at]} to {sizes[-1]}, DER {der[at]:.2f} to {der[-1]:.2f}"
        ours += f" and EIR {eir[at]:.2f} to {eir[-1]:.2f}"
        if family == "random features":
            falls = der[-1] < 0.9 * der[at] and eir[-1] < 0.9 * eir[at]
            common.verdict(f"Random features on {name}: both fall by a tenth or more", ours, falls)
        else:
            level = max(abs(der[-1] / der[at] - 1), abs(eir[-1] / eir[at] - 1)) < 0.1
            common.verdict(f"A forest on {name}: both stay within a tenth", ours, level)
    axes[0].legend(frameon=False, fontsize=8)
    common.save(figure, arguments.out, "interpolation")


if __name__ == "__main__":
    main()
