"""How far off are the estimates on ``ensemble_gain``'s curve?

From ten subsets of m members of each pool of 100, the error of a vote of 50 and the flips between
two such votes are estimated, and set against what the whole pool measures.
"""

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

import seedwise as sw

from studies import common

SUBSETS, TARGET = (3, 5, 10, 20), 50


def pools(folder):
    for name in ("digits", "mnist", "qsar_biodeg", "thyroid_ann"):
        data = common.load(folder, name)
        for leaves in (16, 256):
            yield common.bagged(
                DecisionTreeClassifier(max_leaf_nodes=leaves, max_features="sqrt"), data, 100
            )
        yield common.bagged(common.random_features(200), data, 100)
        yield sw.train(
            MLPClassifier((16,), learning_rate_init=0.01, max_iter=40),
            *data,
            100,
            "seed",
            n_jobs=-1,
        )


def at_target(pool):
    row = next(row for row in sw.ensemble_gain(pool).curve if row["size"] == TARGET)
    return np.array([row["error"], row["flip_rate"]])


def main():
    arguments, rng = common.options(__doc__), np.random.default_rng(0)
    misses = {m: [] for m in SUBSETS}
    for pool in pools(arguments.data):
        votes = sw.Pool(pool.decisions(), pool.target, "labels")
        true = at_target(votes)
        for m in np.repeat(SUBSETS, 10):
            misses[m].append(at_target(votes.only(rng.permutation(votes.members)[:m])) / true - 1)
    print("members  withheld   error: typical miss, bias   flips: typical miss, bias")
    for m, found in misses.items():
        typical, bias = np.nanmedian(np.abs(found), axis=0), np.nanmedian(found, axis=0)
        cells = "".join(
            f"{size:20.0%}{lean:+8.0%}" for size, lean in zip(typical, bias, strict=True)
        )
        print(f"{m:7}{np.isnan(found)[:, 0].mean():10.0%}{cells}")


if __name__ == "__main__":
    main()
