"""Claim (Sood 2026): the member nearest the pool's mean varies less from one retrain to the next
than the member with the best validation accuracy, at no cost in accuracy.

Each repeat trains a new pool of 12 and chooses from it by every rule. A rule's figure is the fall
in the variance of its choices' test predictions, across repeats, against the best-accuracy rule.
Published figures are from the paper and its result file (github.com/finite-sample/stable_selection,
commit f8c2ac9), which used 6 repeats.
"""

import argparse
import copy
from collections import defaultdict

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

import seedwise as sw

from studies.protocol import SETTINGS, ProtocolMLP, shape, split

DIVERGENCES = ("l2", "kl", "js", "hellinger", "tv")
OTHER_RULES = ("best", "log_loss", "random", "calibration", "entropy", "median")

PUBLISHED_RULES = {
    "central l2": 7.4,
    "random": -1.9,
    "calibration": -2.5,
    "entropy": 4.0,
    "median": -0.8,
    "weight average": 92,
}
PUBLISHED_ACCURACY = {"best": 65.4, "central l2": 65.1, "weight average": 34}
PUBLISHED_DIVERGENCES = (8.2, 3.7, 4.5, 4.5, 3.7)  # Measured at class_sep 0.8 only.
PUBLISHED_SETTINGS = (
    *(20.1, 5.5, 8.2, 7.6, 5.1, 13.8),
    *(-1.1, 7.6, -2.4, 3.7),
    *(-0.9, 15.3, 7.6, 6.2),
    *(19.9, 12.4, 7.6, 10.6),
    *(7.9, 1.7, -0.5, 6.6),
)


def paper_shortlist(pool):
    """Within 0.03 of the best accuracy, or everyone if that leaves fewer than three.

    The fallback can ship a clearly worse model, which is why the product does not have it.
    """
    near = sw.select(pool, "best", tolerance=0.03, metric="accuracy").shortlist
    return near if len(near) >= 3 else pool.members


def weight_average(models):
    average = copy.deepcopy(models[0])
    for name in ("coefs_", "intercepts_"):
        layers = zip(*(getattr(model, name) for model in models), strict=True)
        setattr(average, name, [np.mean(layer, axis=0) for layer in layers])
    return average


def one_repeat(data, seed):
    """Each strategy's test predictions, and how well validation distances rank test distances."""
    X_test, _ = data.test
    pool = sw.train(ProtocolMLP(**shape(X_test.shape[1])), *data.train, data.validation, seed=seed)
    tested = np.array([model.predict_proba(X_test) for model in pool.models])
    among = paper_shortlist(pool)
    options = {"among": among, "metric": "accuracy", "seed": seed}
    chosen = {f"central {d}": sw.select(pool, divergence=d, **options) for d in DIVERGENCES}
    chosen |= {rule: sw.select(pool, rule, **options) for rule in OTHER_RULES}
    chosen["seedwise default"] = sw.select(pool)
    predictions = {name: tested[choice.index] for name, choice in chosen.items()}
    shortlisted = [pool.models[pool.members.index(name)] for name in among]
    predictions["weight average"] = weight_average(shortlisted).predict_proba(X_test)
    predictions["whole ensemble"] = tested.mean(axis=0)
    transfer = stats.spearmanr(chosen["central l2"].scores, sw.select(sw.Pool(tested)).scores)
    return predictions, transfer


def one_setting(number, repeats):
    """The baseline stands in four settings, and each gets seeds of its own."""
    data = split(*SETTINGS[number])
    predictions, transfers = defaultdict(list), []
    for repeat in range(repeats):
        by_strategy, transfer = one_repeat(data, seed=1000 * number + repeat)
        transfers.append((transfer.statistic, transfer.pvalue))
        for name, tested in by_strategy.items():
            predictions[name].append(tested)
    rows = []
    for name, tested in predictions.items():
        result = sw.stability(sw.Pool(tested, data.test[1]), metric="accuracy")
        figures = (result.variance, 100 * result.flip_rate, 100 * result.score)
        rows.append((number, name, *figures))
    # The paper's diagnostic counts rows that are not unanimous among six repeats.
    disagreement = sw.stability(sw.Pool(predictions["best"][:6])).disagreement
    return rows, transfers, disagreement


def interval(values):
    low, high = stats.t.interval(0.95, len(values) - 1, np.mean(values), stats.sem(values) or 1e-12)
    return f"{low:z.1f} to {high:z.1f}"


def show(title, table):
    print(f"\n{title}\n{table.to_string(float_format='{:z.1f}'.format, na_rep='-')}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=36)
    repeats = parser.parse_args().repeats
    runs = Parallel(-1)(delayed(one_setting)(number, repeats) for number in range(len(SETTINGS)))
    rows, transfers, disagreement = zip(*runs, strict=True)
    columns = ["setting", "strategy", "variance", "flips", "accuracy"]
    table = pd.DataFrame([row for part in rows for row in part], columns=columns)
    variance, flips, accuracy = (
        table.pivot_table(name, "setting", "strategy", sort=False) for name in columns[2:]
    )
    fall = 100 * (1 - variance.div(variance["best"], axis=0))
    central = fall["central l2"]

    summary = {
        "published": pd.Series(PUBLISHED_RULES),
        "ours": fall.mean(),
        "95% over settings": fall.apply(interval),
        "flips": flips.mean(),
        "published accuracy": pd.Series(PUBLISHED_ACCURACY),
        "accuracy": accuracy.mean(),
    }
    show(f"Fall in variance by rule, % ({repeats} repeats)", pd.DataFrame(summary, fall.columns))

    at = SETTINGS.index(("class_sep", 0.8))
    ours = [fall.loc[at, f"central {name}"] for name in DIVERGENCES]
    by_divergence = pd.DataFrame({"published": PUBLISHED_DIVERGENCES, "ours": ours}, DIVERGENCES)
    show("Fall in variance by divergence at class_sep 0.8, %", by_divergence)

    by_setting = {
        "published": PUBLISHED_SETTINGS,
        "ours": central,
        "flips, best": flips["best"],
        "flips, central": flips["central l2"],
    }
    names = [f"{factor} {level}" for factor, level in SETTINGS]
    show("Fall in variance by setting, %", pd.DataFrame(by_setting).set_axis(names))

    rho, p_values = np.moveaxis(transfers, 2, 0)
    significant = (stats.false_discovery_control(p_values, axis=0) < 0.05).sum(axis=0).mean()
    diagnostic = stats.spearmanr(disagreement, central)
    cost = accuracy["best"] - accuracy["central l2"]
    saved = flips["best"] - flips["central l2"]
    claims = {
        "Median fall, %": ("7.6", f"{central.median():.1f}"),
        "Settings with a fall": ("18 of 22", f"{(central > 0).sum()} of 22"),
        "Accuracy cost, points": (
            "0.004 (its table: 0.4)",
            f"{cost.mean():.2f} ({interval(cost)})",
        ),
        "Fall in flips, points": ("not given", f"{saved.mean():.2f} ({interval(saved)})"),
        "Validation-to-test rank correlation": ("0.50", f"{rho.mean():.2f}"),
        "... significant after correction": ("5 of 22", f"{significant:.1f} of 22"),
        "Disagreement against the fall": (
            "0.29",
            f"{diagnostic.statistic:.2f} (p = {diagnostic.pvalue:.2g})",
        ),
    }
    show("Other claims", pd.DataFrame(claims, ["published", "ours"]).T)

    print("\nVerdict")
    for claim, values in {
        "The central member lowers variance": central,
        "It costs accuracy": cost,
        "It lowers flips": saved,
    }.items():
        shown = stats.ttest_1samp(values, 0, alternative="greater").pvalue < 0.025
        print(f"{claim}: {'shown' if shown else 'not shown'}.")


if __name__ == "__main__":
    main()
