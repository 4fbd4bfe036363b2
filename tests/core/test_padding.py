"""A truth of -100 is padding, unless it is a regression value or a named class."""

import numpy as np
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import seedwise as sw

from tests.samples import members

P, Y = members()
BINARY, TWO = members(classes=2)


def padded(y):
    return np.where(np.arange(len(y)) % 5 == 0, -100, y.T).T


PADDED = {
    "probabilities": (P, padded(Y)),
    "as many labels as columns": (P, np.where(Y == 2, -100, Y)),
    "labels": (P.argmax(2), padded(Y)),
    "floats": (P.argmax(2), padded(Y).astype(float)),
    "text": (P.argmax(2).astype(str), padded(Y).astype(str)),
    "padded predictions": ([*map(padded, P.argmax(2))], None),
    "one probability": (BINARY[..., 1], padded(TWO)),
    "one logit": (logit(BINARY[..., 1]), padded(TWO)),
    "multi-label": (P / 2, padded(np.eye(3, dtype=int)[Y])),
}


@pytest.mark.parametrize("case", PADDED)
def test_padding_is_refused_by_name(case):
    predictions, y = PADDED[case]
    with pytest.raises(sw.InputError, match="-100, which marks padding"):
        sw.Pool(predictions, y)
    with pytest.raises(sw.InputError, match="-100, which marks padding"):
        sw.flips(predictions[0], predictions[1], y)


def test_it_is_a_value_in_regression(rng):
    for y in (padded(rng.integers(-200, 200, 80)), rng.choice([-100, 0, 100], 80)):
        pool = sw.Pool(y + rng.normal(size=(3, 80)), y)
        assert (pool.kind, pool.target.tolist()) == ("values", y.tolist())


def test_it_is_a_class_when_named_and_such_a_pool_opens_again(tmp_path):
    sw.Pool(P, 100 * Y - 100, classes=[-100, 0, 100]).save(tmp_path / "pool.npz")
    assert sw.Pool.load(tmp_path / "pool.npz").target.tolist() == Y.tolist()


def test_masked_entries_are_not_uncovered():
    with pytest.raises(sw.InputError, match="truth is missing for row 0"):
        sw.Pool(P, np.ma.masked_array(Y, np.arange(80) == 0))
    with pytest.raises(sw.InputError, match="predictions are masked"):
        sw.Pool(np.ma.masked_less(P, 0.1), Y)


@pytest.mark.parametrize("model", [LogisticRegression(), SVC()])
def test_padding_among_training_targets_is_refused_before_training(model, monkeypatch):
    monkeypatch.setattr(type(model), "fit", lambda *rows: pytest.fail("It was fitted."))
    with pytest.raises(sw.InputError, match="-100, which marks padding"):
        sw.train(model, P[0], padded(Y), P[0])
