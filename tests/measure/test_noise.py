"""``exceeds_noise`` on real reruns of a linear model, whose pairs of runs vary the most."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import SGDRegressor

import seedwise as sw
from seedwise.measure.noise import Noise

X, Y = make_friedman1(20_300, noise=3, random_state=0)


def reruns(y, count):
    model = SGDRegressor(max_iter=20, tol=None, learning_rate="constant", eta0=0.02)
    fits = (model.set_params(random_state=s).fit(X[:300] - 0.5, y[:300]) for s in range(count))
    return np.array([fit.predict(X[300:] - 0.5) for fit in fits])


VALUES, CHANGED = reruns(Y, 40), reruns(Y + 25 * (X[:, 9] - 0.5), 4)


def version_1(runs):
    """What such a run folder holds: one pair's difference, with an interval for the rows alone."""
    pair = sw.flips(*runs[:2])
    name, measure = ("rmse", "rmse") if pair.rate is None else ("rate", "flip_rate")
    return Noise(measure, getattr(pair, name), *pair.intervals[name])


def mean_difference(runs):
    return np.mean(
        [np.abs(np.subtract(a, b, dtype=float)).mean() for a, b in combinations(runs, 2)]
    )


ROUTES = {
    "a pool": sw.Pool,
    "a stability": lambda runs: sw.stability(sw.Pool(runs)),
    "three runs": lambda runs: sw.Pool(runs[:3]),
    "two runs": lambda runs: sw.Pool(runs[:2]),
    "a number": mean_difference,
    "version 1": version_1,
}


@pytest.mark.parametrize("decide", [np.asarray, lambda v: v > 14], ids=["values", "labels"])
@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_reruns_seldom_exceed_the_noise_and_a_real_change_does(route, decide, rng):
    runs, changed, alarms, detected = decide(VALUES), decide(CHANGED), [], []
    for trial in range(12):
        order = rng.permutation(runs)
        change = sw.flips(order[-1], changed[trial % 4], noise=route(order[:8]))
        detected.append(change.exceeds_noise)
        pairs = zip(order[8:16], order[16:24], strict=True)
        alarms += [sw.flips(*pair, noise=change.noise).exceeds_noise for pair in pairs]
    assert np.mean(alarms) <= 0.07
    assert np.mean(detected) >= (0.5 if route is ROUTES["three runs"] else 0.9)


def test_regression_noise_is_the_mean_of_what_flips_measures():
    noise = sw.flips(*VALUES[:2], noise=sw.Pool(VALUES[:7] + 1e6)).noise
    assert noise.value == pytest.approx(mean_difference(VALUES[:7]))


@pytest.mark.parametrize("count", [2, 4, 8])
def test_the_interval_covers_the_mean_over_all_pairs(count, rng):
    values = VALUES[:, :4000]
    truth = mean_difference(values)
    pools = (sw.Pool(rng.permutation(values)[:count]) for _ in range(50))
    noises = [sw.flips(*values[:2], noise=pool).noise for pool in pools]
    assert np.mean([noise.low <= truth <= noise.high for noise in noises]) >= 0.88


def test_many_reruns_of_a_network_like_model_show_a_small_change(rng):
    """Where pairs hardly vary, the measured variation takes over from the assumed one."""
    runs = rng.standard_normal((32, 5000))
    assert sw.flips(runs[0], 1.5 * runs[1], noise=sw.Pool(runs[2:])).exceeds_noise
