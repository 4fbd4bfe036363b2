from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import seedwise as sw
from seedwise.measure.scorers import scorer_name

from tests.samples import members

P, Y = members(3, 120, 2)
WORDS = np.array(["no", "yes"])


def scores(pool, **options):
    table = sw.compare(pool, **options).table
    return table["score"][np.argsort(table["member"])]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (None, metrics.log_loss),
        ("neg_log_loss", metrics.log_loss),
        ("accuracy", lambda y, p: metrics.accuracy_score(y, p >= 0.3)),
        ("f1", lambda y, p: metrics.f1_score(y, p >= 0.3)),
        ("roc_auc", metrics.roc_auc_score),
        ("brier_score", metrics.brier_score_loss),
        (metrics.average_precision_score, metrics.average_precision_score),
        (
            partial(metrics.fbeta_score, beta=2, pos_label="yes"),
            lambda y, p: metrics.fbeta_score(y, p >= 0.3, beta=2),
        ),
        (
            metrics.make_scorer(metrics.recall_score, pos_label="no"),
            lambda y, p: metrics.recall_score(1 - y, p < 0.3),
        ),
    ],
)
def test_any_metric_equals_scikit_learns(metric, expected):
    found = scores(sw.Pool(P, WORDS[Y]), metric=metric, threshold=0.3)
    np.testing.assert_allclose(found, [expected(Y, member[:, 1]) for member in P])


def test_the_positive_class_reaches_the_metric():
    found = scores(sw.Pool(P, WORDS[Y]), metric="precision", positive="no")
    np.testing.assert_allclose(found, [metrics.precision_score(1 - Y, p[:, 0] > 0.5) for p in P])


@pytest.mark.parametrize("name", [None, "r2", "root_mean_squared_error", "mean_absolute_error"])
def test_regression_metrics(name):
    truth, values = np.log(P[0, :, 0]) + 0.1, np.log(P[..., 0])
    function = getattr(metrics, {None: "mean_squared_error", "r2": "r2_score"}.get(name, name))
    result = sw.compare(sw.Pool(values, truth), metric=name)
    assert result.best == "member_0"
    assert result.score == pytest.approx(function(truth, values[0]))


@pytest.mark.parametrize("labels", [2, 4])
def test_multilabel_metrics(labels):
    rng = np.random.default_rng(0)
    p, y = rng.random((2, 90, labels)), rng.integers(0, 2, (90, labels))
    pool = sw.Pool(p, y)
    np.testing.assert_allclose(scores(pool), [metrics.log_loss(y.ravel(), m.ravel()) for m in p])
    np.testing.assert_allclose(
        scores(pool, metric="roc_auc"), [metrics.roc_auc_score(y, m) for m in p]
    )


def test_two_members_get_the_paired_t_test():
    losses = -np.log(P[:2, np.arange(len(Y)), Y])
    table = sw.compare(sw.Pool(P[:2], Y)).table
    assert table["p_value"][1] == pytest.approx(stats.ttest_rel(*losses).pvalue, rel=1e-6)


def test_worse_members_are_told_from_the_best():
    result = sw.compare(sw.Pool(*members(5, 2000, noise=[0.3, 0.3, 1.5, 0.3, 1.0])))
    assert result.tied == ("member_0", "member_1", "member_3")
    assert "ties with 2 of the other 4" in result.verdict[0]


def test_repeating_rows_in_groups_adds_no_evidence():
    once = sw.compare(sw.Pool(P, Y)).table
    groups = np.tile(np.arange(len(Y)), 10)
    repeated = sw.compare(sw.Pool(np.tile(P, (1, 10, 1)), np.tile(Y, 10), groups=groups)).table
    np.testing.assert_allclose(repeated["p_value"], once["p_value"])


@pytest.mark.parametrize(
    ("pool", "metric", "message"),
    [
        (sw.Pool(P), None, "need the true labels"),
        (sw.Pool(P, Y), "auc", "no metric 'auc'"),
        (sw.Pool(P.argmax(2), Y), "log_loss", "needs probabilities"),
        (sw.Pool(P.argmax(2), Y), "roc_auc", "does not apply"),
        (sw.Pool(*members()), "f1", "does not apply"),
        (sw.Pool(P, np.arange(120) == 0), "roc_auc", "undefined"),
    ],
)
def test_a_metric_that_cannot_be_computed_says_why(pool, metric, message):
    with pytest.raises(sw.InputError, match=message):
        sw.compare(pool, metric=metric)


def test_every_metric_function_is_matched_with_the_scorer_that_wraps_it():
    shortest = {}
    for name in sorted(metrics.get_scorer_names(), key=len):
        shortest.setdefault(metrics.get_scorer(name)._score_func, name)
    for function in (getattr(metrics, name) for name in metrics.__all__):
        assert scorer_name(function) == shortest.get(function)


def test_a_scorer_that_cannot_be_inspected_still_ranks_the_members(monkeypatch):
    """As if scikit-learn had renamed the private attributes of its scorers."""

    class Opaque:
        def __call__(self, model, X, y):
            return -metrics.log_loss(y, model.predict_proba(X))

    pool = sw.Pool(P, Y)
    monkeypatch.setattr(metrics, "get_scorer", lambda name: Opaque())
    result, expected = sw.compare(pool, metric=Opaque()), sw.compare(pool)
    assert (result.best, result.score) == (expected.best, pytest.approx(-expected.score))
    with pytest.raises(sw.InputError, match="make_scorer"):
        sw.compare(pool, metric=partial(metrics.roc_auc_score, max_fpr=0.5))
