"""Copies and collapsed runs change no statistic, and every analysis names them."""

import tracemalloc

import numpy as np
import pytest

import seedwise as sw

from tests.oracles import measures as oracle
from tests.samples import members

P, Y = members(4, 300)
CONSTANT = np.tile([0.8, 0.1, 0.1], (300, 1))
FORMS = {
    "probabilities": lambda p: sw.Pool(p, Y),
    "labels": lambda p: sw.Pool(p.argmax(2), Y),
    "values": lambda p: sw.Pool(np.log(p[..., 0]), np.log(P.mean(0)[:, 0])),
}


def messages(result):
    return {finding.code: finding.message for finding in result.findings}


def statistics(pool):
    stability, comparison, gain = sw.stability(pool), sw.compare(pool), sw.ensemble_gain(pool)
    mean, stacked = sw.combine(pool), sw.combine(pool, "stacking")
    return [
        *(stability.variance, stability.flip_rate, stability.score, *stability.intervals["rmse"]),
        *(*comparison.table["p_value"][:4], *sw.select(pool).scores[:4]),
        *(gain.error, gain.vote_error, gain.disagreement, *gain.curve["error"][:4]),
        *(*mean.predictions.ravel(), *stacked.weights[:4], stacked.unseen_score),
        sw.flips(*pool.predictions[:2], noise=pool).noise.value,
    ]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_analysis_gives_the_statistics_of_the_healthy_members(form):
    pool = form(np.array([*P, P[1], P[1], CONSTANT]))
    assert statistics(pool) == pytest.approx(statistics(form(P)))
    report = sw.report(pool)
    results = [report, sw.combine(pool), sw.flips(*pool.predictions[:2], noise=pool)]
    for result in (*results, report.stability, report.comparison, report.selection, report.gain):
        assert "'member_4' and 'member_5' are copies of 'member_1'" in messages(result)["copies"]
        assert "'member_6' collapsed, and is left out" in messages(result)["collapsed"]
    assert report.verdict == sw.report(form(P)).verdict
    assert report.gain.verdict == sw.ensemble_gain(form(P)).verdict


def test_a_report_shows_the_members_that_were_left_out():
    page = sw.report(sw.Pool([*P, P[1], CONSTANT], Y)).to_html()
    assert all(cell in page for cell in (">copy<", ">collapsed<", ">not tested<"))
    assert ">nan" not in page


@pytest.mark.parametrize("positives", [50, 15])
def test_four_copies_and_one_other_run(positives):
    """With 15 positives the two runs are unrelated, and the copies must not outvote the other."""
    first = np.arange(100) < positives
    pool = sw.Pool([first] * 4 + [np.roll(first, 15)])
    assert (sw.stability(pool).flip_rate, sw.select(pool).collapsed) == (0.3, ())
    assert sw.select(pool).copies == ("member_1", "member_2", "member_3")


def test_a_copy_that_was_saved_with_fewer_digits_is_found_and_a_close_run_is_not():
    close = 0.98 * P[0] + 0.02 * P[1]
    pool = sw.Pool([*P, P[0].astype(np.float32), P[0].round(5), close])
    assert sw.select(pool).copies == ("member_4", "member_5")


def test_runs_that_differ_only_outside_the_sample_are_no_copies():
    p, _ = members(3, 20_000)
    others = np.repeat(p[:1], 5, axis=0)
    others[range(5), range(5)] = [1, 0, 0]
    assert sw.select(sw.Pool([*p, *others])).copies == ()


@pytest.mark.parametrize("failed", [[], [CONSTANT]])
def test_members_that_are_all_identical_have_no_flips(failed):
    result = sw.stability(sw.Pool([P[0]] * 3 + failed))
    assert (result.flip_rate, len(result.members)) == (0, 3)
    assert {*messages(result)} - {"collapsed"} == {"identical_members"}


@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize("rows", [5, 30, 200])
def test_hard_labels_that_agree_by_chance_all_count(rows, one_hot):
    repeated = 0
    for seed in range(30):
        labels = members(8, rows, 2, noise=8 / rows, seed=seed)[0].argmax(2)
        repeated += len(np.unique(labels, axis=0)) < 8
        result = sw.stability(sw.Pool(np.eye(2)[labels] if one_hot else labels), worst=0)
        assert result.flip_rate == pytest.approx(oracle.flip_rate(labels.tolist()))
    assert repeated >= 3


def test_identical_reruns_are_evidence_where_the_members_were_trained_one_by_one():
    p = P[[0, 0, 0, 0, 1]]
    result = sw.stability(sw.Pool(p, varied="data"))
    assert result.flip_rate == pytest.approx(oracle.flip_rate(p.argmax(2).tolist()))


def test_the_one_run_that_did_not_collapse_is_chosen():
    pool = sw.Pool([CONSTANT, CONSTANT[:, ::-1], P[0]])
    assert sw.select(pool).shortlist == ("member_2",)
    assert "but are included" in messages(sw.stability(pool))["collapsed"]


def test_given_weights_are_obeyed():
    pool, p = sw.Pool([*P, CONSTANT], Y), np.array([*P, CONSTANT])
    combined, gain = sw.combine(pool, np.ones(5)), sw.ensemble_gain(pool, np.ones(5))
    np.testing.assert_allclose(combined.predictions, p.mean(0))
    assert gain.error == pytest.approx((p.argmax(2) != Y).mean())
    assert all("but is included" in messages(result)["collapsed"] for result in (combined, gain))


def test_the_median_rule_ignores_them_too():
    found = sw.select(sw.Pool([*P, P[1], CONSTANT]), "median").scores[:4]
    np.testing.assert_allclose(found, sw.select(sw.Pool(P), "median").scores)


def test_leaving_members_out_does_not_copy_the_pool(monkeypatch):
    monkeypatch.setattr("seedwise.core.kinds._BLOCK_CELLS", 2**15)
    p = members(12, 3000, 40)[0]
    p[5] = p[2]
    pool = sw.Pool(p)
    tracemalloc.start()
    counted = sw.stability(pool).members
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(counted), peak < p.nbytes / 2) == (11, True)
