import copy
from functools import partial

import numpy as np
import pytest
import torch
from scipy.stats import ortho_group
from torch import nn

import seedwise as sw
from seedwise.landscape.cka import linear_cka
from seedwise.landscape.hyperparameters import CellConfig
from seedwise.nets.batches import as_batch

from tests import modules

TRAINING, HOLDOUT = modules.halves()
QUICK = {"steps": 20, "products": 8}


class Product(nn.Module):
    """Predicts (a . b) x. Its minima (a, b) and (-a, -b) have zero half way between them."""

    def __init__(self, a):
        super().__init__()
        self.a, self.b = nn.Parameter(torch.tensor(a)), nn.Parameter(torch.tensor(a))

    def forward(self, x):
        return (self.a @ self.b) * x


LINE = (x := torch.linspace(-1, 1, 32)[:, None]), x[:, 0]


def test_a_barrier_that_no_curve_can_avoid():
    found = sw.landscape.connectivity([Product([1.0]), Product([-1.0])], LINE, steps=200)
    t = found.profile["t"]
    assert found.profile["line_error"] == pytest.approx(100 * (1 - (1 - 2 * t) ** 2) ** 2, abs=1e-4)
    assert found.barrier == pytest.approx(100)
    assert found.mc < -80  # The curve can only move its crossing of zero away from t = 1/2.
    assert found.loss_barrier == pytest.approx(x.square().mean().item())


def test_a_barrier_that_a_curve_goes_round():
    found = sw.landscape.connectivity([Product([1.0, 0.0]), Product([0.0, 1.0])], LINE, steps=300)
    assert (found.barrier, found.mc) == (pytest.approx(25), pytest.approx(0, abs=0.5))
    assert found.plot().get_ylabel() == "Training error (%)"


def test_batch_norm_is_recomputed_on_a_copy():
    images = modules.halves(modules.IMAGES)[0]
    module = modules.fitted(modules.cnn, 0, images)
    stale = copy.deepcopy(module)
    stale[1].running_mean += 100
    before = [modules.state(m) for m in (module, stale)]
    found = sw.landscape.connectivity([module, stale], images, steps=5)
    assert (found.barrier, found.mc) == (pytest.approx(0, abs=1e-9), 0)
    assert found.error < 5
    assert [modules.state(m) for m in (module, stale)] == before
    with pytest.raises(sw.InputError, match="other layers"):
        sw.landscape.connectivity([modules.mlp(), modules.Residual()], TRAINING)


def test_cka_is_hsics_and_has_its_invariances(rng):
    for width in (5, 80):
        a, b = rng.normal(size=(2, 40, width))
        b += a
        centre = np.eye(40) - 1 / 40
        k, m = (centre @ z @ z.T @ centre for z in (a, b))
        expected = np.sum(k * m) / np.sqrt(np.sum(k * k) * np.sum(m * m))
        moved = 7 * b @ ortho_group.rvs(width, random_state=0) + 3
        found = [linear_cka(a, b), linear_cka(b, a), linear_cka(a, moved)]
        assert found == pytest.approx([expected] * 3)
        assert linear_cka(a, a * np.arange(width)) < 0.99
    assert linear_cka(a, 5 - 2 * a[:, ::-1]) == pytest.approx(1)
    assert linear_cka(a, np.full_like(a, 0.1)) == 0


def test_similarity_is_of_probabilities_between_the_rows():
    members = [modules.fitted(modules.mlp, seed, TRAINING).eval() for seed in range(2)]
    outputs = (member(TRAINING[0]).softmax(dim=1).detach().numpy() for member in members)
    plain = sw.landscape.similarity(members, TRAINING[0], mixup=False)
    assert plain.cka == pytest.approx(linear_cka(*outputs))
    assert sw.landscape.similarity(members, TRAINING).cka < plain.cka
    words = sw.landscape.similarity([modules.bert(), modules.bert()], modules.sentences())
    assert [f.code for f in words.findings] == ["not_mixed"]
    assert words.findings[0].advice == "Measure their similarity on held-out rows."


def test_every_phase_and_what_cannot_be_told():
    trace, mc, cka = [900, 900, 9, 9, 9], [-5, 0, -5, 5, 0], [0.9, 0.9, 0.9, 0.5, 0.7]
    assert sw.landscape.classify(trace, mc, cka).tolist() == ["I", "II", "III", "IV-A", "IV-B"]
    assert sw.landscape.classify([9, 10], [-5, 0], 0.9).tolist() == ["I or III", "II or IV-B"]


def test_one_setting_cannot_say_what_is_sharp():
    members = [modules.fitted(modules.mlp, seed, TRAINING, 200) for seed in range(2)]
    found = sw.landscape.phase(members, TRAINING, steps=300, products=20)
    assert (found.phase, found.candidates) == (None, ("II", "IV-B"))
    assert [f.code for f in found.findings] == ["sharpness_relative"]
    assert found.barrier > 5 > -found.mc
    assert found.to_dict()["thresholds"] == {"trace": None, "mc": -2, "cka": 0.6}
    thresholds = sw.landscape.Thresholds(trace=found.trace / 3, mc=-100)
    placed = sw.landscape.phase(members, TRAINING, thresholds=thresholds, **QUICK)
    assert placed.phase == "II"
    assert "Train longer" in placed.verdict[-1]


def build(width=8):
    return nn.Sequential(nn.Linear(64, width), nn.ReLU(), nn.Linear(width, 10))


def test_a_diagram_is_resumed_grown_and_the_same_in_parallel(tmp_path, monkeypatch):
    sweep = partial(sw.landscape.phase_diagram, build, TRAINING, HOLDOUT, n=2, epochs=5, **QUICK)
    rates = {"lr": [0.03, 1e30]}
    whole = sweep({"width": np.array([2, 32])}, rates, n_jobs=2)
    assert whole.table["test_error"][0] > whole.table["test_error"][2]
    assert whole.table["phase"][[1, 3]].tolist() == ["", ""]
    assert "width=2,lr=1e+30" in whole.findings[0].message
    pool = sw.torch.train(
        partial(build, 32),
        TRAINING,
        HOLDOUT,
        2,
        epochs=5,
        optimizer=partial(torch.optim.Adam, lr=0.03),
    )
    gain = sw.ensemble_gain(pool)
    assert [whole.table[n][2] for n in ("test_error", "der")] == pytest.approx(
        [100 * gain.error, gain.der]
    )

    sweep({"width": [2]}, rates, n_jobs=1, checkpoint=tmp_path)
    measured = []
    phase = sw.landscape.phase
    monkeypatch.setattr(
        "seedwise.landscape.cells.phase", lambda *a, **k: measured.append(a) or phase(*a, **k)
    )
    grown = sweep({"width": [2, 32]}, rates, n_jobs=1, checkpoint=tmp_path)
    assert (len(measured), grown.to_dict()) == (1, whole.to_dict())
    assert "Phase diagram" in grown.to_html()
    with pytest.raises(sw.InputError, match="another run"):
        sweep({"width": [2]}, rates, n_jobs=1, checkpoint=tmp_path, batch_size=7)


@pytest.mark.parametrize(
    ("load", "message"),
    [
        ({"widht": [2]}, "Did you mean 'width'"),
        ({"rows": [10_000]}, "Give 2 to 600"),
        ({"width": 3}, "not one hyperparameter"),
        ({"epochs": [3]}, "names of their own"),
    ],
)
def test_bad_hyperparameters(load, message):
    with pytest.raises(sw.InputError, match=message):
        sw.landscape.phase_diagram(build, TRAINING, HOLDOUT, load, {"epochs": [1]})


def test_rows_and_label_noise_are_nested():
    config = CellConfig(build, as_batch(TRAINING), {}, 0)
    less, more = (
        config.with_value("label_noise", v).training_rows().target != TRAINING[1]
        for v in (0.2, 0.6)
    )
    assert more.float().mean() == pytest.approx(0.54, abs=0.05)
    assert more[less].all()
    few, many = (config.with_value("rows", n).training_rows().inputs["0"] for n in (20, 200))
    assert len(few) == 20
    assert (few[:, None] == many).all(dim=2).any(dim=1).all()


def test_a_summed_loss_and_autocast_change_nothing():
    members = [modules.fitted(build, seed, TRAINING) for seed in range(3)]
    plain = sw.landscape.phase(members, TRAINING, **QUICK)
    with torch.autocast("cpu"):
        summed = sw.landscape.phase(
            members, TRAINING, nn.CrossEntropyLoss(reduction="sum"), **QUICK
        )
    for found in (plain, summed):
        assert found.barrier > 5
    assert [s.trace for s in summed.sharpness] == pytest.approx(
        [s.trace for s in plain.sharpness], 1e-3
    )


def test_the_ends_are_the_members_however_the_rows_come():
    X, y = modules.IMAGES[:258], modules.LABELS[:258]
    members = [modules.fitted(modules.cnn, seed, (X, y)).eval() for seed in range(2)]
    by_class = [(X[y == label], y[y == label]) for label in range(10)]
    for data in ((X, y), by_class):
        assert sw.landscape.connectivity(members, data, steps=0).error < 2
    members[0][1].running_mean += 3
    frozen = [members[0], copy.deepcopy(members[0])]
    wrong = 100 * (frozen[0](X).argmax(dim=1) != y).float().mean().item()
    assert sw.landscape.connectivity(frozen, (X, y), steps=0).error == pytest.approx(wrong)


def test_unusual_outputs_need_an_error_function():
    members, X = [nn.Conv2d(1, 1, 1) for _ in range(2)], modules.IMAGES[:40]
    given = members, (X, (X > 0.5).float()), nn.BCEWithLogitsLoss()
    with pytest.raises(sw.InputError, match="Give error="):
        sw.landscape.connectivity(*given, steps=0)
    found = sw.landscape.connectivity(*given, steps=0, error=lambda out, y: (out > 0) != y)
    wrong = [((member(X) > 0) != (X > 0.5)).float().mean().item() for member in members]
    assert found.error == pytest.approx(100 * np.mean(wrong))


def test_untrained_members_are_told_to_train():
    members = [modules.fitted(build, seed, TRAINING, 1) for seed in range(2)]
    found = sw.landscape.phase(members, TRAINING, steps=200, products=8)
    assert all(sentence.endswith("train longer.") for sentence in found.verdict[2:])
    assert [f.code for f in found.findings] == ["sharpness_relative", "undertrained"]
