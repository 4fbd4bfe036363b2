import inspect

import numpy as np
import pytest
import torch
from torch import nn

import seedwise as sw
from seedwise.core.seeds import derive_seed
from seedwise.learners.base.family import FitJob
from seedwise.learners.network.stacking import stack_size
from seedwise.torch.training import TrainingOptions

from tests.modules import (
    IMAGES,
    LABELS,
    TABLE,
    bert,
    by_hand,
    cnn,
    halves,
    mlp,
    momentum,
    quick,
    sentences,
)

pytestmark = pytest.mark.usefixtures("small_students")

TRAINING, HOLDOUT = halves()


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.out = nn.Embedding(17, 4), nn.Linear(68, 10)
        self.words.weight.requires_grad = False

    def forward(self, numbers, word):
        return {"logits": self.out(torch.cat([numbers, self.words(word)], dim=1))}


class Branching(nn.Linear):
    def forward(self, x):
        return super().forward(x) if x.sum() > 0 else super().forward(-x)


class Noisy(nn.Linear):
    def forward(self, x):
        return super().forward(x + 0.1 * torch.randn_like(x))


class RandomFeatures(nn.Linear):
    def __init__(self):
        super().__init__(32, 10)
        self.directions = torch.randn(64, 32)

    def forward(self, x):
        return super().forward((x @ self.directions).relu())


def decaying_matrices(parameters):
    groups = [[p for p in parameters if (p.ndim > 1) == side] for side in (True, False)]
    return torch.optim.AdamW([{"params": groups[0]}, {"params": groups[1], "weight_decay": 0}])


@pytest.mark.parametrize(
    ("build", "X"), [(mlp, TABLE), (cnn, IMAGES)], ids=["dropout", "BatchNorm"]
)
def test_vectorised_members_match_a_plain_loop(build, X):
    def double():
        return build().double()

    training, holdout = halves(X.double())
    recipe = {"epochs": 2, "batch_size": 64, "vectorise": True}
    recipe["optimizer"] = momentum
    assert stack_size(FitJob(sw.torch.Classifier(double, **recipe), *training)) > 3
    pool = sw.torch.train(double, training, holdout, 3, **recipe)
    for place, module in enumerate(pool.models):
        expected = by_hand(double, *training, derive_seed(0, place), 2, 64)
        torch.testing.assert_close(module.state_dict(), expected.state_dict(), rtol=0, atol=1e-10)


@pytest.mark.parametrize("vary", ["seed", "bootstrap", "init", "batches", "dropout"])
def test_together_or_alone_gives_the_same_pool(vary):
    recipe = {
        "epochs": 2,
        "optimizer": quick,
        "scheduler": torch.optim.lr_scheduler.CosineAnnealingLR,
    }
    together, alone = (
        sw.torch.train(
            lambda: mlp().double(), TRAINING, HOLDOUT, 3, vary=vary, vectorise=how, **recipe
        )
        for how in ("auto", False)
    )
    np.testing.assert_allclose(together.predictions, alone.predictions, atol=1e-9)
    assert sw.stability(together).variance > 1e-6


def test_several_inputs_and_frozen_weights():
    inputs = {"numbers": TABLE, "word": (16 * TABLE[:, 20]).long()}
    together, alone = (
        sw.torch.train(Pair, (inputs, LABELS), (inputs, LABELS), 2, epochs=1, vectorise=how)
        for how in (True, False)
    )
    np.testing.assert_allclose(together.predictions, alone.predictions, atol=1e-5)
    student = sw.torch.distill(together, (*inputs.values(), LABELS), passes=3)
    assert not student.faults
    assert any(torch.equal(student.model.words.weight, m.words.weight) for m in together.models)


@pytest.mark.parametrize(
    "options",
    [
        {"build": lambda: Branching(64, 10)},
        {"build": lambda: Noisy(64, 10)},
        {"build": RandomFeatures},
        {"build": mlp, "optimizer": torch.optim.Adafactor},
        {"build": mlp, "optimizer": decaying_matrices},
        {"build": lambda: nn.Sequential(nn.Linear(64, 2000), nn.Linear(2000, 10))},
    ],
    ids=[
        "branch",
        "own randomness",
        "tensor attribute",
        "optimiser mixes weights",
        "groups by shape",
        "large",
    ],
)
def test_what_cannot_or_should_not_be_vectorised_takes_the_loop(options):
    assert stack_size(FitJob(sw.torch.Classifier(**options), *TRAINING)) == 0
    assert len(sw.torch.train(data=TRAINING, holdout=HOLDOUT, n=2, epochs=1, **options)) == 2


def test_train_the_estimators_and_the_sweep_agree_on_their_options():
    own = inspect.signature(sw.torch.train).parameters
    for name, parameter in inspect.signature(sw.torch.Classifier).parameters.items():
        assert name == "random_state" or own[name].default == parameter.default
    swept = inspect.signature(sw.landscape.phase_diagram).parameters
    passed_on = {name: p.annotation for name, p in own.items() if name not in swept}
    assert TrainingOptions.__annotations__ == passed_on


def test_a_stock_loss_fits_one_score_a_row():
    def error(loss):
        model = sw.torch.Regressor(lambda: mlp(1), epochs=3, loss=loss, random_state=0)
        return model.fit(TABLE, TABLE[:, 20]).score(TABLE, TABLE[:, 20])

    assert error(nn.MSELoss()) == pytest.approx(error(None))
    with pytest.raises(sw.InputError, match="loss cannot be used"):
        error(lambda scores, y: nn.functional.mse_loss(scores, y[:, None]))


def test_a_shared_backbone_and_a_lazy_layer_are_each_members_own():
    backbone = nn.Linear(64, 8)
    before, generator = backbone.weight.clone(), torch.get_rng_state()
    pool, again = (
        sw.torch.train(
            lambda: nn.Sequential(backbone, nn.LazyLinear(10)), TRAINING, HOLDOUT, 2, epochs=1
        )
        for _ in "ab"
    )
    assert torch.equal(backbone.weight, before)
    assert torch.equal(torch.get_rng_state(), generator)
    np.testing.assert_array_equal(pool.predictions, again.predictions)


def test_a_transformer_on_ragged_batches():
    pool = sw.torch.train(
        bert, sentences(), sentences(), 2, epochs=8, batch_size=16, optimizer=quick
    )
    assert sw.stability(pool, metric="accuracy").score > 0.7


def test_a_checkpoint_of_the_first_release_is_resumed(here, monkeypatch):
    def trained():
        return sw.torch.train(mlp, TRAINING, HOLDOUT, 2, epochs=1, checkpoint="kept")

    with monkeypatch.context() as patch:
        patch.setattr("seedwise.training.checkpoint.libraries", lambda _: {"seedwise": "0.1.0"})
        patch.setattr(
            "seedwise.training.checkpoint.CheckpointStore._run_of", lambda store, _: store.run
        )
        first = trained()
    monkeypatch.setattr("seedwise.training.workers.perform", None)  # Nothing may be trained.
    again = trained()
    np.testing.assert_array_equal(again.predictions, first.predictions)
    assert len(again.models[0].state_dict()) == len(mlp().state_dict())


def test_a_checkpoint_keeps_the_weights(here):
    built = []
    small = sw.torch.train(lambda: mlp(), TRAINING, HOLDOUT, 2, epochs=1, checkpoint="kept")
    grown = sw.torch.train(
        lambda: mlp(), TRAINING, HOLDOUT, 3, epochs=1, checkpoint="kept", progress=built.append
    )
    assert (built, grown.findings) == ([2, 3], ())
    np.testing.assert_array_equal(grown.predictions[:2], small.predictions)
    np.testing.assert_allclose(
        sw.torch.pool(grown, HOLDOUT).predictions, grown.predictions, atol=1e-6
    )


def test_sources_tells_the_three_streams_apart():
    def plain():
        return nn.Linear(64, 10)

    found, without = (
        sw.sources(
            sw.torch.Classifier(build, epochs=2, batch_size=size),
            *TRAINING,
            HOLDOUT,
            n=3,
            remedies=False,
            n_jobs=1,
        )
        for build, size in ((mlp, 64), (plain, 600))
    )
    assert min(found.variance[s] for s in ("init", "batches", "dropout")) > 1e-9
    assert found.variance["rerun"] == without.variance["dropout"] == 0
    assert without.variance["batches"] < 1e-12 < 1e-5 < without.variance["init"]


def test_an_audit_and_the_stable_estimators():
    model = sw.torch.Classifier(mlp, epochs=4, optimizer=quick)
    X, y, names = TABLE.numpy(), LABELS.numpy(), np.array([*"abcdefghij"])
    table = sw.audit(
        model,
        X[:500],
        names[y[:500]],
        (X[500:900], names[y[500:900]]),
        n=6,
        repeats=3,
        strategies=["student"],
        n_jobs=1,
    ).table
    plain, student = table["variance"][table["varied"] == "seed"]
    assert student < plain / 2
    regressor = sw.torch.Regressor(lambda: mlp(1), epochs=10, optimizer=quick)
    stable = sw.StableRegressor(regressor, 3).fit(TABLE[:500], TABLE[:500, 20])
    assert (stable.strategy_, stable.score(TABLE, TABLE[:, 20]) > 0.8) == ("distill", True)
