"""Claims (Shia and Sood, stableboost): row order alone moves XGBoost's predictions by about 0.03;
threads are to blame on a large table; exact splits, LightGBM's deterministic mode and CatBoost's
ordered boosting are free of it; and averaging 15 models removes most of it.

Published figures are from the project's notebook (github.com/finite-sample/stableboost, commit
2755342), whose data and settings are repeated here. Its large runs had 8 threads and its small ones
1, so size and threads are crossed here. As there, the rmse divides by the number of models.
"""

import numpy as np
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier, XGBRFClassifier

import seedwise as sw

SMALL, LARGE = 6_000, 60_000
PUBLISHED = {
    ("XGBoost hist", LARGE): 0.0293,
    ("XGBoost hist, subsample 0.8", LARGE): 0.0326,
    ("XGBoost exact", LARGE): 0,
    ("XGBoost hist", SMALL): 0,
    ("XGBoost hist, subsample 0.8", SMALL): 0.0388,
    ("XGBoost exact", SMALL): 0,
}


def split(rows, seed, **shape):
    X, y = make_classification(rows, random_state=seed, **shape)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, stratify=y, random_state=seed)
    return X, y, (X_test, y_test)


def scores(model, data, n, vary, seed=0):
    return sw.train(model, *data, n, vary, seed, n_jobs=-1).predictions[..., 1]


def rmse(runs):
    return np.sqrt(2 * np.var(runs, axis=0, dtype=float)).mean()


def first_table():
    data = split(4000, 42, n_features=20, n_informative=10, n_redundant=5, flip_y=0.05)
    trees = {"n_estimators": 120, "learning_rate": 0.1, "max_depth": 4}
    single = XGBClassifier(**trees, subsample=0.9, colsample_bytree=0.9)
    forest = XGBRFClassifier(n_estimators=200, learning_rate=0.5, colsample_bytree=0.8)
    variants = {
        "One model": (scores(single, data, 15, "shuffle"), (0.9285, 0.9643, 0.0313)),
        "... with its seed held still": (scores(single, data, 15, "rows"), None),
        "Average of 15, 5 times": (
            [scores(single, data, 15, "shuffle", seed).mean(axis=0) for seed in range(5)],
            (0.9310, 0.9647, 0.0072),
        ),
        "Random forest": (scores(forest, data, 15, "shuffle"), (0.8957, 0.9514, 0.0086)),
        "Exact, no subsampling": (
            scores(XGBClassifier(**trees, tree_method="exact"), data, 15, "shuffle"),
            (0.9250, 0.9632, 0),
        ),
    }
    print(f"\n4,000 rows; seed and row order change{'':<2}accuracy     AUC    rmse   published")
    truth = data[2][1]
    for name, (runs, published) in variants.items():
        accuracy = np.mean([(run > 0.5) == truth for run in runs])
        auc = np.mean([roc_auc_score(truth, run) for run in runs])
        beside = "  ".join(f"{figure:.4f}" for figure in published or ())
        print(f"{name:<39}{accuracy:8.4f}{auc:8.4f}{rmse(runs):8.4f}   {beside}", flush=True)
    return {name: rmse(runs) for name, (runs, _) in variants.items()}


def boosters(threads):
    trees = {"n_estimators": 120, "max_depth": 5, "learning_rate": 0.1}
    return {
        "XGBoost hist": XGBClassifier(**trees, n_jobs=threads),
        "XGBoost hist, subsample 0.8": XGBClassifier(**trees, subsample=0.8, n_jobs=threads),
        "XGBoost exact": XGBClassifier(**trees, tree_method="exact", n_jobs=threads),
        "LightGBM": LGBMClassifier(**trees, n_jobs=threads),
        "LightGBM deterministic": LGBMClassifier(**trees, deterministic=True, n_jobs=threads),
        "CatBoost": CatBoostClassifier(**trees, thread_count=threads),
        "CatBoost ordered": CatBoostClassifier(
            **trees, boosting_type="Ordered", thread_count=threads
        ),
    }


def second_table():
    """Ten shuffles at one seed, and ten times 1% of the rows dropped."""
    found = {}
    print(
        f"\n{'rmse':<29}{'rows':>7}{'1 thread':>10}{'2 threads':>10}{'1% dropped':>12}   published"
    )
    for rows in (SMALL, LARGE):
        data = split(rows, 0, n_features=30, n_informative=15, n_redundant=10)
        for name in boosters(1):
            runs = ((1, "rows"), (2, "rows"), (1, "data"))
            cells = [
                rmse(scores(boosters(threads)[name], data, 10, vary)) for threads, vary in runs
            ]
            found[name, rows] = one, two, dropped = cells
            published = PUBLISHED.get((name, rows), "")
            print(
                f"{name:<29}{rows:>7,}{one:10.4f}{two:10.4f}{dropped:12.4f}   {published}",
                flush=True,
            )
    return found


def main():
    print(__doc__.partition("\n\n")[0])
    first, second = first_table(), second_table()

    def still(name):
        return max(max(second[name, rows][:2]) for rows in (SMALL, LARGE)) < 0.001

    verdicts = {
        "Row order alone moves XGBoost by about 0.03": 0.02
        < first["... with its seed held still"]
        < 0.04,
        "Averaging 15 removes most of it": first["Average of 15, 5 times"] < first["One model"] / 2,
        "Threads are to blame": second["XGBoost hist", LARGE][0]
        < second["XGBoost hist", LARGE][1] / 2,
        "Exact splits are free of it": still("XGBoost exact"),
        "LightGBM's deterministic mode is free of it": still("LightGBM deterministic"),
        "... and LightGBM needs that mode for it": not still("LightGBM"),
        "CatBoost's ordered boosting is free of it": still("CatBoost ordered"),
        "Exact splits steady a retrain on changed data (not claimed)": all(
            second["XGBoost exact", rows][2] < second["XGBoost hist", rows][2] / 2
            for rows in (SMALL, LARGE)
        ),
    }
    print()
    for claim, holds in verdicts.items():
        print(f"{claim}: {'holds' if holds else 'fails'}.")


if __name__ == "__main__":
    main()
