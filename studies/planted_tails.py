"""Claim (Martin and Mahoney 2021): a power-law fit tells a trained layer from noise, and its alpha
measures the tail.

Noise and tails of known alpha test the fit, its interval and the verdict. The encoder layers of
all-MiniLM-L6-v2, which is downloaded, show what small changes to real weights do to it.
"""

from itertools import product

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

import seedwise as sw

from studies import common

DRAWS, ALPHAS = 200, (2, 3, 5)


def layers(matrices, convention="seedwise"):
    return sw.spectra.analyze(list(matrices), convention).layers


def noise(rng):
    worst = 0
    for shape in ((64, 64), (128, 64), (256, 256), (384, 384), (1024, 256)):
        draws = rng.standard_normal((DRAWS, *shape), np.float32)
        ours, theirs = layers(draws), layers(draws, "weightwatcher")["alpha"]
        worst = max(worst, np.mean(ours["verdict"] != "noise"))
        print(
            f"Noise {shape}: {ours['heavy_tailed'].mean():.1%} heavy-tailed, "
            f"{np.mean(ours['verdict'] == 'noise'):.1%} noise; WeightWatcher's alpha is 2 to 6 "
            f"in {np.mean((theirs > 2) & (theirs < 6)):.0%}"
        )
    common.verdict("Noise is called noise", f"at worst {worst:.1%} is not", worst <= 0.05)


def coverage(rng, ax):
    """The eigenvalues are drawn from the law, all of them or a third over an even bulk."""
    shares = []
    for count, bulk, alpha in product((64, 384), (0, 2 / 3), ALPHAS):
        values = rng.pareto(alpha - 1, (DRAWS, count)) + 1
        values[:, : int(bulk * count)] = rng.uniform(0.05, 1, (DRAWS, int(bulk * count)))
        found = layers(np.diag(np.sqrt(row)) for row in values)
        shares.append(np.mean((found["alpha_low"] < alpha) & (alpha < found["alpha_high"])))
        middle = np.median(found["alpha"])
        ax.errorbar(alpha + count / 3000 + bulk / 3, middle, found["alpha"].std(), fmt="C0.")
        print(
            f"{count:4} eigenvalues, bulk {bulk:.0%}, alpha {alpha}: {middle:.2f}, {shares[-1]:.0%}"
        )
    ax.plot(ALPHAS, ALPHAS, "k--", lw=1)
    ax.set(xlabel="planted alpha", ylabel="fitted alpha")
    ours = f"{np.mean(shares):.1%} in all, from {min(shares):.1%} to {max(shares):.1%}"
    common.verdict("The 95% interval holds the planted alpha", ours, np.mean(shares) > 0.93)


def aspect(rng, ax):
    """The rows are Gaussian, and it is their covariance that has the tail."""
    ratios = (1, 4, 16)
    for count, alpha in product((128, 512), (3, 4)):
        scales = ((np.arange(count) + 0.5) / count) ** (-0.5 / (alpha - 1))
        found = [layers(rng.standard_normal((10, q * count, count)) * scales) for q in ratios]
        for name, style in (("alpha", "--"), ("alpha_corrected", "-")):
            means = [table[name].mean() for table in found]
            print(f"{count} columns, alpha {alpha}, ratios {ratios}: {name} {np.round(means, 2)}")
            if count == 512:
                ax.plot(ratios, means, f"C{alpha - 3}.{style}", label=f"{name}, true {alpha}")
    ax.set(xscale="log", xlabel="aspect ratio")
    ax.legend(frameon=False, fontsize=8)


def real(rng):
    file = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    weights = [w for key, w in load_file(file).items() if "encoder" in key and w.ndim == 2]
    heavy = layers(weights)["heavy_tailed"]
    common.verdict("Trained layers are heavy-tailed", f"{heavy.sum()} of {len(heavy)}", heavy.all())
    changes = {
        "5% of rows dropped": [w[rng.random(len(w)) > 0.05] for w in weights],
        "int8": [np.round(w / (step := np.abs(w).max() / 127)) * step for w in weights],
    }
    for (change, changed), convention in product(changes.items(), ("weightwatcher", "seedwise")):
        before, after = layers(weights, convention), layers(changed, convention)["alpha"]
        moves = np.abs(after - before["alpha"])
        inside = np.sum((before["alpha_low"] < after) & (after < before["alpha_high"]))
        print(
            f"{change}, {convention}: {np.sum(moves > 0.1)} alphas move by over 0.1, at most by "
            f"{moves.max():.2f}; {inside} stay inside the interval"
        )


def main():
    arguments, rng = common.options(__doc__), np.random.default_rng(1)
    figure, axes = common.panels(1, 2)
    noise(rng)
    coverage(rng, axes[0])
    aspect(rng, axes[1])
    real(rng)
    common.save(figure, arguments.out, "planted_tails")


if __name__ == "__main__":
    main()
