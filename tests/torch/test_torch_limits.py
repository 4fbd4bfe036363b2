"""What is too large is refused before it is allocated, and odd input is named."""

import math
from itertools import repeat
from types import SimpleNamespace

import psutil
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import seedwise as sw
from seedwise.nets.reading import in_memory

from tests.modules import halves, mlp

pytestmark = pytest.mark.usefixtures("small_students")

(X, Y), HOLDOUT = halves()
ENDLESS = TensorDataset(X[:1].expand(10**6, -1), Y[:1].expand(10**6))


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=10**7))


def wide():
    return nn.Sequential(nn.Linear(64, 500), nn.ReLU(), nn.Linear(500, 10))


def pair():
    return [mlp(), mlp()]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.torch.soup([wide(), wide()], (X, Y)), "500 units needs.*align=False"),
        (lambda: sw.torch.pool(pair(), ENDLESS), "Reading the rows"),
        (lambda: sw.torch.pool(pair(), repeat((X, Y), 100)), "Reading the rows"),
        (lambda: sw.landscape.sharpness(mlp(), ENDLESS), "Reading the rows"),
        (lambda: sw.torch.train(mlp, DataLoader(ENDLESS, 8), HOLDOUT), "Reading the rows"),
        (
            lambda: sw.torch.distill(sw.torch.pool(pair(), HOLDOUT), X, rows=10**5),
            "100,600 rows needs",
        ),
    ],
)
def test_a_step_too_large_for_the_machine_is_refused(small_machine, call, message):
    with pytest.raises(sw.InputError, match=message):
        call()


def test_a_loader_is_judged_by_its_first_batch_and_by_what_will_be_kept(small_machine):
    read = []

    def collate(rows):
        read.append(len(rows))
        return torch.utils.data.default_collate(rows)

    loader = DataLoader(ENDLESS, 8, collate_fn=collate)
    with pytest.raises(sw.InputError, match="Reading the rows"):
        in_memory(loader, mlp())
    assert read == [8]
    assert in_memory(loader, mlp(), max_cells=1000).size == 16
    assert sw.landscape.similarity(pair(), ENDLESS, rows=300).rows == 300


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.torch.distill(pair(), X), "seedwise.torch.pool"),
        (lambda: sw.torch.ensemble([mlp(3), mlp(10)], X), "3 and 10 classes"),
        (lambda: sw.torch.ensemble(pair(), X[:0]), "no rows"),
        (lambda: sw.torch.soup(pair(), [], HOLDOUT), "no rows"),
        (lambda: sw.torch.Regressor(lambda: mlp(1)).fit(X, Y / Y), "targets are missing"),
        (lambda: sw.torch.Classifier(mlp).fit(X, X[:, :3] > 0), "10 labels, but there are 3"),
    ],
)
def test_slips_are_named(call, message):
    with pytest.raises(sw.InputError, match=message):
        call()


def test_one_hot_classes_train_as_their_numbers_do():
    def trained(code):
        return sw.torch.train(mlp, (X, code(Y)), (HOLDOUT[0], code(HOLDOUT[1])), 2, epochs=1)

    hot, plain = trained(nn.functional.one_hot), trained(lambda y: y)
    assert hot.kind == "probabilities"
    assert (hot.predictions == plain.predictions).all()


@pytest.mark.parametrize(
    ("losses", "averaged"),
    [
        ([-1, -2, -1.9, -1.9, -1.8, 5, 5], 4),
        ([2, 1, math.nan, math.nan], 1),
        ([math.inf, math.inf, math.inf, 1, 1, 1, 9, 9], 3),
    ],
)
def test_the_valley_is_found_among_losses_that_are_negative_or_not_finite(losses, averaged):
    swad = sw.torch.SWAD(mlp(), overfit_patience=2)
    for loss in losses:
        assert not swad.finished
        swad.update()
        swad.validated(loss)
    assert swad.finished
    assert int(swad._final_mean().n_averaged) == averaged
