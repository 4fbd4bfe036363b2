import pickle
import warnings

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import seedwise as sw

pytestmark = pytest.mark.usefixtures("small_students")

X, Y = make_classification(300, 5, flip_y=0.1, random_state=0)
NAMES = np.array(["no", "yes"])[Y]
MLP = make_pipeline(StandardScaler(), MLPClassifier((16,), max_iter=40, learning_rate_init=0.01))


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        sw.StableClassifier(MLPClassifier((8,), max_iter=40, learning_rate_init=0.05), n=2),
        sw.StableClassifier(LogisticRegression(), n=2, strategy="ensemble"),
        sw.StableRegressor(Ridge(), n=2),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("strategy", ["auto", "distill", "central", "ensemble"])
def test_each_strategy_ships_a_plain_model_trained_on_every_row(strategy):
    stable = sw.StableClassifier(MLP, 4, strategy).fit(X, NAMES)
    members, said = stable.pool_.models, stable.predict_proba(X)
    assert stable.strategy_ == strategy.replace("auto", "distill")
    assert b"seedwise" not in pickle.dumps(stable.model_)
    assert {member[0].n_samples_seen_ for member in members} == {300}
    assert (stable.predict(X) == stable.classes_[said.argmax(axis=1)]).all()
    assert (stable.model_ in members) == (strategy == "central")
    if strategy == "ensemble":
        np.testing.assert_allclose(said, np.mean([m.predict_proba(X) for m in members], axis=0))


def test_the_default_model():
    assert sw.StableRegressor(n=2).fit(X, 1e4 * X[:, 0]).score(X, 1e4 * X[:, 0]) > 0.95


def refuses_mixed_rows(rows):
    assert np.allclose(rows[:, 0], rows[:, -1])
    return rows


@pytest.mark.parametrize(
    "model", [SVC(), make_pipeline(FunctionTransformer(refuses_mixed_rows), MLP)]
)
def test_auto_ships_a_single_fit_where_there_can_be_no_student(model):
    rows = np.column_stack([X, X[:, 0]])
    with warnings.catch_warnings(record=True, action="always") as caught:
        stable = sw.StableClassifier(model, 3).fit(rows, Y)
    expected = ("not_distilled", 0) if isinstance(model, SVC) else ("distilling_failed", 1)
    assert (stable.strategy_, stable.result_.findings[0].code, len(caught)) == (
        "plain",
        *expected,
    )
    with pytest.raises(sw.InputError):
        sw.StableClassifier(model, 3, "distill").fit(rows, Y)


@pytest.mark.parametrize(("holdout", "faults"), [(None, 1), ((X, Y), 2)])
def test_auto_does_not_ship_a_bad_student(monkeypatch, holdout, faults):
    monkeypatch.setattr("seedwise.learners.mlp.student._RATE", -0.001)
    monkeypatch.setattr("seedwise.ship.choice._WORTH_AVERAGING", np.inf)  # So that one is made.
    stable = sw.StableClassifier(MLP, 3).fit(X, Y, holdout=holdout)
    assert stable.strategy_ in ("plain", "regularise")
    assert [f.code for f in stable.result_.student.faults] == ["not_closer", "scores_worse"][
        :faults
    ]


def test_a_mistake_in_the_arguments_is_not_taken_for_a_fault_of_the_student():
    with pytest.raises(sw.InputError, match="not like the training rows"):
        sw.StableClassifier(MLP).fit(X, Y, unlabelled=X[:, 1:])


def test_sample_weights_reach_the_learner_in_a_pipeline():
    plain, weighted = (
        sw.StableClassifier(MLP, 2).fit(X, Y, sample_weight=w).predict_proba(X)[:, 1].mean()
        for w in (None, 1 + 9 * Y)
    )
    assert weighted > plain + 0.1


def test_the_threshold_is_built_into_the_model():
    stable = sw.StableClassifier(MLP, 2, threshold=0.2, positive="no").fit(X, NAMES)
    assert ((stable.model_.predict(X) == "no") == (stable.predict_proba(X)[:, 0] >= 0.2)).all()
