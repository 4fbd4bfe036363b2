import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

import seedwise as sw
from seedwise.core import kinds
from seedwise.measure.spread import spread_of

from tests.oracles import measures as oracle
from tests.samples import members


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(kinds, "_BLOCK_CELLS", 100)


@given(st.integers(2, 6), st.integers(2, 30), st.integers(2, 5), st.integers(0, 999))
def test_probabilities_match_the_oracle(count, rows, classes, seed):
    p, y = members(count, rows, classes, seed=seed)
    result = sw.stability(sw.Pool(p, y, classes=range(classes)))
    decisions = p.argmax(2).tolist()
    assert result.variance == pytest.approx(oracle.variance(p))
    assert result.rmse == pytest.approx(oracle.rmse(p))
    assert result.flip_rate == pytest.approx(oracle.flip_rate(decisions))
    assert result.disagreement == pytest.approx(oracle.disagreement(decisions))
    assert result.pairwise[0, 1] == pytest.approx(oracle.flip_rate(decisions[:2]))
    losses = [log_loss(y, member, labels=range(classes)) for member in p]
    assert result.log_loss == pytest.approx(np.mean(losses))


@pytest.mark.parametrize("positive", [0, 1])
def test_flips_are_counted_at_the_threshold(positive):
    p, _ = members(classes=2)
    result = sw.stability(sw.Pool(p), threshold=0.85, positive=positive, top_k=7)
    decisions = p[..., positive] >= 0.85
    flips = oracle.flip_rate(decisions.tolist())
    assert result.flip_rate == pytest.approx(flips)
    assert result.positive_rate == pytest.approx(decisions.mean())
    assert result.flips_per_positive == pytest.approx(flips / decisions.mean())
    assert result.top_k_overlap == pytest.approx(oracle.top_k_overlap(p[..., positive], 7))


def test_hard_labels_are_one_hot_vectors():
    codes = members()[0].argmax(2)
    result = sw.stability(sw.Pool(np.array(["x", "y", "z"])[codes]))
    assert result.variance == pytest.approx(oracle.variance(np.eye(3)[codes]))
    assert result.flip_rate == pytest.approx(oracle.flip_rate(codes.tolist()))


def test_a_multilabel_row_flips_when_any_label_does():
    p = np.random.default_rng(0).beta(0.3, 0.9, (5, 40, 10))
    cuts = np.linspace(0.6, 0.95, 10)
    result = sw.stability(sw.Pool(p), threshold=cuts)
    assert result.variance == pytest.approx(oracle.variance(p))
    assert result.flip_rate == pytest.approx(oracle.flip_rate((p >= cuts).tolist()))
    by_label = oracle.flip_rate((p >= cuts).reshape(5, -1).tolist())
    assert result.flips_per_positive == pytest.approx(by_label / (p >= cuts).mean())


def test_regression_has_flips_only_at_a_threshold():
    values = 1e9 + np.random.default_rng(0).standard_normal((4, 50))
    plain, cut = sw.stability(sw.Pool(values)), sw.stability(sw.Pool(values), threshold=1e9)
    assert plain.flip_rate is None
    assert plain.variance == pytest.approx(oracle.variance(values[..., None]))
    assert plain.pairwise[1, 2] == pytest.approx(np.sqrt(np.mean((values[1] - values[2]) ** 2)))
    assert cut.flip_rate == pytest.approx(oracle.flip_rate((values >= 1e9).tolist()))


def test_leaving_a_member_out_equals_measuring_without_it():
    p, _ = members(classes=2)
    for name, estimate in spread_of(sw.Pool(p)).estimates.items():
        direct = [spread_of(sw.Pool(np.delete(p, m, 0))).estimates[name].value for m in range(6)]
        np.testing.assert_allclose(estimate.jackknife, direct, err_msg=name)


def test_the_least_stable_rows_are_listed_by_id():
    p = np.full((4, 5), 0.9)
    p[:2, 3], p[0, 1], p[0, 4] = 0.1, 0.2, 0.8
    rows = sw.stability(sw.Pool(p, kind="probabilities", ids=list("abcde")), worst=3).rows
    assert rows["id"].tolist() == ["d", "b", "e"]
    assert rows["flip_rate"].tolist() == pytest.approx([2 / 3, 1 / 2, 0])
    assert (rows["low"][0], rows["mean"][0], rows["high"][0]) == pytest.approx((0.1, 0.5, 0.9))


def test_identical_members_are_not_called_stable():
    scores = np.tile(np.repeat([0.1, 0.7], 30), (3, 1))
    result = sw.stability(sw.Pool(scores, kind="probabilities"))
    assert (result.variance, result.flip_rate, result.top_k_overlap) == (0, 0, 1)
    assert result.intervals["flip_rate"].high > 0
    assert [finding.code for finding in result.findings] == ["identical_members"]


@pytest.mark.parametrize("option", [{"top_k": 2.0}, {"worst": -1}, {"worst": 2.5}])
def test_counts_of_rows_are_whole(option, rng):
    with pytest.raises(sw.InputError, match="whole number"):
        sw.stability(sw.Pool(rng.random((3, 20)), kind="values"), **option)


def test_flips_of_a_rare_class_are_given_per_decision_for_it():
    labels = np.full((2, 100), "no", object)
    labels[0, :10] = labels[1, 1:11] = "yes"
    verdict = sw.stability(sw.Pool(labels.astype(str))).verdict
    assert verdict[1] == "There are 20 flips per 100 decisions for class 'yes'."
