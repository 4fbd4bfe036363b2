import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.func import functional_call
from torch.nn import functional
from torch.nn.utils import prune
from torch.utils.data import DataLoader, Dataset, TensorDataset

import seedwise as sw
from seedwise.landscape.traces import hutchinson, xtrace

from tests import modules

X, Y = modules.TABLE[:300], modules.LABELS[:300]


def dense(module, X, y, loss=functional.cross_entropy):
    """The eigenvalues of the whole Hessian in double precision, largest first."""
    module = copy.deepcopy(module).double().eval()
    named = {name: p for name, p in module.named_parameters() if p.requires_grad}

    def of(flat):
        parts = flat.split([p.numel() for p in named.values()])
        weights = {n: part.view_as(p) for (n, p), part in zip(named.items(), parts, strict=True)}
        return loss(functional_call(module, weights, X.double()), y)

    flat = nn.utils.parameters_to_vector(named.values()).detach()
    return np.linalg.eigvalsh(torch.autograd.functional.hessian(of, flat).numpy())[::-1]


def small():
    middle = nn.BatchNorm1d(6), nn.Tanh(), nn.Dropout(0.3)
    return nn.Sequential(nn.Linear(64, 6), *middle, nn.Linear(6, 10))


@pytest.fixture(scope="module")
def trained():
    module = modules.fitted(small, 0, (X, Y))
    return module, dense(module, X, Y)


@pytest.mark.parametrize("reduction", [None, "mean", "sum", "none"])
def test_against_the_dense_hessian_of_the_mean_loss(trained, reduction):
    module, values = trained
    before, state = modules.state(module), torch.get_rng_state()
    gradients = [p.grad.clone() for p in module.parameters()]
    loader = DataLoader(TensorDataset(X, Y), 128, shuffle=True)
    with torch.no_grad():
        loss = reduction and nn.CrossEntropyLoss(reduction=reduction)
        found = sw.landscape.sharpness(module, loader, loss=loss)
    assert found.eigenvalues == pytest.approx(values[:3], rel=1e-4)
    assert (found.top, found.findings) == (found.eigenvalues[0], ())
    low, high = found.intervals["trace"]
    assert low < values.sum() < high < 1.1 * low
    assert modules.state(module) == before
    assert all(map(torch.equal, gradients, (p.grad for p in module.parameters())))
    assert torch.equal(torch.get_rng_state(), state)


def test_a_large_model_gets_hutchinsons_estimate(trained, monkeypatch):
    monkeypatch.setattr("seedwise.landscape.curvature._MEMORY", 20_000)
    found = sw.landscape.sharpness(trained[0], (X, Y), eigenvalues=0)
    assert (found.method, found.top) == ("hutchinson", None)
    assert found.trace == pytest.approx(trained[1].sum(), rel=0.1)


def test_the_top_eigenvalue_is_not_the_most_negative():
    def saddle(outputs, y):
        return 0.1 * outputs[:, 0].square().mean() - outputs[:, 1].square().mean()

    module = nn.Linear(64, 2)
    values = dense(module, X, Y, saddle)
    assert -values[-1] > values[0]
    assert sw.landscape.sharpness(module, (X, Y), saddle).top == pytest.approx(values[0], 1e-4)


def test_least_squares_is_exact_and_a_column_is_not_broadcast():
    module, y = nn.Linear(64, 1).bfloat16().requires_grad_(False), X.sum(dim=1)
    expected = 2 * (X.square().sum(dim=1).mean().item() + 1)
    for loss in (None, functional.mse_loss):
        found = sw.landscape.sharpness(module, (X, y), loss)
        assert (found.method, found.trace) == ("exact", pytest.approx(expected))


def test_frozen_weights_are_left_out(trained):
    module = copy.deepcopy(trained[0])
    module[0].requires_grad_(False)
    assert sw.landscape.sharpness(module, (X, Y)).trace == pytest.approx(
        dense(module, X, Y).sum(), 1e-4
    )


@pytest.mark.parametrize("spectrum", ["decaying", "flat", "indefinite", "low rank"])
def test_the_traces_are_unbiased_and_their_intervals_cover(spectrum):
    ranks = torch.arange(1.0, 301)
    values = {
        "decaying": ranks**-1.5,
        "flat": 1 + ranks / 300,
        "indefinite": (-1) ** ranks / ranks + 0.01,
        "low rank": 1.0 * (ranks < 6),
    }[spectrum]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        basis = torch.linalg.qr(torch.randn(300, 300)).Q
        matrix = basis * values @ basis.T
        runs = [
            (
                xtrace(lambda v: v @ matrix, torch.randn(20, 300)),
                hutchinson(lambda v: v @ matrix, matrix, 300, 40, 16),
            )
            for _ in range(150)
        ]
    for estimates, margins in np.transpose(runs, (1, 2, 0)):
        errors = estimates - values.sum().item()
        assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(150) + 1e-4
        assert np.mean(np.abs(errors) < margins + 1e-4) >= 0.9


class Noisy(Dataset):
    def __len__(self):
        return 100

    def __getitem__(self, i):
        return X[i] + torch.randn(64), Y[i]


def test_augmentation_is_frozen_and_stubborn_dropout_is_refused(trained):
    first, again = (sw.landscape.sharpness(trained[0], DataLoader(Noisy(), 50)) for _ in range(2))
    assert (first.trace, first.findings[0].code) == (again.trace, "augmented")

    class Stubborn(nn.Linear):
        def forward(self, x):
            return super().forward(functional.dropout(x))

    with pytest.raises(sw.InputError, match="random even in evaluation mode"):
        sw.landscape.sharpness(Stubborn(64, 10), (X, Y))


def test_attention_recurrence_and_a_language_models_own_loss():
    from transformers import GPT2Config, GPT2LMHeadModel

    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.cell, self.head = nn.LSTM(8, 3, batch_first=True), nn.Linear(3, 10)

        def forward(self, x):
            return self.head(self.cell(x.view(-1, 8, 8))[0][:, -1])

    module = modules.fitted(Recurrent, 0, (X, Y), 5)
    found = sw.landscape.sharpness(module, (X, Y), rows=300, eigenvalues=1, products=8)
    assert found.top == pytest.approx(dense(module, X, Y)[0], 1e-3)
    text = modules.sentences(2)
    writer = GPT2LMHeadModel(GPT2Config(vocab_size=30, n_embd=8, n_layer=1, n_head=2)).eval()
    assert sw.landscape.sharpness(modules.bert(), text, eigenvalues=1, products=8).top > 0
    ids = text[0]["input_ids"]
    found = sw.landscape.sharpness(writer, [{"input_ids": ids, "labels": ids}], eigenvalues=0)
    assert found.loss == pytest.approx(writer(ids, labels=ids).loss.item())


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (X, {}, "no targets"),
        ((X[:, :9], Y), {}, "cannot take"),
        ((X * torch.nan, Y), {}, "not finite"),
        ((X, Y + 10), {}, "targets from 0 to 9"),
        ((X, Y), {"products": 2}, "8 products"),
        ([], {}, "no rows"),
    ],
)
def test_bad_input(trained, data, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.landscape.sharpness(trained[0], data, **options)


def test_class_weights_and_ignored_targets_are_averaged_over_all_rows(trained):
    module, y = copy.deepcopy(trained[0]), Y.where(torch.arange(300) % 7 == 0, -100)
    module[0].requires_grad_(False)
    loss = nn.CrossEntropyLoss(torch.arange(1.0, 11).double())
    found = sw.landscape.sharpness(module, DataLoader(TensorDataset(X, y), 16), loss)
    assert found.trace == pytest.approx(dense(module, X, y, loss).sum(), 1e-4)


def test_a_pruned_module_that_holds_its_last_pass():
    module = prune.l1_unstructured(nn.Linear(64, 1), "weight", 0.5)
    expected = 2 * ((X * module.weight_mask).square().sum(dim=1).mean().item() + 1)
    assert sw.landscape.sharpness(module, (X, X.sum(dim=1))).trace == pytest.approx(expected)
