"""A fault in seedwise is never blamed on the user, and no error makes a pool train twice."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

import seedwise as sw

pytestmark = pytest.mark.usefixtures("small_students")

X, Y = make_classification(200, 5, random_state=0)
MLP = MLPClassifier((8,), max_iter=30, learning_rate_init=0.05)
BOOSTER = LGBMClassifier(n_estimators=5)


@pytest.mark.parametrize("strategy", ["auto", "distill"])
@pytest.mark.parametrize(
    ("place", "model"),
    [
        ("learners.mlp.student._train", MLP),
        ("learners.mlp.trainer.summed_loss", MLP),
        ("learners.boosting.trees.student.refit", BOOSTER),
        ("learners.boosting.trees.evaluator.Evaluator.sums", BOOSTER),
        ("ship.distillation.synthetic.tables.recombine_cells", MLP),
        ("learners.common.outputs.align_classes", MLP),
        ("training.members.Member.training_rows", BOOSTER),
    ],
)
def test_a_fault_in_seedwise_is_raised_as_it_is(monkeypatch, place, model, strategy):
    monkeypatch.setattr(f"seedwise.{place}", lambda *arguments: [][0])
    for fit in (
        lambda: sw.StableClassifier(model, 2, strategy).fit(X, Y),
        lambda: sw.distill(sw.train(model, X, Y, X, 2), X),
    ):
        with pytest.raises(IndexError):
            fit()


def test_a_fault_while_an_anchor_predicts_does_not_drop_the_anchor(monkeypatch):
    monkeypatch.setattr(
        "seedwise.ship.distillation.estimator_anchor.EstimatorAnchor.rename_columns",
        lambda *arguments: [][0],
    )
    with pytest.raises(IndexError):
        sw.StableClassifier(MLP, 2, anchor=LogisticRegression().fit(X, Y)).fit(X, Y)


FITS = []


class Counted(ClassifierMixin, BaseEstimator):
    """Raises ``error`` in ``fit``. If its seed is odd, it predicts only rows that it knows."""

    def __init__(self, error=None, random_state=None):
        self.error = error
        self.random_state = random_state

    def fit(self, X, y):
        FITS.append(self.random_state)
        if self.error:
            raise self.error("No.")
        self.classes_, self.rows_ = np.unique(y), {*map(tuple, X)}
        return self

    def predict_proba(self, X):
        if self.random_state % 2 and not self.rows_.issuperset(map(tuple, X)):
            raise KeyError("An unknown row.")
        chance = 1 / (1 + np.exp(-X[:, 0] - self.random_state / 2**31))
        return np.column_stack([1 - chance, chance])


@pytest.fixture
def fits():
    FITS.clear()
    return FITS


@pytest.mark.parametrize(("error", "count"), [(ArithmeticError, 4), (MemoryError, 1)])
def test_a_model_that_fails_is_not_trained_again(fits, error, count):
    with pytest.raises(error):
        sw.StableClassifier(Counted(error), 4).fit(X, Y)
    assert len(fits) == 1
    fits.clear()
    with pytest.raises(error):
        sw.StableClassifier(Counted(error), 4, "central").fit(X, Y)
    assert len(fits) == count


@pytest.mark.parametrize("resumed", [False, True])
def test_members_that_refuse_synthetic_rows_are_compared_on_the_training_rows(
    fits, resumed, tmp_path
):
    options = {"keep_order": True, "checkpoint": tmp_path if resumed else None}
    for _ in range(1 + resumed):
        stable = sw.StableClassifier(Counted(), 6, "central", **options).fit(X, Y)
    assert (len(fits), {seed % 2 for seed in fits}) == (6, {0, 1})
    expected = [member.predict_proba(X) for member in stable.pool_.models]
    np.testing.assert_array_equal(stable.pool_.predictions, expected)


def test_rows_from_which_no_synthetic_ones_can_be_made_ship_no_student(monkeypatch):
    monkeypatch.setattr("seedwise.ship.choice.Choice._averaging_pays", lambda *_: True)
    records = [dict(zip("abcde", row, strict=True)) for row in X]
    stable = sw.StableClassifier(make_pipeline(DictVectorizer(), MLP), 2).fit(records, Y)
    assert stable.strategy_ in ("regularise", "plain")
    assert stable.result_.findings[0].code == "not_distilled"
