"""Claim (Hodgkinson et al. 2023): past the threshold, rows and parameters swap roles, so that an
over-parameterised model behaves as an under-parameterised one with the two sizes exchanged.

Gaussian features with pure noise as targets, where the least-norm fit's squared norm is its whole
excess error. Each cell is the median of 15 draws.
"""

import numpy as np

from seedwise import criteria

from studies import common, kernels

SIZES = np.array([10, 16, 25, 40, 64, 100, 160])


def cell(rows, width, rng):
    """The excess error, and the mean log eigenvalue of whichever Gram matrix is the smaller."""
    A, y = rng.standard_normal((rows, width)), rng.standard_normal(rows)
    found = criteria.factorise(features=A, y=y)
    error = width * kernels.least_norm_error(A, y, np.eye(width), 0)
    return error, np.log(found.eigenvalues).mean()


def main():
    arguments, rng = common.options(__doc__), np.random.default_rng(0)
    grid = np.median([[[cell(n, d, rng) for d in SIZES] for n in SIZES] for _ in range(15)], axis=0)
    error, sharpness = np.log(grid[..., 0]), grid[..., 1]
    upper = np.triu_indices(len(SIZES), 1)
    figure, axes = common.panels(1, 2)
    for ax, (name, values) in zip(
        axes, {"log excess error": error, "sharpness": sharpness}.items(), strict=True
    ):
        figure.colorbar(ax.imshow(values, origin="lower"))
        ax.set(title=name, xlabel="parameters", ylabel="rows")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks(range(len(SIZES)), SIZES)
        r, gap = (
            np.corrcoef(values[upper], values.T[upper])[0, 1],
            np.abs(values - values.T)[upper].mean(),
        )
        common.verdict(
            f"The {name} is the same with the sizes swapped",
            f"correlation {r:.3f}, mean gap {gap:.2f}",
            r > 0.95,
        )
    common.save(figure, arguments.out, "duality")


if __name__ == "__main__":
    main()
