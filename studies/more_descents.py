"""Claims: a small network's test error also peaks near its threshold, and a
kernel's can peak more than once.

The network has one hidden layer, and is fitted to 200 of scikit-learn's digits with a fifth of the
labels wrong; each error is the median of 3 seeds. The kernel adds a linear, a far smaller quadratic
and a tiny cubic part in 12 dimensions, so it runs out of directions near 13 rows and again near 91.
"""

import numpy as np
import torch
from scipy.signal import find_peaks

from seedwise import criteria

from studies import common, kernels

WIDTHS = (2, 5, 10, 15, 20, 30, 45, 70, 120, 300)
SIZES = (4, 7, 10, 13, 17, 25, 40, 60, 78, 91, 105, 140, 200)


def network(folder, ax):
    X, y, X_test, y_test = kernels.one_hot(folder, "digits", 200)
    y[:40] = np.eye(10)[np.random.default_rng(0).integers(10, size=40)]
    found = []
    for width in WIDTHS:
        modules = [
            kernels.train_network(X, y, width, rate=0.01, steps=5000, seed=seed)[0]
            for seed in range(3)
        ]
        found.append(
            np.median(
                [
                    [kernels.error_of(m, *rows) for rows in ((X, y), (X_test, y_test))]
                    for m in modules
                ],
                axis=0,
            )
        )
    training, test = np.transpose(found)
    ax.plot(WIDTHS, test, ".-", label="test error")
    ax.plot(WIDTHS, training, ".-", label="training error")
    threshold = y.size / (X.shape[1] + 11)
    ax.axvline(threshold, color="k", ls="--", lw=1, label="weights = targets")
    ax.set(xscale="log", xlabel="width", title="a network")
    peak = WIDTHS[test.argmax()]
    ours = f"{test.max():.3f} at width {peak}, falling to {test[-1]:.3f}"
    ours += f"; the threshold is {threshold:.0f}"
    common.verdict(
        "A network descends twice",
        ours,
        threshold / 2 < peak < 3 * threshold and test[-1] < test.max() / 1.5,
    )


def kernel(A, B):
    products = A @ B.T / A.shape[1]
    return 1 + products + 1e-3 * products**2 + 1e-6 * products**3


def several(ax):
    rng, found = np.random.default_rng(0), []
    for size in SIZES:
        repeats = []
        for _ in range(60):
            X, X_test = rng.standard_normal((size, 12)), rng.standard_normal((300, 12))
            y, y_test = (rows[:, 0] + 0.3 * rng.standard_normal(len(rows)) for rows in (X, X_test))
            predictions = kernel(X_test, X) @ np.linalg.solve(kernel(X, X), y)
            error = np.square(predictions - y_test).mean()
            repeats.append((error, criteria.loo(kernel, X, y).value))
        found.append(np.median(repeats, axis=0))
    test, left_out = np.transpose(found)
    ax.plot(SIZES, test, ".-", label="test error")
    ax.plot(SIZES, left_out, ".-", label="leave-one-out")
    ax.set(xscale="log", yscale="log", xlabel="rows", title="a kernel")
    peaks, seen = (
        np.array(SIZES)[find_peaks(np.log(v), prominence=0.4)[0]].tolist() for v in (test, left_out)
    )
    common.verdict(
        "A kernel peaks more than once", f"at {peaks} rows; leave-one-out at {seen}", len(peaks) > 1
    )


def main():
    arguments = common.options(__doc__)
    torch.set_num_threads(1)
    figure, axes = common.panels(1, 2)
    network(arguments.data, axes[0])
    several(axes[1])
    for ax in axes:
        ax.legend(frameon=False, fontsize=8)
    common.save(figure, arguments.out, "more_descents")


if __name__ == "__main__":
    main()
