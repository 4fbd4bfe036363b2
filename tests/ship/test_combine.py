import pickle
from itertools import product

import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Perceptron
from sklearn.metrics import get_scorer, log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

import seedwise as sw

from tests.oracles import ensembles as oracle
from tests.samples import members

pytestmark = pytest.mark.usefixtures("small_students")

P, Y = members(3, 300, noise=[0.8, 1.0, 3.0])
VALUES = Y + np.random.default_rng(1).normal(size=(3, 300)) * [[1], [1.5], [3]]
GRID = np.array([(a, b, 50 - a - b) for a, b in product(range(51), repeat=2) if a + b <= 50]) / 50
X, CODES = make_classification(300, 5, flip_y=0.1, random_state=0)
NAMES = np.array(["no", "yes"])[CODES]
METHODS = ("uniform", "vote", "greedy", "stacking", "bma", "tandem")
LOSSES = {
    "probabilities": (P, lambda w: -np.log(w @ P[:, np.arange(300), Y]).mean()),
    "values": (VALUES, lambda w: np.square(w @ VALUES - Y).mean()),
    "labels": (
        P.argmax(2),
        lambda w: (
            np.square(np.tensordot(w, np.eye(3)[P.argmax(2)], 1) - np.eye(3)[Y]).sum(1).mean()
        ),
    ),
}


@pytest.fixture(scope="module")
def trained():
    model = MLPClassifier((8,), max_iter=15, learning_rate_init=0.02)
    return sw.train(model, X[:150], NAMES[:150], (X[150:], NAMES[150:]), n=5)


@pytest.mark.parametrize("kind", LOSSES)
def test_stacking_finds_the_least_loss_and_greedy_comes_near(kind):
    predictions, loss = LOSSES[kind]
    least = min(map(loss, GRID))
    stacked, chosen = (
        sw.combine(sw.Pool(predictions, Y, kind), m).weights for m in ("stacking", "greedy")
    )
    assert loss(stacked) <= least + 1e-9
    assert loss(stacked) - 1e-9 <= loss(chosen) <= 1.001 * least
    assert (stacked.sum(), stacked.min() >= 0) == (pytest.approx(1), True)


def test_bma_is_the_posterior_and_says_when_it_collapses():
    few = sw.combine(sw.Pool(P[:2, :6], Y[:6], classes=range(3)), "bma")
    likelihood = P[:2, np.arange(6), Y[:6]].prod(axis=1)
    np.testing.assert_allclose(few.weights, likelihood / likelihood.sum())
    many = sw.combine(sw.Pool(VALUES, Y, "values"), "bma")
    assert many.effective_members == pytest.approx(1)
    assert "collapsed onto member_0" in many.findings[0].message


def test_tandem_weights_minimise_the_bound(rng):
    pool = sw.Pool(P, Y)

    def bound(weights):
        return sw.ensemble_gain(pool, weights).bounds["value"][-1]

    weights = sw.combine(pool, "tandem").weights
    nearby = [weights * np.exp(0.05 * rng.normal(size=3)) for _ in range(8)]
    assert bound(weights) < min(map(bound, [*nearby, np.ones(3)]))


def test_fitted_weights_are_scored_on_other_rows(rng):
    """Members that know nothing can be stacked to fit the rows, but not to predict them."""
    y, noise = rng.normal(size=40), rng.normal(size=(150, 40))
    stacked = sw.combine(sw.Pool(noise, y), "stacking")
    assert stacked.unseen_score > 2 * np.square(stacked.predictions - y).mean()
    assert stacked.findings[-1].code == "no_better_than_equal"
    assert not sw.combine(sw.Pool(VALUES * [[1], [1], [2]], Y, "values"), "stacking").findings


def test_copies_of_a_row_stay_in_one_fold(rng):
    y, noise = np.repeat(rng.normal(size=30), 5), np.repeat(rng.normal(size=(100, 30)), 5, axis=1)
    leaky, honest = (
        sw.combine(sw.Pool(noise, y, groups=g), "stacking") for g in (None, np.arange(150) // 5)
    )
    assert honest.unseen_score > 1.3 * leaky.unseen_score


def test_the_mean_and_the_vote():
    pool = sw.Pool(P, Y)
    mean, vote = sw.combine(pool), sw.combine(pool, "vote")
    assert mean.unseen_score == pytest.approx(log_loss(Y, P.mean(axis=0)))
    winners = [min(oracle.winners(row)) for row in P.argmax(2).T.tolist()]
    assert (vote.metric, vote.unseen_score) == ("accuracy", np.mean(winners == Y))
    named = sw.combine(pool, {"member_2": 1, "member_0": 3})
    assert [bar.get_width() for bar in named.plot().patches] == [0.75, 0, 0.25]
    assert "not checked" in sw.combine(sw.Pool(P)).verdict[1]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("threshold", [None, 0.2])
def test_it_predicts_what_it_was_scored_on(trained, method, threshold):
    combined = sw.combine(trained, method, threshold=threshold, positive="no")
    proba, cut = trained.predictions[..., 0], threshold or 0.5
    share = combined.weights @ (proba >= cut)
    expected = share >= 0.5 if method in ("vote", "tandem") else combined.weights @ proba >= cut
    assert ((combined.predict(X[150:]) == "no") == expected).all()
    np.testing.assert_allclose(combined.predict_proba(X[150:]), combined.predictions)
    np.testing.assert_allclose(combined.predictions.sum(axis=1), 1)
    if method not in ("vote", "tandem"):
        assert (combined.model.predict(X) == combined.predict(X)).all()
        assert b"seedwise" not in pickle.dumps(combined.model)


def test_scikit_learn_takes_it_for_a_fitted_model(trained):
    combined = sw.combine(trained, "stacking")
    assert is_classifier(combined)
    assert get_scorer("neg_log_loss")(clone(combined), X, NAMES) == -log_loss(
        NAMES, combined.predict_proba(X)
    )
    assert make_pipeline(FunctionTransformer(), combined).fit(X, NAMES).score(X, NAMES) > 0.6
    backwards = sw.Pool(
        trained.predictions[..., ::-1], trained.y, classes=["yes", "no"], models=trained.models
    )
    proba = sw.combine(backwards, combined.weights).predict_proba(X)
    np.testing.assert_allclose(proba, combined.predict_proba(X))
    calibrated = CalibratedClassifierCV(FrozenEstimator(combined)).fit(X, NAMES)
    assert calibrated.score(X, NAMES) == pytest.approx(combined.score(X, NAMES), abs=0.05)
    assert (pickle.loads(pickle.dumps(combined)).predict(X) == combined.predict(X)).all()


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (DecisionTreeRegressor(max_features=2), X[:, 0]),
        (Perceptron(), NAMES),
        (RandomForestClassifier(3), (X[:, :3] > 0).astype(int)),
    ],
    ids=["values", "labels", "multilabel"],
)
def test_every_kind_of_model(model, y):
    pool = sw.train(model, X[:150], y[:150], (X[150:], y[150:]), n=3)
    for method in ("greedy", "stacking", "bma"):
        combined = sw.combine(pool, method)
        predict = combined.predict if is_regressor(combined) else combined.predict_proba
        np.testing.assert_allclose(predict(X[150:]), combined.predictions)
        assert combined.score(X, y) > 0.6
    assert hasattr(combined, "predict_proba") != (pool.kind == "values")


@pytest.mark.parametrize("method", [[0, 9, 0, 1, 0], "vote"], ids=["weights", "vote"])
def test_it_can_be_the_teacher(trained, method):
    combined = sw.combine(trained, method)
    own, plain = (
        sw.distill(teacher, X[:150]).model.predict_proba(X) for teacher in (combined, trained)
    )
    wanted = combined.predict_proba(X)
    assert np.square(own - wanted).mean() < np.square(plain - wanted).mean() / 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.combine(sw.Pool(P), "stacking"), "fitted to the truth"),
        (lambda: sw.combine(sw.Pool(P, Y), "stack"), "Did you mean 'stacking'"),
        (lambda: sw.combine(sw.Pool(VALUES, Y, "values"), "tandem"), "cannot vote"),
        (lambda: sw.combine(sw.Pool(P, Y)).predict(X), "no models"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(sw.InputError, match=message):
        call()


def test_one_class_cannot_be_scored():
    with pytest.raises(sw.InputError, match="Every label is 'a'"):
        sw.combine(sw.Pool([["a"] * 5] * 3, ["a"] * 5))


def test_the_plain_model_equals_a_vote_that_scikit_learn_fitted_and_can_be_retrained(trained):
    model = sw.combine(trained).model
    frozen = [(n, FrozenEstimator(m)) for n, m in zip(trained.members, trained.models, strict=True)]
    public = VotingClassifier(frozen, voting="soft").fit(X, NAMES)
    np.testing.assert_allclose(model.predict_proba(X), public.predict_proba(X))
    assert (model.predict(X) == public.predict(X)).all()
    assert clone(model).fit(X[:, :2], NAMES).predict(X[:, :2]).shape == NAMES.shape
