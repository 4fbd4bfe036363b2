from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import seedwise as sw
from seedwise.nets.batches import as_batch, concat_batches
from seedwise.torch.transfer import BatchSynthesiser

from tests.modules import IMAGES, LABELS, TABLE, cnn, fitted, halves, mlp, quick, sentences

pytestmark = pytest.mark.usefixtures("small_students")

TRAINING, HOLDOUT = halves()


@pytest.fixture(scope="module")
def pool():
    return sw.torch.train(mlp, TRAINING, HOLDOUT, 6, epochs=8, optimizer=quick)


def predict(*modules, data=HOLDOUT):
    return sw.torch.pool([*modules, modules[0]], data).predictions[:-1]


@pytest.mark.parametrize(("build", "X"), [(mlp, TABLE), (cnn, IMAGES)], ids=["table", "images"])
def test_the_student_is_far_nearer_the_mean_than_any_member(build, X):
    training, holdout = halves(X)
    pool = sw.torch.train(build, training, holdout, 5, epochs=5, optimizer=quick)
    student = sw.torch.distill(pool, training, holdout=holdout, rows=6000)
    mean = pool.predictions.mean(axis=0)
    distance = np.square(predict(student.model, data=holdout)[0] - mean).sum(axis=1).mean()
    assert student.distance == pytest.approx(distance, rel=1e-3)
    assert distance < np.square(pool.predictions - mean).sum(axis=2).mean(axis=1).min() / 2
    assert (student.faults, student.model.training) == ((), False)


@pytest.mark.parametrize(
    ("old", "start"),
    [(mlp, "anchor"), (lambda: nn.Sequential(mlp()), "member")],
    ids=["same", "other"],
)
def test_an_anchor_keeps_decisions(pool, old, start):
    anchor = fitted(old, 9, (TABLE[:540], LABELS[:540]), 80)
    anchored, free = (
        sw.torch.distill(pool, TRAINING, a, holdout=HOLDOUT, rows=20_000) for a in (anchor, None)
    )
    before, near, far = predict(anchor, anchored.model, free.model).argmax(axis=2)
    assert anchored.start.startswith(start)
    assert np.mean(before != near) < 0.6 * np.mean(before != far)


def test_a_member_can_be_the_anchor(pool, monkeypatch):
    """Its distance from itself must not become the learning rate."""
    monkeypatch.setattr("seedwise.ship.distillation.base_rate._ERRORS_BY_CHANCE", np.inf)
    monkeypatch.setattr("seedwise.ship.distillation.anchor._MAX_WEIGHT", 0.85)
    for anchor in pool.models[:2]:
        student = sw.torch.distill(pool, TRAINING, anchor)
        old, new = predict(anchor, student.model)
        mean, weight = pool.predictions.mean(axis=0), student.anchor_weight
        target = weight * old + (1 - weight) * mean
        assert student.start == "anchor"
        assert np.square(new - target).mean() < np.square(old - target).mean() / 2


def test_the_teacher_predicts_the_same_in_small_blocks(pool, monkeypatch):
    anchor = fitted(mlp, 9, TRAINING)
    whole = sw.torch.distill(pool, TRAINING, anchor, holdout=HOLDOUT, passes=1)
    monkeypatch.setattr("seedwise.torch.distilling._MAX_OUTPUT_CELLS", 1)
    blocks = sw.torch.distill(pool, TRAINING, anchor, holdout=HOLDOUT, passes=1)
    assert blocks.distance == pytest.approx(whole.distance)
    assert blocks.anchor_weight == pytest.approx(whole.anchor_weight)


def test_a_changed_segment_is_followed_and_named(pool):
    X, y = TRAINING
    anchor = fitted(mlp, 9, (X, torch.where(X[:, 43] > 0.9, (y + 1) % 10, y)), 200)
    student = sw.torch.distill(pool, TRAINING, anchor)
    inside = np.asarray(HOLDOUT[0][:, 43] > 0.9)
    own, plain = (
        (p.argmax(axis=2) == np.asarray(HOLDOUT[1]))[:, inside].mean()
        for p in (predict(student.model), pool.predictions)
    )
    assert own > plain - 0.06
    assert "column 43 is over" in student.findings[0].message


def test_an_anchor_that_is_wrong_is_let_go(pool):
    anchor = fitted(mlp, 9, (TRAINING[0], (TRAINING[1] + 1) % 10))
    student = sw.torch.distill(pool, TRAINING, anchor, holdout=HOLDOUT)
    assert student.findings[0].code == "shift"
    assert student.fidelity > 0.9


def test_two_relabelled_classes_are_followed_and_named(pool):
    X, y = TRAINING
    anchor = fitted(mlp, 9, (X, torch.where(y == 3, 8, torch.where(y == 8, 3, y))), 30)
    student = sw.torch.distill(pool, TRAINING, anchor)
    moved = np.isin(HOLDOUT[1], (3, 8))
    own, plain = (
        (p.argmax(axis=2) == np.asarray(HOLDOUT[1]))[:, moved].mean()
        for p in (predict(student.model), pool.predictions)
    )
    assert own > plain - 0.03
    assert "it predicts 3 and the labels now say 8" in student.findings[0].message


def test_weights_choose_the_teacher(pool):
    combined = sw.combine(pool, [1, 5, 0, 0, 0, 0])
    np.testing.assert_allclose(
        predict(sw.torch.ensemble(combined, HOLDOUT))[0], combined.predictions, atol=1e-5
    )
    own, plain = predict(
        *(sw.torch.distill(teacher, TRAINING).model for teacher in (combined, pool))
    )
    assert (
        np.square(own - combined.predictions).mean()
        < np.square(plain - combined.predictions).mean() / 2
    )


def test_a_users_augmentation_and_unlabelled_rows_are_learnt_on(pool):
    far = (-TABLE[:400], LABELS[:400])
    plain, *others = (
        sw.torch.distill(pool, TRAINING, holdout=far[0], **options).distance
        for options in (
            {},
            {"unlabelled": -TABLE[400:]},
            {"augment": lambda x: x * torch.randn(len(x), 1)},
        )
    )
    assert max(others) < plain / 2


@pytest.mark.parametrize("mask_token", [None, 1])
def test_transfer_batches_can_be_made_again_and_keep_their_ends(mask_token):
    real = concat_batches(map(as_batch, sentences()))
    batches = BatchSynthesiser(real, 300, None, mask_token, 0).transfer
    forwards = [load().inputs for load in batches]
    torch.testing.assert_close([load().inputs for load in reversed(batches)], forwards[::-1])
    ids, mask = (
        torch.cat([batch[name] for batch in forwards]) for name in ("input_ids", "attention_mask")
    )
    assert {*map(tuple, real.inputs["input_ids"].tolist())} <= {*map(tuple, ids.tolist())}
    hidden, masked = (ids != 0) & (mask == 0), ids == 1
    assert (bool(hidden.any()), bool(masked.any())) == (mask_token is None, mask_token == 1)
    assert not (hidden | masked)[:, 0].any()


def test_a_module_with_sparse_gradients_can_be_distilled():
    X = torch.arange(400).reshape(80, 5) % 19
    data = X, (X[:, 0] > 9).long()
    pool = sw.torch.pool(
        lambda seed: nn.Sequential(nn.EmbeddingBag(20, 4, sparse=True), nn.Linear(4, 2)), data, n=3
    )
    student = sw.torch.distill(pool, data, rows=200, passes=1)
    assert student.distance < student.member_distance
    assert student.model[0].sparse


class ReturnsNothingFromTrain(nn.Linear):
    """Backbones that keep their BatchNorm frozen often override ``train`` like this."""

    def train(self, mode=True):
        super().train(mode)


@pytest.mark.parametrize("vectorise", [True, False])
def test_a_module_need_not_return_itself_from_train(vectorise):
    build = partial(ReturnsNothingFromTrain, 64, 10)
    pool = sw.torch.train(build, TRAINING, HOLDOUT, 2, epochs=1, vectorise=vectorise, n_jobs=1)
    results = sw.torch.distill(pool, TRAINING, passes=1), sw.torch.soup(pool, TRAINING, greedy=True)
    assert not any(result.model.training for result in results)


def test_nor_for_its_landscape_or_its_tangent_kernel():
    module, rows = ReturnsNothingFromTrain(64, 10), (TRAINING[0][:20], TRAINING[1][:20])
    assert sw.landscape.similarity([module, module], rows).cka == pytest.approx(1)
    plain = nn.Linear(64, 10)
    np.testing.assert_allclose(*(sw.criteria.tangent_kernel(m, rows[0]) for m in (module, plain)))


def test_a_negative_seed_is_refused():
    with pytest.raises(sw.InputError, match="The seed is -1"):
        sw.torch.pool([nn.Linear(64, 10), nn.Linear(64, 10)], HOLDOUT, seed=-1)
