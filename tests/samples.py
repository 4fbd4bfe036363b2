"""Seeded data for the tests."""

import numpy as np
import pandas as pd
from scipy.special import softmax


def members(count=6, rows=80, classes=3, noise=0.6, seed=0):
    """Probabilities of members that are noisy copies of one model, and labels drawn from it."""
    rng = np.random.default_rng(seed)
    logits = 1.5 * rng.standard_normal((rows, classes))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    scale = np.reshape(noise, (-1, 1, 1))
    return softmax(logits + scale * rng.standard_normal((count, rows, classes)), axis=2), y


def customers(rows=300, seed=0):
    """A table with numbers, text, booleans and gaps, and one target for each task."""
    rng = np.random.default_rng(seed)
    age, income = rng.integers(18, 80, rows), rng.lognormal(10, 0.5, rows).round(2)
    plan = rng.choice(["basic", "plus", "pro"], rows)
    signal = (age - 50) / 15 + (plan == "pro") + rng.standard_normal(rows)
    return pd.DataFrame(
        {
            "age": age,
            "income": np.where(rng.random(rows) < 0.1, np.nan, income),
            "plan": np.where(rng.random(rows) < 0.1, None, plan),
            "active": rng.random(rows) < 0.5,
            "churn": np.where(signal > 0.5, "yes", "no"),
            "tier": np.array(["low", "mid", "high"])[np.digitize(signal, [-0.5, 1])],
            "spend": (1e5 + 2e4 * signal).round(1),
        }
    )


def loans(rows=600, seed=0):
    """A credit table whose columns are not in alphabetical order, with weights and ids."""
    rng = np.random.default_rng(seed)
    region = rng.choice(["north", "south", "east", "west"], rows)
    income, debt = rng.lognormal(10, 0.5, rows).round(), rng.uniform(0, 1, rows).round(3)
    margin = 4 * debt - 2 - 1.5 * (np.log(income) - 10) + 1.5 * (region == "east")
    return pd.DataFrame(
        {
            "loan_id": np.arange(rows) + 100_000 * seed,
            "yearly income": np.where(rng.random(rows) < 0.05, np.nan, income),
            "region": np.where(rng.random(rows) < 0.05, None, region),
            "debt": debt,
            "age": rng.integers(18, 80, rows),
            "w": rng.integers(1, 4, rows),
            "bad": (margin + rng.logistic(size=rows) > 0).astype(int),
        }
    )


LOAN_FEATURES = ["yearly income", "region", "debt", "age"]


def loan_features(table):
    """As a user gives them to a booster."""
    regions = pd.CategoricalDtype(["east", "north", "south", "west"])
    return table[LOAN_FEATURES].astype({"region": regions})


def table_for(target, rows=300, seed=0):
    others = [name for name in ("churn", "tier", "spend") if name != target]
    return customers(rows, seed).drop(columns=others)
