"""Targets and outputs are not taken for something else, nor seedwise's bugs for bad input."""

import numpy as np
import pytest
import torch
from torch import nn

import seedwise as sw
from seedwise.learners.base.family import FitJob
from seedwise.learners.network.stacking import stack_size

from tests.modules import LABELS, TABLE, bert, fitted, mlp, sentences

X, Y = TABLE[:60], LABELS[:60]
PADDED = (Y % 2).where(torch.arange(60) % 5 > 0, -100)


def pair(outputs=10, *last):
    def build():
        return mlp(outputs, *last)

    return [fitted(build, seed, (X, Y), steps=0).eval() for seed in range(2)]


@pytest.mark.parametrize(
    "call",
    [
        lambda: sw.torch.Classifier(lambda: mlp(3)).fit(X, PADDED),
        lambda: sw.torch.Classifier(lambda: mlp(2)).fit(X, PADDED.expand(2, -1).T),
        lambda: sw.torch.train(lambda: mlp(1), (X, PADDED), X),
        lambda: sw.torch.train(lambda: mlp(3), (X, Y % 3), (X, PADDED)),
        lambda: sw.torch.pool(pair(1), (X, PADDED.float())),
        lambda: sw.torch.pool(pair(3), (X, PADDED)),
        lambda: sw.torch.pool(pair(2), (X, PADDED.expand(2, -1).T.float())),
        lambda: sw.torch.soup(pair(1), (X, PADDED)),
        lambda: sw.landscape.sharpness(pair(1)[0], (X, PADDED)),
        lambda: sw.landscape.phase_diagram(
            mlp, (X, PADDED), (X, Y), {"label_noise": [1]}, {"lr": [0.1]}, n_jobs=1
        ),
    ],
)
def test_padding_is_refused_by_name(call):
    with pytest.raises(sw.InputError, match="-100, which marks padding"):
        call()


def test_another_ignore_index_is_not_a_class():
    model = sw.torch.Classifier(lambda: mlp(3), loss=nn.CrossEntropyLoss(ignore_index=-1))
    with pytest.raises(sw.InputError, match="-1, which is the loss's ignore_index"):
        model.fit(X, PADDED.clamp(min=-1))


def test_in_regression_it_is_a_value():
    y, (module, other) = Y.where(PADDED >= 0, -100), pair(1)
    assert sw.torch.pool([module, other], (X, y)).target.tolist() == y.tolist()
    data = [(X[:30][y[:30] >= 0], y[:30][y[:30] >= 0]), (X[:, None], y)]
    module = nn.Sequential(nn.Flatten(), module)
    errors = torch.cat([module(rows)[:, 0] - target for rows, target in data])
    found = sw.landscape.sharpness(module, data, eigenvalues=0, products=8)
    assert found.loss == pytest.approx(errors.square().mean().item())


@pytest.mark.parametrize("call", [sw.torch.pool, sw.torch.ensemble])
def test_three_raw_outputs_without_targets_are_not_put_through_a_softmax(call):
    with pytest.raises(sw.InputError, match="or regression values"):
        call(pair(3), X)


def test_a_classifier_that_shows_itself_needs_no_targets():
    raw = pair(3)
    expected = np.array([module(X).softmax(1).tolist() for module in raw])
    for pool in (
        sw.torch.pool(raw, X, kind="logits"),
        sw.torch.pool(pair(3, nn.Softmax(1)), X),
        sw.torch.pool(pair(3, nn.LogSoftmax(1)), X),
        sw.torch.pool(sw.torch.pool(raw, (X, Y % 3)), X),
    ):
        np.testing.assert_allclose(pool.predictions, expected, atol=1e-6)
    models = [sw.torch.Classifier(mlp, epochs=1, random_state=s).fit(X, Y) for s in range(2)]
    np.testing.assert_allclose(sw.torch.pool(models, X).predictions[0], models[0].predict_proba(X))
    text = {name: sentences()[0][name] for name in ("input_ids", "attention_mask")}
    assert sw.torch.pool([bert(), bert()], text).kind == "probabilities"


def test_similarity_says_when_it_assumes_logits():
    assumed, told = (sw.landscape.similarity(pair(3), X, kind=kind) for kind in (None, "values"))
    assert ([f.code for f in assumed.findings], told.findings) == (["kind_inferred"], ())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.landscape.sharpness(mlp(2), (X, X[:, 20] * 0.9)), "gives 2 values per row"),
        (lambda: sw.torch.Classifier(lambda: mlp(3)).fit(X, 5 * X[:, 20:23]), "between 0 and 1"),
        (lambda: sw.torch.Regressor(lambda: mlp(1)).fit(X, X[:, 20:23]), "has one target"),
    ],
)
def test_values_are_not_taken_for_classes(call, message):
    with pytest.raises(sw.InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("own_code", "call"),
    [
        ("nets.outputs.Head.outputs", lambda: sw.torch.pool(pair(), (X, Y))),
        ("nets.outputs.Head.loss", lambda: sw.landscape.sharpness(mlp(), (X, Y))),
        ("torch.aligning._permute", lambda: sw.torch.soup(pair(), (X, Y))),
        (
            "nets.weights._unwrap_state",
            lambda: sw.torch.pool([mlp().state_dict()] * 2, X, like=mlp()),
        ),
        (
            "learners.network.stacking._Stack._rows",
            lambda: stack_size(FitJob(sw.torch.Classifier(mlp), X, Y)),
        ),
        (
            "learners.network.loop.TrainingState.loss_on",
            lambda: sw.torch.Classifier(mlp, loss=nn.CrossEntropyLoss()).fit(X, Y),
        ),
    ],
)
def test_a_bug_in_seedwise_is_raised_as_it_is(own_code, call, monkeypatch):
    def broken(*args, **kwargs):
        raise IndexError("a bug")

    monkeypatch.setattr(f"seedwise.{own_code}", broken)
    with pytest.raises(IndexError, match="a bug"):
        call()


@pytest.mark.parametrize("option", ["build", "loss", "optimizer", "scheduler"])
def test_a_failure_in_the_users_code_is_named(option):
    def broken(*args):
        raise KeyError("theirs")

    with pytest.raises(sw.InputError, match="failed with KeyError: 'theirs'"):
        sw.torch.Classifier(**{"build": mlp, option: broken}).fit(X, Y)
