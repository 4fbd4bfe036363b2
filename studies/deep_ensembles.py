"""Claim (Theisen et al. 2023): a deep ensemble's disagreement-error ratio and improvement rate fall
once its members are wide enough to fit their training rows exactly.

Ten seeds of an MLP with two hidden layers are trained for 100 epochs on 1,000 MNIST digits, at each
width. The threshold is the first width at which their training error is under 0.1%.
"""

from functools import partial

import numpy as np
import torch

import seedwise as sw

from studies import common, networks

WIDTHS = (2, 3, 4, 6, 8, 12, 16, 32, 64, 128, 256)


def main():
    arguments = common.options(__doc__)
    X, y, test = common.load(arguments.data, "mnist", 1000)
    recipe = {"epochs": 100, "optimizer": partial(torch.optim.Adam, lr=0.003, fused=True)}
    print("width  training error  test error   DER   EIR")
    found = []
    for width in WIDTHS:
        pool = sw.torch.train(partial(networks.mlp, width), (X.astype("f4"), y), test, 10, **recipe)
        gain, fitted = sw.ensemble_gain(pool), sw.ensemble_gain(sw.torch.pool(pool, (X, y)))
        found.append((fitted.error, gain.error, gain.der, gain.eir))
        print(
            f"{width:5}{fitted.error:16.1%}{gain.error:12.1%}{gain.der:6.2f}{gain.eir:6.2f}",
            flush=True,
        )
    training, error, der, eir = np.transpose(found)
    at = int(np.argmax(training < 0.001))
    ours = f"from width {WIDTHS[at]} to {WIDTHS[-1]}, DER {der[at]:.2f} to {der[-1]:.2f}"
    falls = training[at] < 0.001 and der[-1] < 0.9 * der[at] and eir[-1] < 0.9 * eir[at]
    common.verdict(
        "Both fall by a tenth or more", f"{ours} and EIR {eir[at]:.2f} to {eir[-1]:.2f}", falls
    )

    figure, (ax,) = common.panels(1, 1)
    for label, values in {
        "DER": der,
        "EIR": eir,
        "test error": error,
        "training error": training,
    }.items():
        ax.plot(WIDTHS, values, ".-", label=label)
    ax.axvline(WIDTHS[at], color="k", ls="--", lw=1, label="threshold")
    ax.set(xscale="log", xlabel="width")
    ax.legend(frameon=False, fontsize=8)
    common.save(figure, arguments.out, "deep_ensembles")


if __name__ == "__main__":
    main()
