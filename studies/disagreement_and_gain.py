"""Claims (Theisen et al. 2023): ensembles are competent in practice; their improvement rate (EIR)
then lies between two lines in the disagreement-error ratio (DER); and DER above 1 marks those that
gain much.

Each point is an ensemble of 15: bagged trees, bagged random features or seeds of one MLP, at
several sizes; or 15 of the 30 CIFAR-10 models.
"""

import numpy as np
from scipy.stats import spearmanr
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

import seedwise as sw

from studies import common

SETS = {2: ("qsar_biodeg",), 3: ("thyroid_ann",), 10: ("digits", "mnist")}


def pools(data):
    for leaves in (4, 16, 64, 256):
        tree = DecisionTreeClassifier(max_leaf_nodes=leaves, max_features="sqrt")
        yield "bagged trees", common.bagged(tree, data)
    for width in (5, 20, 80, 320):
        yield "random features", common.bagged(common.random_features(width), data)
    for width in (2, 8, 64):
        model = MLPClassifier((width,), learning_rate_init=0.01, max_iter=60)
        yield "MLP seeds", sw.train(model, *data, 15, "seed", n_jobs=-1)


def main():
    arguments = common.options(__doc__)
    figure, axes = common.panels(1, len(SETS))
    every, rng = [], np.random.default_rng(0)
    for ax, (classes, names) in zip(axes, SETS.items(), strict=True):
        found = [pair for name in names for pair in pools(common.load(arguments.data, name))]
        if classes == 10:
            cifar = common.cifar(arguments.data)
            found += [("CIFAR-10", cifar.only(rng.permutation(cifar.members)[:15])) for _ in "abcd"]
        gains = [(family, sw.ensemble_gain(pool)) for family, pool in found]
        for family in dict(gains):
            points = [(gain.der, gain.eir) for name, gain in gains if name == family]
            ax.scatter(*np.transpose(points), 22, label=family)
        der = np.array([0, 2])
        ax.plot(
            der, der, "k--", der, (2 * (classes - 1) * der - 3 * classes + 4) / classes, "k--", lw=1
        )
        ax.set(
            xlim=(0, 1.8), ylim=(-0.1, 1), xlabel="DER", ylabel="EIR", title=f"{classes} classes"
        )
        every += [gain for _, gain in gains]
    axes[-1].legend(frameon=False, fontsize=8)

    der, eir, slack = (
        np.array([getattr(g, name) for g in every]) for name in ("der", "eir", "slack")
    )
    competent = [(gain, common.bounds_of(gain)) for gain in every if gain.slack == 0]
    between = sum(
        b["theorem_2_lower"] - 1e-9 <= g.eir <= b["theorem_2_upper"] for g, b in competent
    )
    common.verdict(
        "Ensembles are competent",
        f"{len(competent)} of {len(every)} are; the rest miss by a median of "
        f"{np.median(slack[slack > 0]):.2%} of rows, and at most {slack.max():.1%}",
        len(competent) == len(every),
    )
    common.verdict(
        "Competent ones lie between Theorem 2's lines",
        f"{between} of {len(competent)}",
        between == len(competent),
    )
    rank = spearmanr(der, eir).statistic
    common.verdict("EIR rises with DER", f"rank correlation {rank:.2f}", rank > 0.7)
    high, low = eir[der > 1], eir[der <= 1]
    common.verdict(
        "DER above 1 separates those that gain much",
        f"EIR is {high.min():.2f} to {high.max():.2f} above it, "
        f"and {low.min():.2f} to {low.max():.2f} below",
        high.min() > low.max(),
    )
    common.save(figure, arguments.out, "disagreement_and_gain")


if __name__ == "__main__":
    main()
