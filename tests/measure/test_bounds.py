import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy

import seedwise as sw
from seedwise.measure.ensembles.bounds import kl_inverse

from tests.oracles import ensembles as oracle


def gain_of(rows, weights=None, y=None):
    """Each row twice, which changes no statistic, since a pool needs two."""
    y = [0] * len(rows) if y is None else y
    return sw.ensemble_gain(sw.Pool(np.transpose(rows * 2), y * 2, "labels", range(7)), weights)


def applying(gain):
    assert (np.isnan(gain.bounds["value"]) != gain.bounds["applies"]).all()
    return {row["name"]: row["value"] for row in gain.bounds if row["applies"]}


@st.composite
def votes(draw):
    members, classes = draw(st.integers(2, 7)), draw(st.integers(2, 6))
    label = st.one_of(st.just(0), st.integers(0, classes - 1))  # Often right, so often competent.
    rows = draw(
        st.lists(st.lists(label, min_size=members, max_size=members), min_size=1, max_size=6)
    )
    any_weights = st.lists(st.integers(0, 5), min_size=members, max_size=members).filter(any)
    names = draw(st.permutations(range(classes)))
    rows = [[names[vote] for vote in row] for row in rows]
    return rows, [names[0]] * len(rows), draw(st.one_of(st.just([1] * members), any_weights))


@settings(max_examples=250)
@given(votes())
def test_no_bound_is_violated_where_it_applies(case):
    rows, y, weights = case
    exact, bounds = oracle.vote_statistics(*case), oracle.bounds(*case)
    gain = gain_of(rows, np.divide(weights, 7), y)
    for name in ("error", "vote_error", "disagreement", "slack"):
        assert getattr(gain, name) == pytest.approx(float(exact[name]), abs=1e-12)
    reported = applying(gain)
    assert reported.pop("pac_bayes") >= reported["tandem"]
    assert reported == pytest.approx(
        {name: float(value) for name, value in bounds.items()}, abs=1e-9
    )
    for row in (row for row in gain.bounds if row["name"] in bounds):
        statistic = exact["vote_error"]
        statistic = 1 - statistic / exact["error"] if row["of"] == "eir" else statistic
        assert (statistic - bounds[row["name"]]) * (1 if row["side"] == "lower" else -1) >= 0, row


def test_theorem_3_needs_competence():
    gain = gain_of([[0, 1, 1]])
    assert 2 * (gain.error - gain.disagreement / 2) == pytest.approx(8 / 9)
    assert (gain.vote_error, gain.slack, gain.findings[0].code) == (1, 1, "not_competent")
    assert (
        applying(gain).keys().isdisjoint({"theorem_1", "theorem_2_lower", "theorem_3", "theorem_4"})
    )


def test_a_tie_is_split_and_not_lost():
    gain = gain_of([[0, 1]])
    assert (gain.slack, gain.vote_error, gain.eir, applying(gain)["theorem_1"]) == (0, 0.5, 0, 0)


def test_disagreement_includes_a_member_paired_with_itself():
    gain = gain_of([[0, 0, 1], [0, 1, 1]])
    assert 2 * (gain.error - gain.curve["flip_rate"][0] / 2) == pytest.approx(1 / 3)
    assert gain.vote_error == 0.5 < applying(gain)["theorem_3"] == pytest.approx(5 / 9)


def test_theorem_4_needs_two_members():
    gain = gain_of([[0, 1], [1, 0]], weights=[1, 0])
    assert (gain.vote_error, gain.slack, "theorem_4" in applying(gain)) == (0.5, 0, False)


def test_the_c_bound_needs_a_positive_margin():
    gain = gain_of([[1, 1]])
    assert gain.vote_error == 1
    assert applying(gain).keys().isdisjoint({"c_bound", "wu"})


@pytest.mark.parametrize(
    ("rows", "der", "eir"),
    [
        ([[0, 0, 0, 1, 2], [0, 0, 1, 1, 1]], Fraction(26, 25), 0),
        ([[0, 0, 1]] * 3 + [[1, 1, 1]], Fraction(2, 3), 0.5),
    ],
    ids=["a ratio above 1 guarantees no gain", "one below 1 rules none out"],
)
def test_the_disagreement_error_ratio_does_not_settle_the_gain(rows, der, eir):
    gain = gain_of(rows)
    assert (gain.der, gain.eir) == pytest.approx((float(der), eir))


def test_without_errors_the_ratios_are_undefined():
    gain = gain_of([[0, 0, 0]])
    assert (gain.error, gain.eir, gain.der, gain.recommended) == (0, None, None, 1)


def test_the_pac_bayes_bound_solves_its_equation_and_counts_groups_once():
    rng, weights = np.random.default_rng(0), np.array([0.5, 0.3, 0.2])
    wrong = rng.random((3, 900)) < 0.1
    pool = sw.Pool(wrong.astype(int), np.zeros(900, int), groups=np.arange(900) // 3)
    q, T = (
        applying(sw.ensemble_gain(pool, weights))["pac_bayes"] / 4,
        np.mean((weights @ wrong) ** 2),
    )
    budget = (2 * entropy(weights, [1 / 3] * 3) + math.log(2 * math.sqrt(300) / 0.05)) / 300
    assert q > T
    assert entropy([T, 1 - T], [q, 1 - q]) == pytest.approx(budget)


@pytest.mark.parametrize("observed", [0, 1e-15, 0.3, 0.99])
@pytest.mark.parametrize("budget", [1e-8, 0.01, 0.1])
def test_the_inverse_divergence_solves_its_equation(observed, budget):
    q = kl_inverse(observed, budget)
    assert observed < q < 1
    assert entropy([observed, 1 - observed], [q, 1 - q]) == pytest.approx(budget, rel=1e-6)


@pytest.mark.parametrize(("observed", "budget"), [(1, 0.01), (0.999, 5), (0, 50)])
def test_a_budget_that_no_rate_uses_up_gives_a_bound_of_one(observed, budget):
    assert kl_inverse(observed, budget) == 1
