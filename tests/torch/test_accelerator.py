"""On an accelerator, each verb gives what it gives on the CPU. Skipped where there is none."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import seedwise as sw
from seedwise.learners.base.family import FitJob
from seedwise.learners.network.stacking import stack_size
from seedwise.nets.modes import threads

from tests.modules import (
    IMAGES,
    LABELS,
    TABLE,
    bert,
    cnn,
    fitted,
    halves,
    mlp,
    quick,
    sentences,
    state,
)

DEVICE = torch.accelerator.current_accelerator(check_available=True)
ROUNDING = 5e-3  # By default, a GPU convolves with about three digits.
pytestmark = [
    pytest.mark.skipif(DEVICE is None, reason="needs an accelerator"),
    pytest.mark.usefixtures("small_students"),
]


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.rows, self.out = nn.LSTM(8, 16, 2, batch_first=True, dropout=0.1), nn.Linear(16, 10)

    def forward(self, x):
        return self.out(self.rows(x)[0][:, -1])


def wide_cnn():
    """Wide enough for the kernels that round to fewer digits, or add in any order."""
    return nn.Sequential(
        *(nn.Conv2d(1, 64, 3, padding=1), nn.BatchNorm2d(64), nn.Tanh()),
        *(nn.Conv2d(64, 64, 3, padding=1), nn.Tanh(), nn.AvgPool2d(4)),
        *(nn.Flatten(), nn.Linear(256, 10)),
    )


ROWS = {mlp: TABLE, cnn: IMAGES, wide_cnn: IMAGES, Recurrent: IMAGES[:, 0]}


def there(things):
    return tuple(copy.deepcopy(thing).to(DEVICE) for thing in things)


def is_there(module):
    return all(t.device.type == DEVICE.type for t in module.state_dict().values())


@pytest.fixture(scope="module", params=[mlp, wide_cnn, Recurrent], ids=lambda build: build.__name__)
def trained(request):
    training, holdout = halves(ROWS[request.param])
    with threads(1):
        return [fitted(request.param, seed, training) for seed in range(3)], training, holdout


@pytest.fixture(autouse=True)
def settings_come_back():
    def settings():
        cudnn = torch.backends.cudnn
        flags = cudnn.enabled, cudnn.allow_tf32, cudnn.deterministic, cudnn.benchmark
        return flags, torch.get_device_module(DEVICE).get_rng_state().tolist()

    before = settings()
    yield
    assert settings() == before


def test_a_pool_is_the_same_wherever_modules_and_rows_are(trained):
    modules, _, holdout = trained
    expected, before = sw.torch.pool(modules, holdout), state(modules[0])
    loader = DataLoader(TensorDataset(*there(holdout)), 64, shuffle=True)
    for pool in (
        sw.torch.pool(modules, holdout, device=DEVICE),
        sw.torch.pool(there(modules), holdout),
        sw.torch.pool(there(modules), loader),
        sw.torch.pool(modules, there(holdout)),
    ):
        np.testing.assert_allclose(pool.predictions, expected.predictions, atol=ROUNDING)
        assert (pool.y == expected.y).all()
    assert state(modules[0]) == before


def test_checkpoints_and_tensors_from_the_device_are_read(trained, tmp_path):
    modules, _, holdout = trained
    for i, module in enumerate(there(modules)):
        torch.save(module.state_dict(), tmp_path / f"{i}.pt")
    expected = sw.torch.pool(modules, holdout)
    pool = sw.torch.pool(tmp_path / "*.pt", holdout, like=modules[0], device=DEVICE)
    np.testing.assert_allclose(pool.predictions, expected.predictions, atol=ROUNDING)
    outputs, y = there([torch.tensor(expected.predictions), holdout[1]])
    for pool in (sw.Pool(outputs, y), sw.Pool([*outputs], y)):
        assert sw.stability(pool).flip_rate == sw.stability(expected).flip_rate
    assert sw.flips(outputs[0], outputs[1], y).rate == sw.flips(*expected.predictions[:2]).rate


@pytest.mark.parametrize("build", [mlp, cnn, wide_cnn], ids=lambda build: build.__name__)
def test_vectorised_members_match_their_loops(build):
    training, holdout = halves(ROWS[build])
    recipe = {"epochs": 1, "device": DEVICE, "optimizer": partial(torch.optim.SGD, lr=0.05)}
    assert stack_size(FitJob(sw.torch.Classifier(build, **recipe), *training)) > 3
    together, alone = (
        sw.torch.train(build, training, holdout, 3, vectorise=how, n_jobs=1, **recipe)
        for how in (True, False)
    )
    assert all(map(is_there, together.models))
    np.testing.assert_allclose(together.predictions, alone.predictions, atol=ROUNDING)


@pytest.mark.parametrize("vectorise", [True, False])
@pytest.mark.parametrize("build", [mlp, wide_cnn, Recurrent], ids=lambda build: build.__name__)
def test_training_repeats_bit_for_bit_and_resumes(build, vectorise, tmp_path):
    training, holdout = map(there, halves(ROWS[build]))
    recipe = {"epochs": 3, "device": DEVICE, "optimizer": quick, "vectorise": vectorise}
    first, stored, resumed = (
        sw.torch.train(build, training, holdout, 3, checkpoint=folder, **recipe)
        for folder in (None, tmp_path, tmp_path)
    )
    np.testing.assert_array_equal(first.predictions, stored.predictions)
    assert is_there(resumed.models[0])
    assert state(resumed.models[0])[1].keys() == state(first.models[0])[1].keys()
    np.testing.assert_array_equal(sw.torch.pool(resumed, holdout).predictions, first.predictions)


def test_the_estimator_takes_rows_and_a_loss_on_the_device():
    (X, y), (X_val, y_val) = map(there, halves())
    loss = nn.CrossEntropyLoss(torch.ones(10, device=DEVICE))
    model = sw.torch.Classifier(mlp, epochs=5, optimizer=quick, loss=loss, device=DEVICE)
    assert np.mean(model.fit(X, y).predict(X_val) == y_val.numpy(force=True)) > 0.8
    assert sw.sources(model, X, y, (X_val, y_val), n=3, remedies=False).variance["init"] > 0
    stable = sw.StableClassifier(model, n=3).fit(X, y)
    assert is_there(stable.model_.module_)
    assert np.mean(stable.predict(X_val) == y_val.numpy(force=True)) > 0.8


def test_a_student_is_closer_than_a_member_and_repeats(trained):
    modules, training, holdout = trained
    pool = sw.torch.pool(there(modules), holdout)
    student, again = (sw.torch.distill(pool, there(training), holdout=holdout) for _ in range(2))
    assert is_there(student.model)
    assert student.distance < student.member_distance
    assert state(student.model) == state(again.model)
    anchored = sw.torch.distill(pool, training, modules[0], device=DEVICE, passes=1)
    assert is_there(anchored.model)


@pytest.mark.filterwarnings("ignore:The average is measurably worse")
def test_averages_match(trained):
    modules, training, holdout = trained
    expected = sw.torch.soup(modules, training, holdout)
    for soup in (
        sw.torch.soup(modules, training, holdout, device=DEVICE),
        sw.torch.soup(there(modules), there(training), there(holdout)),
    ):
        assert soup.aligned == expected.aligned
        assert soup.loss == pytest.approx(expected.loss, rel=0.01)
    (X,) = there(holdout[:1])
    mean = sw.torch.ensemble(there(modules), holdout)(X).softmax(dim=1).numpy(force=True)
    np.testing.assert_allclose(
        mean, sw.torch.pool(modules, holdout).predictions.mean(0), atol=ROUNDING
    )


@pytest.mark.filterwarnings("ignore:The average is measurably worse")
def test_a_run_is_averaged_and_recorded(trained):
    modules, training, holdout = trained
    found = []
    for device in ("cpu", DEVICE):
        module = copy.deepcopy(modules[0]).to(device)
        swad, recorder = sw.torch.SWAD(module), sw.landscape.Recorder(module)
        for step in range(40):
            for weight in module.parameters():
                weight.data.mul_(1 + 1e-4 * (step % 7))
            swad.update()
            recorder.update()
            swad.validated(torch.tensor(1.0, device=device))
        found.append([swad.result(training, holdout).loss, *recorder.steps, *recorder.points[-1]])
    np.testing.assert_allclose(*found, rtol=2e-3, atol=1e-5)


def test_the_landscape_matches(trained):
    modules, training, _ = trained
    expected, found = (
        sw.landscape.sharpness(modules[0], training, rows=100, device=d) for d in ("cpu", DEVICE)
    )
    assert found.top == pytest.approx(expected.top, rel=ROUNDING)
    assert found.trace == pytest.approx(expected.trace, rel=0.05)
    options = {"steps": 20, "pairs": 1, "rows": 200}
    expected = sw.landscape.connectivity(modules, training, **options)
    found = sw.landscape.connectivity(there(modules), there(training), **options)
    assert found.loss_barrier == pytest.approx(expected.loss_barrier, rel=ROUNDING)
    assert found.mc == pytest.approx(expected.mc, abs=2)
    expected, found = (sw.landscape.similarity(m, training) for m in (modules, there(modules)))
    assert found.cka == pytest.approx(expected.cka, abs=ROUNDING)


def test_a_phase_diagram_is_drawn():
    knobs = {"rows": [100, 400]}, {"lr": [0.01]}
    options = {"n": 2, "steps": 20, "epochs": 5, "device": DEVICE}
    table = sw.landscape.phase_diagram(mlp, *map(there, halves()), *knobs, **options).table
    assert table["test_error"][1] < table["test_error"][0] < 60


def test_criteria_match(trained):
    (module, *_), (X, y), _ = trained
    given, new = (module, X[:12], y[:12]), X[12:16]
    for options in ({"curvature": False}, {"regulariser": "input gradients"}):
        expected, found = (sw.criteria.iic(*parts, **options) for parts in (given, there(given)))
        assert found.value == pytest.approx(expected.value, abs=1e-4)
    expected, found = (sw.criteria.loo(*parts) for parts in (given, there(given)))
    assert found.value == pytest.approx(expected.value, rel=1e-3)
    expected = sw.criteria.predictive_variance(*given, new=new)
    found = sw.criteria.predictive_variance(*there(given), new=new.to(DEVICE))
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_an_interpolator_is_found():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        given = (
            nn.Sequential(nn.Linear(64, 4), nn.Tanh(), nn.Linear(4, 1)),
            TABLE[:4],
            LABELS[:4] / 4,
        )
    expected, found = (sw.criteria.interpolate(*parts) for parts in (given, there(given)))
    assert found.primal == pytest.approx(expected.primal, rel=1e-4)
    values = [sw.criteria.iic(one.model, *given[1:]).value for one in (expected, found)]
    assert values[1] == pytest.approx(values[0], abs=1e-3)


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_text_models_and_their_spectra(precision):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        *modules, wide = (build().to(precision) for build in (bert, bert, bert, wide_cnn))
    pool = sw.torch.pool(there(modules), sentences())
    expected = sw.torch.pool(modules, sentences())
    np.testing.assert_allclose(pool.predictions, expected.predictions, atol=0.05)
    student = sw.torch.distill(pool, sentences())
    assert student.distance < student.member_distance
    expected, found = (sw.landscape.sharpness(m[0], sentences()) for m in (modules, pool.models))
    assert found.top == pytest.approx(expected.top, rel=1e-3)
    expected, found = (sw.spectra.analyze(m).layers["alpha"] for m in (wide, *there([wide])))
    np.testing.assert_array_equal(found, expected)
