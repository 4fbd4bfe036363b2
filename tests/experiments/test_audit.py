import itertools
import json

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import seedwise as sw

pytestmark = pytest.mark.usefixtures("small_students")

ALL, LABELS = make_classification(700, 8, n_informative=5, flip_y=0.1, random_state=0)
X, Y, TEST = ALL[:300], LABELS[:300], (ALL[300:], LABELS[300:])


def test_each_strategy_under_each_condition():
    model = MLPClassifier((16,), max_iter=30, learning_rate_init=0.01)
    result = sw.audit(model, X, Y, TEST, n=8, repeats=3)
    table = result.table.to_frame().set_index(["varied", "strategy"])
    assert len(table) == 21
    for place, row in table.iterrows():
        p = result.pools[place].predictions
        flips = [(a != b).mean() for a, b in itertools.combinations(p.argmax(axis=2), 2)]
        assert row.variance == pytest.approx(p.var(axis=0, ddof=1).mean())
        assert row.flip_rate == pytest.approx(np.mean(flips))
        assert row.score == pytest.approx((p.argmax(axis=2) == TEST[1]).mean())
        assert row.log_loss == pytest.approx(np.mean([log_loss(TEST[1], q) for q in p]))
        assert row.score_change == pytest.approx(row.score - table.score[place[0], "plain"])
        for name in ("variance", "flip_rate", "score", "train_seconds", "predict_seconds"):
            assert row[f"{name}_low"] <= row[name] <= row[f"{name}_high"]
    variance = table.variance
    assert variance["seed", "pinned"] == 0 < variance["data", "pinned"]
    assert variance["retrain", "plain"] == variance["data", "pinned"]
    assert result.verdict[0].startswith("With the same seed and 5% of the rows changed")
    assert "alpha=" in result.verdict[1]
    assert variance["retrain", "alpha=1.5"] < variance["retrain", "plain"]
    for varied in ("seed", "data"):
        assert 0 < variance[varied, "student"] < 0.6 * variance[varied, "plain"]
    assert len(json.loads(result.to_json())["table"]) == 21
    assert len(result.plot().child_axes) == 6


def test_regression_has_no_flips_and_takes_weights():
    test = (TEST[0], TEST[0][:, 0])
    result = sw.audit(Ridge(), X, X[:, 0] + Y, test, n=2, repeats=3, sample_weight=1 + Y)
    assert np.isnan(result.table["flip_rate"]).all()
    assert "the variance is" in result.verdict[0]


def test_a_strategy_that_does_not_apply_is_named_and_left_out():
    result = sw.audit(SVC(), X, Y, TEST, n=2, repeats=3)
    assert {*result.table["strategy"]} == {"plain", "pinned", "best", "central"}
    assert [finding.code for finding in result.findings] == ["not_audited"] * 2


def test_one_strategy_by_name():
    result = sw.audit(SVC(), X, Y, TEST, repeats=3, strategies="pinned")
    assert set(result.table["strategy"]) == {"plain", "pinned"}


def test_a_metric_that_does_not_apply_is_refused_after_one_fit():
    done = []
    with pytest.raises(sw.InputError, match="does not apply"):
        sw.audit(SVC(), X, Y, TEST, strategies=[], metric="roc_auc", progress=done.append)
    assert done == [0]
