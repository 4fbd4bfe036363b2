"""Claim (Theisen et al. 2023): with competence, 4 (K - 1) / K (L - D / 2) bounds the vote's error
more tightly than the first-order, tandem and C-bounds do.

Each ensemble is 15 bagged random-feature models, on MNIST's first K digits and on Gaussian clusters
of up to 100 classes. Theorem 3's formula is drawn dotted where competence fails and it is no bound.
"""

import numpy as np

import seedwise as sw

from studies import common

RIVALS = ("first_order", "tandem", "c_bound", "wu")
SHOWN = (
    "theorem_3",
    "theorem_4",
    *RIVALS,
    "brier",
    "mean_with_slack",
    "brier_with_slack",
    "pac_bayes",
)


def first_digits(folder, classes):
    X, y, (X_test, y_test) = common.load(folder, "mnist", 2000)
    return X[y < classes], y[y < classes], (X_test[y_test < classes], y_test[y_test < classes])


def clusters(_, classes):
    rng = np.random.default_rng(0)
    centres = 0.9 * rng.standard_normal((classes, 20))
    y, y_test = np.arange(40 * classes) % classes, np.arange(4000) % classes
    X, X_test = (centres[labels] + rng.standard_normal((len(labels), 20)) for labels in (y, y_test))
    return X, y, (X_test, y_test)


def main():
    arguments = common.options(__doc__)
    figure, axes = common.panels(1, 2)
    figure.set_size_inches(11, 4.4)
    every = []
    for ax, (make, counts) in zip(
        axes,
        {first_digits: (2, 3, 5, 7, 10), clusters: (2, 3, 5, 10, 30, 100)}.items(),
        strict=True,
    ):
        print(f"{make.__name__:<13} vote  slack " + " ".join(f"{name[:10]:>10}" for name in SHOWN))
        gains = [
            sw.ensemble_gain(common.bagged(common.random_features(60), make(arguments.data, k)))
            for k in counts
        ]
        found = [common.bounds_of(gain) for gain in gains]
        for k, gain, bounds in zip(counts, gains, found, strict=True):
            cells = (f"{bounds[n]:10.3f}".replace("nan", "n/a") for n in SHOWN)
            print(f"{k:>4} classes {gain.vote_error:6.3f} {gain.slack:6.4f}", *cells)
        for name in SHOWN:
            ax.plot(counts, [bounds[name] for bounds in found], ".-", lw=1, label=name)
        formula = [bounds["brier"] * (k - 1) / k for k, bounds in zip(counts, found, strict=True)]
        ax.plot(counts, formula, ":", color="C0")
        ax.plot(
            counts, [gain.vote_error for gain in gains], "k.-", lw=2.5, label="the vote's error"
        )
        ax.set(xscale="log", yscale="log", xlabel="classes", title=make.__name__.replace("_", " "))
        ax.set_xticks(counts, map(str, counts))
        ax.xaxis.minorticks_off()
        every += zip(counts, gains, found, strict=True)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)

    print()
    broken = sum(bounds[n] < gain.vote_error for _, gain, bounds in every for n in SHOWN)
    common.verdict("No bound that applies is broken", f"{broken} broken", not broken)
    applies = sum(gain.slack == 0 for _, gain, _ in every)
    common.verdict("Theorem 3 applies", f"to {applies} of {len(every)}", applies == len(every))
    for rival in RIVALS:
        wins = [k for k, _, bounds in every if not bounds["brier"] * (k - 1) / k > bounds[rival]]
        ours = f"in {len(wins)} of {len(every)}, with {sorted({*wins})} classes"
        common.verdict(f"Its formula is tighter than {rival}", ours, len(wins) == len(every))
    ratios = [
        np.nanmin([bounds[n] for n in SHOWN]) / gain.vote_error
        for _, gain, bounds in every
        if gain.vote_error
    ]
    print(f"The tightest bound is {min(ratios):.1f} to {max(ratios):.1f} times the vote's error.")
    common.save(figure, arguments.out, "vote_bounds")


if __name__ == "__main__":
    main()
