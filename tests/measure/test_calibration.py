"""Simulations: intervals cover, and ties are not called wins."""

import numpy as np
import pytest
from scipy.special import expit

import seedwise as sw
from seedwise.measure.scores import Scorer

from tests.samples import members

FIELDS = [
    *("variance", "rmse", "flip_rate", "disagreement"),
    *("positive_rate", "flips_per_positive", "top_k_overlap", "log_loss"),
]


def binary_pool(rng, count, rows, own, shift, centre):
    """Members differ row by row (``own``), and in a bias that moves all their rows (``shift``)."""
    margin = rng.normal(centre, 2, rows)
    noise = own * rng.standard_normal((count, rows)) + shift * rng.standard_normal((count, 1))
    return sw.Pool(expit(margin + noise), rng.random(rows) < expit(margin), classes=[0, 1])


@pytest.mark.parametrize(
    "design",
    [(12, 200, 0.5, 0, 0), (12, 1000, 0.3, 0.3, 0), (5, 300, 0.5, 0.2, 0), (12, 400, 0.5, 0.1, -4)],
    ids=["rows dominate", "members dominate", "five members", "rare positives"],
)
def test_stability_intervals_cover(design):
    rng = np.random.default_rng(0)
    results = [sw.stability(binary_pool(rng, *design), worst=1) for _ in range(400)]
    for name in FIELDS:
        truth = np.mean([getattr(result, name) for result in results])
        ends = np.array([[*result.intervals[name]] for result in results])
        assert np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])) >= 0.92, name
        spread = np.std([getattr(result, name) for result in results])
        assert np.median(ends[:, 1] - ends[:, 0]) < 3 * (2 * 1.96 * spread), name


@pytest.mark.parametrize(
    ("count", "rows", "metric", "trials"),
    [
        (2, 200, None, 1000),
        (12, 200, None, 1000),
        (30, 60, None, 500),
        (12, 200, "accuracy", 1000),
        (3, 200, lambda y, decided: np.mean(decided[y == 1] == 1), 150),
    ],
)
def test_true_ties_rarely_lose_a_member(count, rows, metric, trials):
    """Calling any member worse is a weaker event than calling one the winner, and bounds it."""
    wrong = 0
    for seed in range(trials):
        pool = sw.Pool(*members(count, rows, seed=seed), metric=metric)
        scores = Scorer(pool).overall
        wrong += not scores.against(scores.best(pool.members)).tied.all()
    assert wrong / trials <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / trials)


def test_equal_members_rarely_show_a_benefit():
    results = [sw.select(sw.Pool(members(12, 200, seed=seed)[0])) for seed in range(400)]
    assert np.mean([result.intervals["benefit"].low > 0 for result in results]) <= 0.05
    assert np.mean([result.benefit for result in results]) == pytest.approx(0, abs=0.015)


def test_the_benefit_interval_covers_the_benefit_on_new_rows():
    covered = []
    for seed in range(200):
        p, _ = members(6, 3300, noise=np.linspace(0.4, 0.9, 6), seed=seed)
        result = sw.select(sw.Pool(p[:, :300]))
        unseen = np.square(p - p.mean(0))[:, 300:].sum(2).mean(1)
        low, high = result.intervals["benefit"]
        covered.append(low <= 1 - unseen[result.index] / unseen.mean() <= high)
    assert np.mean(covered) >= 0.92
