"""Claim (Sood 2026): on Digits, a network's starting weights cause about 1000 times the variance
that the order of its batches does.

Thirty 64-128-64-10 networks with He-normal weights train for 60 epochs, by the paper's SGD and
then by Adam. Each ratio is repeated from other seeds, since it depends on the seed that is held
still. The published variances are from the author's result file
(github.com/finite-sample/stable_selection, commit 125bd19), where their ratio is 561; at commit
f8c2ac9 it is 652. Like them, ours divide by the number of networks.
"""

import argparse

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import seedwise as sw

from studies.protocol import ProtocolMLP, shape

NETWORKS = 30
PUBLISHED = {"init": (1.84e-3, 0.960), "batches": (3.28e-6, 0.954), "seed": (1.84e-3, 0.960)}
NETWORK = shape(64) | {"hidden_layer_sizes": (128, 64), "max_iter": 60}
OPTIMISERS = {
    "plain SGD, rate 0.01 (published)": {},
    "Adam, rate 0.001": {"solver": "adam", "learning_rate_init": 0.001},
    "Adam, rate 0.01": {"solver": "adam", "learning_rate_init": 0.01},
}


def digits():
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, stratify=y, random_state=42)
    X, _, y, _ = train_test_split(X, y, test_size=0.2, stratify=y, random_state=42)
    scaler = StandardScaler().fit(X)
    X, X_test = (scaler.transform(rows).astype(np.float32) for rows in (X, X_test))
    return X, y, (X_test, y_test)


def measured(model, vary, seed):
    pool = sw.train(model, *digits(), NETWORKS, vary, seed, n_jobs=-1, metric="accuracy")
    result = sw.stability(pool)
    return result.variance * (NETWORKS - 1) / NETWORKS, result.flip_rate, result.score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    seeds = range(parser.parse_args().repeats)
    print(__doc__.partition("\n\n")[0])
    for name, settings in OPTIMISERS.items():
        model = ProtocolMLP(**NETWORK | settings)
        found = {vary: np.array([measured(model, vary, s) for s in seeds]) for vary in PUBLISHED}
        print(f"\n{name}\n{'varied':<9}{'variance':>10}{'flips':>8}{'accuracy':>10}")
        for vary, runs in found.items():
            variance, flips, accuracy = runs.mean(axis=0)
            beside = "" if settings else "   published {:.2e}, {:.1%}".format(*PUBLISHED[vary])
            print(f"{vary:<9}{variance:>10.2e}{flips:>8.2%}{accuracy:>10.1%}{beside}")
        ratios = found["init"][:, 0] / found["batches"][:, 0]
        ratio = np.median(ratios)
        verdict = "holds, to within a factor of 3" if 1000 / 3 < ratio < 3000 else "does not hold"
        spread = f"{ratios.min():.3g} to {ratios.max():.3g} over {len(seeds)} seeds"
        print(f"Ratio {ratio:.3g} ({spread}), against about 1000: the claim {verdict}.")


if __name__ == "__main__":
    main()
