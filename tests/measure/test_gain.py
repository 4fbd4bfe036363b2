import json
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import binom, entropy

import seedwise as sw

from tests.oracles import ensembles as oracle
from tests.oracles import measures
from tests.samples import members

P, Y = members(6, 60, 4, noise=1.2)
VOTES = P.argmax(axis=2)


def independent(count, rows=4000, seed=0):
    """Two classes, and members that err independently at a known rate for each row."""
    rng = np.random.default_rng(seed)
    rates = rng.beta(0.4, 2.5, rows)
    return sw.Pool((rng.random((count, rows)) < rates).astype(int), np.zeros(rows, int)), rates


def test_the_curve_is_the_mean_over_subsets():
    curve, rows = sw.ensemble_gain(sw.Pool(P, Y)).curve, VOTES.T.tolist()
    errors = [float(oracle.error_of_size(rows, Y.tolist(), size)) for size in range(1, 7)]
    np.testing.assert_allclose(curve["error"][:6], errors, atol=0.004)
    np.testing.assert_allclose(curve["error"][[0, 1, 5]], np.array(errors)[[0, 1, 5]])
    flips = [float(oracle.flips_of_size(rows, size)) for size in (1, 2, 3)]
    np.testing.assert_allclose(curve["flip_rate"][:3], flips, atol=0.004)
    truth = np.eye(4)[Y]
    brier = [
        np.square(P[list(some)].mean(0) - truth).sum(1).mean() for some in combinations(range(6), 3)
    ]
    assert curve["loss"][2] == pytest.approx(np.mean(brier))
    assert (curve["error_estimated"] == (curve["size"] > 6)).all()
    assert (curve["flips_estimated"] == (curve["size"] > 3)).all()


def test_estimates_past_the_pool_come_near_the_known_value():
    pool, rates = independent(11)
    at = next(row for row in sw.ensemble_gain(pool).curve if row["size"] == 15)
    lost = binom.sf(7, 15, rates)
    assert at["error"] == pytest.approx(lost.mean(), rel=0.1)
    assert at["flip_rate"] == pytest.approx(np.mean(2 * lost * (1 - lost)), rel=0.1)


def test_an_estimate_from_few_diverse_members_is_withheld(rng):
    diverse = sw.ensemble_gain(sw.Pool((rng.random((5, 500)) < 0.2).astype(int), [0] * 500))
    assert (np.isnan(diverse.curve["error"]) == diverse.curve["error_estimated"]).all()
    assert diverse.findings[-1].code == "estimate_withheld"
    assert diverse.answer.endswith("more may cut it further.")
    alike = sw.ensemble_gain(sw.Pool(*members(5, 500, noise=0.3)))
    assert (alike.curve["error"][5:] <= alike.vote_error).all()


def test_an_ensemble_that_would_not_pay_is_not_recommended(rng):
    gain = sw.ensemble_gain(sw.Pool(rng.integers(2, size=(5, 500)), [0] * 500))
    assert (gain.recommended, "barely help" in gain.answer) == (1, True)
    assert "a third member" in sw.ensemble_gain(sw.Pool(P[:2], Y)).answer


def test_the_answer_promises_no_more_than_the_curve_shows(rng):
    def noisy(count, rate, y=None):
        y = np.zeros(2000, int) if y is None else y
        return sw.Pool(y ^ (rng.random((count, 2000)) < rate), y)

    assert sw.ensemble_gain(noisy(10, 0.4)).answer.endswith("more may cut it further.")
    assert sw.ensemble_gain(independent(41)[0]).answer.endswith("more would add little.")
    harmful = sw.ensemble_gain(noisy(9, 0.65))
    assert harmful.answer.startswith("A vote would raise the error from 65%")
    assert np.isnan(harmful.curve["error"][9:]).all()
    alone = sw.ensemble_gain(noisy(5, 0.2), [1, 0, 0, 0, 0])
    assert alone.verdict[0].startswith("With equal weights: 5 members would cut")
    rare = (np.arange(2000) < 60).astype(int)
    assert "but 1 would be missed" in sw.ensemble_gain(noisy(11, 0.04 + 0.56 * rare, rare)).answer


def test_single_precision_weights_keep_their_ties():
    pool = sw.Pool([[0, 0], [0, 0], [1, 1]], [0, 0])
    assert sw.ensemble_gain(pool, np.float32([0.1, 0.2, 0.3])).vote_error == 0.5


def test_the_recommended_size_has_most_of_the_gain():
    gain = sw.ensemble_gain(independent(21)[0])
    fall = gain.error - gain.curve["error"]
    assert fall[gain.recommended - 1] >= 0.8 * fall.max() > fall[: gain.recommended - 1].max()
    assert gain.answer.startswith(
        f"{gain.recommended} members would cut the error from 14% to about"
    )


def test_intervals_cover_the_statistics_of_all_rows():
    whole, _ = independent(7, 60_000)
    true, hits = sw.ensemble_gain(whole), []
    for rows in np.split(whole.predictions, 60, axis=1):
        part = sw.ensemble_gain(sw.Pool(rows, [0] * 1000))
        hits.append(
            [low <= getattr(true, name) <= high for name, (low, high) in part.intervals.items()]
        )
    assert {*part.intervals} == {"error", "vote_error", "disagreement", "eir", "der", "slack"}
    assert np.mean(hits, axis=0).min() >= 0.88


def test_probabilities_split_exactly_under_weights(rng):
    weights = rng.dirichlet(np.ones(6))
    gain, mean = sw.ensemble_gain(sw.Pool(P, Y), weights), np.tensordot(weights, P, 1)
    assert gain.member_loss == pytest.approx(weights @ np.square(P - np.eye(4)[Y]).sum(2).mean(1))
    assert gain.ensemble_loss == pytest.approx(np.square(mean - np.eye(4)[Y]).sum(1).mean())
    assert gain.averaged_error == np.mean(mean.argmax(1) != Y)
    np.testing.assert_allclose(gain.rows["shared"], weights @ entropy(P, axis=2))
    np.testing.assert_allclose(gain.rows["disputed"], weights @ entropy(P, mean, axis=2))
    errors = [measures.calibration_error(p, Y) for p in (*P, mean)]
    assert gain.calibration_error == pytest.approx(weights @ errors[:-1])
    assert gain.ensemble_calibration_error == pytest.approx(errors[-1])


def test_regression(rng):
    y = rng.normal(size=5000)
    values = y + rng.normal(size=5000) + 2 * rng.normal(size=(4, 5000))
    gain = sw.ensemble_gain(sw.Pool(values, y))
    assert gain.error == pytest.approx(np.square(values - y).mean())
    assert gain.vote_error == pytest.approx(np.square(values.mean(0) - y).mean())
    assert gain.diversity == pytest.approx(values.var(axis=0).mean())
    np.testing.assert_allclose(gain.curve["error"], 1 + 4 / gain.curve["size"], rtol=0.08)
    assert (gain.bounds, gain.slack, gain.recommended) == (None, None, 5)
    cut = sw.ensemble_gain(sw.Pool(values, y), threshold=0.5)
    assert cut.error == pytest.approx(np.mean((values >= 0.5) != (y >= 0.5)))


def test_a_threshold_and_each_of_several_labels_are_votes(rng):
    scores, truth = rng.random((5, 40, 3)), rng.random((40, 3)) < 0.5
    gain = sw.ensemble_gain(sw.Pool(scores, truth, "multilabel"), threshold=0.3)
    assert gain.vote_error == pytest.approx(np.mean(((scores >= 0.3).sum(0) > 2) != truth))
    assert (len(gain.rows), gain.intervals["error"].resampled) == (40, "groups")


@pytest.mark.parametrize("predictions", [P, VOTES], ids=["probabilities", "labels"])
def test_without_labels_it_claims_no_error(predictions):
    gain = sw.ensemble_gain(sw.Pool(predictions))
    assert gain.disagreement == pytest.approx(measures.flip_rate(VOTES) * 5 / 6)
    assert (gain.error, gain.eir, gain.bounds, gain.recommended) == (None,) * 4
    assert np.isnan(gain.curve["error"]).all()
    assert "needs the truth" in gain.answer
    assert "Shared mistakes cannot be seen" in gain.verdict[1]
    assert json.loads(gain.to_json())["curve"][0]["error"] is None
    assert len(gain.plot().lines) == 3


def test_the_order_of_rows_members_and_classes_changes_nothing(rng):
    rows, names = rng.permutation(60), np.array(["d", "a", "c", "b"])
    first = sw.ensemble_gain(sw.Pool(VOTES, Y))
    second = sw.ensemble_gain(sw.Pool(names[VOTES[::-1, rows]], names[Y[rows]]))
    for name in ("error", "flip_rate"):
        np.testing.assert_allclose(first.curve[name], second.curve[name], rtol=1e-12)


@pytest.mark.parametrize(
    "weights", [[1, 2], [[1], 2], [0] * 6, [-1, 1, 1, 1, 1, 1], "uniform", {"m": 1}]
)
def test_bad_weights_are_refused(weights):
    with pytest.raises(sw.InputError, match=r"weights|no member"):
        sw.ensemble_gain(sw.Pool(P, Y), weights)


def test_the_report_has_the_gain_in_a_section_of_its_own():
    report = sw.report(independent(9)[0])
    page = report.to_html()
    assert page.index("ensemble pay?") < page.index(report.gain.answer) < page.index("competent?")
    assert "does not apply" in sw.report(sw.Pool([[0, 0], [1, 1], [1, 1]], [0, 0])).to_html()


def test_flips_of_members_that_sample_one_table_are_not_passed_off_as_those_of_new_data():
    assert "reruns on the same table" in sw.ensemble_gain(sw.Pool(P, varied="subsample")).answer
