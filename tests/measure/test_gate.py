"""The release gate, against scikit-learn's scores and real retrains."""

import json

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from scipy import stats
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score

import seedwise as sw

RNG = np.random.default_rng(0)
MARGIN = 3 * RNG.standard_normal(4000)
Y = 1 * (RNG.random(4000) < expit(MARGIN))
OLD, WORSE = expit(MARGIN), expit(MARGIN + 3 * RNG.standard_normal(4000))
REGION = np.array(["east", *["west"] * 19] * 200)


def test_both_scores_are_shown_and_a_fall_fails_any_gate():
    result = sw.flips(OLD, WORSE, Y, metric="roc_auc", max_rate=1)
    scores = [roc_auc_score(Y, p) for p in (OLD, WORSE)]
    assert [result.old_score, result.new_score] == pytest.approx(scores)
    assert not result.gate.passed
    assert result.verdict[-1].startswith("Failed:")
    assert json.loads(result.to_json())["gate"]["checks"][1]["value"] == pytest.approx(
        -np.diff(scores)[0]
    )
    assert sw.flips(OLD, WORSE, Y, metric="roc_auc", max_drop=0.2).gate.passed
    assert sw.flips(WORSE, OLD, Y, max_drop=0).gate.passed
    assert sw.flips(OLD, WORSE, Y).gate is None


def test_the_interval_of_the_change_is_that_of_a_paired_t_test():
    old, new = (-np.log(np.where(Y, p, 1 - p)) for p in (OLD, WORSE))
    expected = stats.ttest_rel(new, old).confidence_interval()
    assert [*sw.flips(OLD, WORSE, Y).intervals["score_change"]] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("limit", [{"max_rate": 0.05}, {"max_drop": 0.05}], ids=["rate", "drop"])
def test_a_group_can_fail_where_the_whole_passes(limit):
    new = np.where(REGION == "east", WORSE, OLD)
    assert sw.flips(OLD, new, Y, **limit).gate.passed
    gate = sw.flips(OLD, new, Y, by=REGION, **limit).gate
    assert {row["group"] for row in gate.checks if not row["passed"]} == {"east"}
    assert "in 'east'" in gate.verdict[0]


def test_many_small_groups_at_the_limit_seldom_fail(rng):
    old, groups = np.arange(2000) % 2, np.arange(2000) // 20

    def a_group_fails():
        new = old ^ (rng.random(2000) < 0.02)
        return (
            not sw.flips(old, new, by=groups, kind="labels", max_rate=0.02)
            .gate.checks["passed"][1:]
            .all()
        )

    assert sum(a_group_fails() for _ in range(60)) <= 3


@pytest.mark.parametrize("metric", ["log_loss", "roc_auc"])
def test_ordinary_retrains_pass_the_default_drop(metric):
    X, y = make_classification(8000, 8, n_informative=5, flip_y=0.1, random_state=0)
    samples = (np.random.default_rng(r).permutation(2000)[:1900] for r in range(6))
    model = LGBMClassifier(n_estimators=40, n_jobs=1, verbose=-1)
    first, *rest = (model.fit(X[rows], y[rows]).predict_proba(X[2000:]) for rows in samples)
    options = {"metric": metric, "max_rate": 1, "by": np.arange(6000) % 5}
    assert all(sw.flips(first, new, y[2000:], **options).gate.passed for new in rest)


def test_a_few_huge_errors_fail_although_a_t_test_is_inconclusive():
    old = MARGIN + RNG.standard_normal(4000)
    new = np.where(np.arange(4000) < 2, 1e6, old)
    assert not sw.flips(old, new, MARGIN, max_drop=1).gate.passed


def test_a_function_of_unknown_direction_cannot_gate():
    with pytest.raises(sw.InputError, match="make_scorer"):
        sw.flips(MARGIN, MARGIN + 20, MARGIN, metric=lambda y, p: abs(y - p).mean(), max_drop=1)


def test_what_was_not_checked_is_said():
    assert (
        "score was not checked" in sw.flips(OLD, OLD, kind="probabilities", max_rate=0).verdict[-1]
    )
    one_class = np.where(np.cumsum(Y) * Y == 0, "none", "all")
    gate = sw.flips(OLD, OLD, Y, by=one_class, metric="roc_auc", max_drop=0).gate
    assert (gate.passed, gate.unscored_groups) == (True, 2)
    with pytest.raises(sw.InputError, match="needs the truth"):
        sw.flips(OLD, OLD, kind="probabilities", max_drop=0.1)


def test_a_tolerance_counts_the_values_that_moved_by_more():
    old, new = [2.0, -100, 10.5, 0], [2.1, -106, 11.5, 0]
    result = sw.flips(old, new, tolerance=0.05, max_rate=0.4)
    assert (result.rate, result.rows["new"].tolist(), result.gate.passed) == (
        0.5,
        [-106, 11.5],
        False,
    )
    with pytest.raises(sw.InputError, match="for regression"):
        sw.flips(OLD, WORSE, Y, tolerance=0.05)
