from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

import seedwise as sw
from seedwise.core.decisions import Scoring
from seedwise.core.samples import Samples
from seedwise.learners.common.outputs import predict_outputs
from seedwise.workflows.scoreboard import scoreboard

Y = np.arange(1000) % 200
X = np.zeros((1000, 1))
MODEL = DummyClassifier().fit(X, Y)


@pytest.fixture(autouse=True)
def one_megabyte(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10**6))


def test_combining_too_many_labels_is_refused():
    pool = sw.Pool([Y, Y[::-1]], Y, "labels")
    with pytest.raises(sw.InputError, match=r"1,000 rows of 200 classes.*ensemble_gain"):
        sw.combine(pool)
    assert sw.ensemble_gain(pool).error == 0.5


def test_predictions_that_cannot_fit_are_refused():
    pool = sw.Pool([MODEL.predict_proba(X[:2])] * 2, models=[MODEL] * 2)
    rows = Samples(X, Y)
    for step in (
        lambda: sw.combine(pool).predict(X),
        lambda: predict_outputs(MODEL, X, pool.classes),
        lambda: scoreboard({"a": MODEL, "b": MODEL}, rows, "probabilities", Scoring()),
    ):
        with pytest.raises(sw.InputError, match=r"200 classes on 1,000 rows.*fewer rows"):
            step()
    assert len(sw.combine(pool).predict(X[:10])) == 10
