"""Claim: a Gaussian process's evidence improves steadily with the input dimension, through the
threshold at which its leave-one-out error peaks.

Linear kernels on 200 whitened Gaussian rows whose targets are noise, averaged over 10 draws. The
noise variance is 0.01. The prior's is either held at 1 or set to its best value.
"""

import numpy as np

from seedwise import criteria

from studies import common

ROWS, NOISE = 200, 0.01
DIMENSIONS = (20, 50, 100, 150, 190, 210, 260, 400, 800, 2000)


def measure(dimension, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((ROWS, dimension)) / np.sqrt(dimension), rng.standard_normal(ROWS)
    found = criteria.factorise(features=X, y=y)
    energies = (-criteria.evidence(found, gamma=NOISE, tau=tau).value / ROWS for tau in (None, 1))
    return *energies, criteria.loo(found).value


def main():
    arguments = common.options(__doc__)
    best, fixed, left_out = np.mean(
        [[measure(d, seed) for d in DIMENSIONS] for seed in range(10)], axis=0
    ).T
    figure, axes = common.panels(1, 2)
    for name, values in {"best prior": best, "fixed prior": fixed}.items():
        axes[0].plot(DIMENSIONS, values, ".-", label=name)
        rises = int((np.diff(values) > 0).sum())
        ours = f"{values[0]:.1f} to {values[-1]:.2f} a row, with {rises} rises"
        common.verdict(
            f"With the {name}, the negative log evidence falls steadily", ours, not rises
        )
    peak = DIMENSIONS[left_out.argmax()]
    common.verdict(
        "Leave-one-out error peaks instead", f"at dimension {peak}", abs(peak - ROWS) <= 10
    )
    axes[1].plot(DIMENSIONS, left_out, ".-")
    for ax, label in zip(
        axes, ("negative log evidence, a row", "leave-one-out error"), strict=True
    ):
        ax.set(xscale="log", yscale="log", xlabel="dimension", ylabel=label)
        ax.axvline(ROWS, color="k", ls="--", lw=1)
    axes[0].legend(frameon=False)
    common.save(figure, arguments.out, "evidence_and_dimension")


if __name__ == "__main__":
    main()
