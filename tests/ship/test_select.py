from itertools import combinations

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import entropy
from sklearn.metrics import log_loss

import seedwise as sw

from tests.oracles import measures as oracle
from tests.samples import members

P, Y = members(7, 120)


def codes(result):
    return [finding.code for finding in result.findings]


@pytest.mark.parametrize("divergence", oracle.DIVERGENCES)
@pytest.mark.parametrize("hard", [False, True])
def test_the_central_rule_matches_the_oracle(divergence, hard):
    given, p = (P.argmax(2), np.eye(3)[P.argmax(2)]) if hard else (P, P)
    result = sw.select(sw.Pool(given), divergence=divergence)
    expected = oracle.distances(p, divergence)
    np.testing.assert_allclose(result.scores, expected, atol=1e-7)
    assert result.index == np.argmin(expected)


def test_multilabel_divergences_sum_over_labels():
    expected = sum(
        np.array(oracle.distances(np.stack([1 - P[..., c], P[..., c]], 2), "kl")) for c in range(3)
    )
    result = sw.select(sw.Pool(P, kind="multilabel"), divergence="kl")
    np.testing.assert_allclose(result.scores, expected)


@pytest.mark.parametrize(
    ("rule", "criterion", "pick"),
    [
        ("best", lambda p: np.mean(p.argmax(1) == Y), np.argmax),
        ("log_loss", lambda p: log_loss(Y, p), np.argmin),
        ("calibration", lambda p: oracle.calibration_error(p, Y), np.argmin),
        ("entropy", lambda p: entropy(p, axis=1).mean(), np.argmax),
    ],
)
def test_the_other_rules_match_the_oracle(rule, criterion, pick):
    result = sw.select(sw.Pool(P, Y), rule, tolerance=1, metric="accuracy")
    expected = [criterion(member) for member in P]
    np.testing.assert_allclose(result.scores, expected)
    assert result.index == pick(expected)


def test_the_median_rule_takes_the_middle_member():
    decided = P.argmax(2)
    rates = [np.mean(member != decided) for member in decided]
    assert rates[sw.select(sw.Pool(P), "median").index] == np.median(rates)


def test_the_random_rule_is_seeded_and_reaches_everyone():
    picks = [sw.select(sw.Pool(P), "random", seed=seed).index for seed in [*range(60), 0]]
    assert set(picks) == set(range(7))
    assert picks[0] == picks[-1]


@pytest.mark.parametrize("rule", ["central", "random", "calibration", "entropy", "median"])
def test_a_clearly_worse_member_is_never_returned(rule):
    """Five members share a mistake, so the central one is among them."""
    p, y = members(6, 1500, noise=0.1)
    p[1:] = (p[1:] + np.roll(p[1:], 1, axis=2)) / 2
    assert sw.select(sw.Pool(p)).index != 0
    assert sw.select(sw.Pool(p, y), rule).shortlist == ("member_0",)


def test_tolerance_and_among_replace_the_test():
    accuracy = (P.argmax(2) == Y).mean(1)
    near = sw.select(sw.Pool(P, Y), tolerance=0.02, metric="accuracy").shortlist
    assert near == tuple(f"member_{m}" for m in np.flatnonzero(accuracy >= accuracy.max() - 0.02))
    assert sw.select(sw.Pool(P, Y), among=["member_4"]).index == 4


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("failure", ["constant", "noise"])
def test_collapsed_runs_stay_out_of_the_mean(failure, labelled):
    p, y = members(8, 1500, noise=0.3)
    broken = p.copy()
    broken[6:] = (
        [0.9, 0.05, 0.05] if failure == "constant" else members(2, 1500, noise=50, seed=1)[0]
    )
    result = sw.select(sw.Pool(broken, y if labelled else None))
    assert result.collapsed == ("member_6", "member_7")
    np.testing.assert_allclose(result.scores[:6], oracle.distances(p[:6]))


def test_a_diverged_regression_run_stays_out_of_the_mean():
    values = np.log(P[..., 0])
    result = sw.select(sw.Pool([*values, 1e6 * values[0]]))
    assert result.collapsed == ("member_7",)
    assert result.index == np.argmin(oracle.distances(values[..., None]))


def test_ties_and_a_missing_benefit_are_reported():
    assert {"tie", "no_benefit"} <= {*codes(sw.select(sw.Pool(P[:2])))}
    real = sw.select(sw.Pool(members(6, 1000, noise=[1, 1, 0.2, 1, 1, 1])[0]))
    assert (real.index, codes(real)) == (2, [])
    assert sw.select(sw.Pool(P[[0, 0, 0]])).benefit is None


@pytest.mark.parametrize(
    ("pool", "options", "message"),
    [
        (sw.Pool(P), {"rule": "best"}, "needs the truth"),
        (sw.Pool(P.argmax(2)), {"rule": "entropy"}, "needs probabilities"),
        (sw.Pool(P), {"rule": "centre"}, "Did you mean 'central'"),
        (sw.Pool(P), {"tolerance": 0.1}, "Supply the truth"),
        (sw.Pool(P, Y), {"tolerance": -1}, "0 or more"),
        (sw.Pool(np.log(P[..., 0])), {"divergence": "kl"}, "needs probabilities"),
    ],
)
def test_a_rule_that_does_not_apply_says_why(pool, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.select(pool, **options)


@pytest.mark.parametrize("odd", ["rebalanced", "noise"])
def test_one_lively_run_does_not_make_rare_event_models_look_collapsed(odd):
    rng = np.random.default_rng(0)
    z = rng.normal(-4.8, 0.6, 3000)
    good = 1 / (1 + np.exp(-z - rng.normal(0, 0.1, (6, 3000))))
    last = 1 / (1 + np.exp(-z - 4.8)) if odd == "rebalanced" else rng.random(3000)
    result = sw.select(sw.Pool([*good, last], kind="probabilities"))
    assert result.collapsed == ("member_6",)


def test_a_shortlist_of_one_name():
    assert sw.select(sw.Pool(P, Y), among="member_3").name == "member_3"


def test_the_tick_labels_of_a_log_axis_do_not_overlap():
    p, y = members(6, 300, noise=0.4)
    p[5] = [0.8, 0.1, 0.1]
    ax = sw.select(sw.Pool(p, y)).plot(Figure().add_subplot())
    ax.figure.draw_without_rendering()
    boxes = [t.get_window_extent() for t in ax.get_xticklabels(which="both") if t.get_text()]
    assert ax.get_xscale() == "log"
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
