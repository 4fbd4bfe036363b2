"""Claim (Hodgkinson et al. 2023): test error peaks where a model first fits its rows exactly; BIC
tracks it before that point, and the IIC after.

Least-norm fits of random Fourier features to the one-hot labels of 500 MNIST digits.
"""

import numpy as np

from seedwise import criteria

from studies import common, kernels

ROWS = 500
WIDTHS = np.array([25, 50, 100, 200, 300, 400, 450, 490, 510, 550, 600, 800, 1200, 2000, 5000])


def main():
    arguments = common.options(__doc__)
    X, y, X_test, y_test = kernels.one_hot(arguments.data, "mnist", ROWS)
    found = {name: [] for name in ("test error", "leave-one-out", "BIC", "IIC", "PAC-Bayes")}
    for width in WIDTHS:
        A, A_test = (kernels.fourier(rows, width, 0.02) for rows in (X, X_test))
        once, past = criteria.factorise(features=A, y=y), width > ROWS
        found["test error"].append(kernels.least_norm_error(A, y, A_test, y_test))
        found["leave-one-out"].append(criteria.loo(once).value)
        found["BIC"].append(np.nan if past else criteria.bic(once).value)
        found["IIC"].append(criteria.iic(once).value if past else np.nan)
        found["PAC-Bayes"].append(criteria.pac_bayes(once).value if past else np.nan)
    found = {name: np.array(values) for name, values in found.items()}
    error = found["test error"]
    peak = WIDTHS[error.argmax()]
    common.verdict(
        "The error peaks at the threshold",
        f"{error.max():.2f} at width {peak}",
        abs(peak - ROWS) <= 10,
    )
    for name, values in [*found.items()][1:]:
        known = ~np.isnan(values)
        rank = kernels.agreement(values[known], error[known])
        ours = f"rank correlation {rank:.2f}; it picks width {WIDTHS[np.nanargmin(values)]}"
        common.verdict(
            f"{name} tracks it",
            f"{ours}, and the best is {WIDTHS[known][error[known].argmin()]}",
            rank > 0.8,
        )

    figure, axes = common.panels(1, 4)
    for ax, names in zip(
        axes, (("test error", "leave-one-out"), ("BIC",), ("IIC",), ("PAC-Bayes",)), strict=True
    ):
        for name in names:
            ax.plot(WIDTHS, found[name], ".-", label=name)
        ax.axvline(ROWS, color="k", ls="--", lw=1)
        ax.set(xscale="log", xlabel="features", xlim=(20, 6000))
        ax.legend(frameon=False)
    axes[0].set_yscale("log")
    common.save(figure, arguments.out, "double_descent")


if __name__ == "__main__":
    main()
