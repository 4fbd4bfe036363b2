import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline

import seedwise as sw

from tests.samples import members

P, Y = members()
BINARY, TWO = members(classes=2)
VALUES = np.random.default_rng(0).normal(50, 10, (4, 80))


@pytest.mark.parametrize(
    ("predictions", "y", "kind"),
    [
        (P, None, "probabilities"),
        (P.round(2), Y, "probabilities"),
        (P, np.eye(3)[Y], "probabilities"),
        (np.log(P), None, "logits"),
        (P / 2, None, "multilabel"),
        (P.argmax(2), None, "labels"),
        (P.argmax(2).astype(float), Y, "labels"),
        (np.array(["a", "b", "c"])[P.argmax(2)], None, "labels"),
        (BINARY[..., 1] > 0.5, TWO, "labels"),
        (BINARY[..., 1], TWO, "probabilities"),
        (BINARY[..., 1:], TWO, "probabilities"),
        (np.log(BINARY[..., 1]), TWO, "logits"),
        (VALUES, None, "values"),
        (VALUES / 100, VALUES[0] / 100, "values"),
        (VALUES, VALUES[0].round(), "values"),
    ],
)
def test_an_unambiguous_kind_is_inferred(predictions, y, kind):
    assert sw.Pool(predictions, y).kind == kind


@pytest.mark.parametrize("predictions", [BINARY[..., 1], 100 * P, (100 * VALUES).round()])
def test_an_ambiguous_kind_is_never_guessed(predictions):
    with pytest.raises(sw.InputError, match="kind is ambiguous"):
        sw.Pool(predictions)


def with_nan():
    broken = P.copy()
    broken[2, 7, 1] = np.nan
    return broken


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"predictions": P[:1]}, "only one member"),
        ({"predictions": [P[0], P[1][:70], P[2]]}, r"'member_1' has shape \(70, 3\)"),
        ({"predictions": with_nan()}, "'member_2', row 7, has a missing"),
        ({"predictions": [["a", None], ["a", "b"]]}, "'member_0', row 1, has a missing"),
        ({"predictions": P, "y": Y[:5]}, "predict 80 rows"),
        ({"predictions": P, "y": np.where(Y == 0, np.nan, Y)}, "truth is missing"),
        ({"predictions": P / 2, "y": Y}, "do not sum to 1"),
        ({"predictions": P, "y": Y, "classes": "abc"}, "truth holds 0, 1 and 2"),
        ({"predictions": P, "y": np.maximum(Y, 1)}, "Name the class of each column"),
        ({"predictions": P, "kind": "probs"}, "Choose from 'probabilities'"),
        ({"predictions": np.log(P), "kind": "probabilities"}, "outside 0 to 1"),
        ({"predictions": P, "members": "aabcde"}, "Two members are named 'a'"),
        ({"predictions": P, "threshold": 0.3}, "between two classes"),
        ({"predictions": BINARY, "threshold": 30}, "out of range"),
        ({"predictions": BINARY, "positive": "yes"}, "not one of the classes"),
        ({"predictions": P.argmax(2), "y": np.array(["a", "b", "c"])[Y]}, "same labels"),
        ({"predictions": np.zeros((5000, 3))}, "order of the axes"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(sw.InputError, match=message):
        sw.Pool(**arguments)


def test_every_form_of_binary_scores_gives_the_same_outputs():
    margin = np.log(BINARY[..., 1] / BINARY[..., 0])
    for form in (expit(margin), margin, np.log(BINARY) + 3):
        np.testing.assert_allclose(sw.Pool(form, TWO).outputs(), BINARY)


def test_a_numeric_label_is_not_a_column_number():
    assert sw.Pool(P, Y + 1).target.tolist() == Y.tolist()


def test_labels_match_by_value():
    pool = sw.Pool([["1", "0", "007"], ["1.0", "0", "7"]], y=[1, 0, 7])
    assert pool.classes == (0, 1, 7, "007")
    assert sw.compare(pool).score == 1


def test_a_single_score_belongs_to_the_named_positive_class():
    y = np.where(TWO == 1, "bad", "good")
    named, unnamed = sw.Pool(BINARY[..., 1], y, positive="bad"), sw.Pool(BINARY[..., 1], y)
    assert named.target.tolist() == TWO.tolist()
    assert "that of 'good'" in unnamed.findings[0].message


def test_a_memory_mapped_input_is_not_copied(tmp_path):
    np.save(tmp_path / "p.npy", P)
    mapped = np.load(tmp_path / "p.npy", mmap_mode="r")
    assert np.shares_memory(sw.Pool(mapped).predictions, mapped)


@pytest.mark.parametrize("member", [Pipeline([("a", Ridge()), ("b", Ridge())]), {0: 1, 1: 0}, "ab"])
def test_members_that_are_not_predictions_are_refused(member):
    for predictions in (member, [member, member], [[0, 1], member]):
        with pytest.raises(sw.InputError, match="not of type"):
            sw.Pool(predictions)
