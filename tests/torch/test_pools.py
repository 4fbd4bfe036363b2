import gc
import random
import subprocess
import sys
import weakref

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.utils.data import DataLoader, SubsetRandomSampler, TensorDataset

import seedwise as sw

from tests.modules import IMAGES, bert, cnn, fitted, halves, mlp, sentences, state
from tests.versions import needs

pytestmark = pytest.mark.usefixtures("small_students")

TRAINING, HOLDOUT = halves()
X, Y = HOLDOUT
MODULES = [fitted(mlp, seed, TRAINING, 20).eval() for seed in range(3)]
EXPECTED = np.array([module(X).softmax(1).tolist() for module in MODULES])


@pytest.mark.parametrize(
    "data",
    [
        HOLDOUT,
        (X.double().numpy(), Y.tolist()),
        TensorDataset(X, Y),
        DataLoader(TensorDataset(X, Y), 133, shuffle=True, drop_last=True),
        DataLoader(TensorDataset(X, Y), 64, sampler=SubsetRandomSampler(range(400))),
        zip(X.split(50), Y.split(50), strict=True),
        [{"input": X, "label": Y}],
    ],
    ids=["tensors", "arrays", "data set", "shuffling loader", "subset", "one-shot", "dicts"],
)
def test_every_form_of_data_gives_the_same_pool(data):
    pool = sw.torch.pool(MODULES, data)
    np.testing.assert_allclose(pool.predictions, EXPECTED, atol=1e-6)
    assert pool.y.tolist() == Y.tolist()
    assert any(sw.select(pool).model is module for module in MODULES)


@pytest.mark.filterwarnings("ignore:The average is measurably worse")
def test_modules_modes_and_random_state_are_left_as_found():
    training, holdout = halves(IMAGES)
    modules = [fitted(cnn, seed, training, 10) for seed in range(3)]
    modules[0][1].eval()

    def everything():
        generators = (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            random.getstate(),
        )
        return generators, [*map(state, modules)]

    before, loader = everything(), DataLoader(TensorDataset(*training), 50, shuffle=True)
    pool = sw.torch.pool(modules, loader)
    sw.torch.distill(pool, loader, modules[1], holdout=holdout, rows=100, passes=1)
    sw.torch.soup(pool, loader, greedy=True)
    sw.torch.ensemble(pool, loader)
    sw.torch.train(cnn, loader, holdout, 2, epochs=1)
    sw.torch.pool(lambda seed: (torch.manual_seed(seed), np.random.rand(), cnn())[2], holdout, n=2)
    assert everything() == before


def test_checkpoints_are_opened_one_at_a_time(here):
    first, second, third = (module.state_dict() for module in MODULES)
    torch.save(first, "run_1.pt")
    torch.save(
        {"epoch": 3, "state_dict": {f"module.{n}": t for n, t in second.items()}}, "run_2.pt"
    )
    safetensors.torch.save_file(third, "run_10.safetensors")
    pool = sw.torch.pool("run_*", HOLDOUT, like=mlp())
    assert pool.members == ("run_1.pt", "run_2.pt", "run_10.safetensors")
    np.testing.assert_allclose(pool.predictions, EXPECTED, atol=1e-6)

    alive, most = weakref.WeakSet(), []

    def load():
        gc.collect()
        alive.add(module := fitted(mlp, len(most) % 6, TRAINING, 1))
        most.append(len(alive))
        return module

    lazy = sw.torch.pool([load] * 6, HOLDOUT)
    assert max(most) == 1
    sw.torch.distill(lazy, TRAINING, rows=10, passes=1)
    assert max(most) == 2  # The student's start, and a teacher.


def test_outputs_that_still_have_a_graph_make_a_pool():
    X, y = halves()[1]
    outputs = [mlp()(X) for _ in range(2)]
    for given in (outputs, torch.stack(outputs)):
        assert sw.Pool(given, y).predictions.tolist() == [logits.tolist() for logits in outputs]


def test_a_pickled_module_is_not_opened(here):
    torch.save(MODULES[0], "whole.pt")
    with pytest.raises(sw.InputError, match="holds more than weights"):
        sw.torch.pool({"a": "whole.pt", "b": MODULES[1]}, HOLDOUT, like=mlp())


def test_a_users_own_function_is_seeded_and_may_fail():
    seeds = []

    def fit(seed):
        seeds.append(seed)
        if len(seeds) % 4 == 2:
            raise RuntimeError("out of memory")
        return mlp()

    pool, again = (sw.torch.pool(fit, HOLDOUT, n=4) for _ in "ab")
    assert (len(pool), len({*seeds}), pool.varied) == (3, 4, "seed")
    assert "'member_1' failed with RuntimeError: out of memory" in pool.findings[0].message
    assert len(np.unique(pool.predictions, axis=0)) == 3
    np.testing.assert_array_equal(pool.predictions, again.predictions)


@pytest.mark.parametrize(
    ("build", "y", "kind", "link"),
    [
        (lambda: mlp(10, nn.Softmax(1)), Y, "probabilities", lambda s: s),
        (lambda: mlp(10, nn.LogSoftmax(1)), Y, "probabilities", torch.exp),
        (lambda: mlp(1, nn.Hardtanh(0, 1)), Y % 2, "probabilities", torch.sigmoid),
        (
            lambda: mlp(1, nn.Sigmoid(), nn.Flatten(0)),
            (Y % 2).float(),
            "probabilities",
            lambda s: s,
        ),
        (lambda: mlp(3), (X[:, 10:13] > 0.5).float(), "multilabel", torch.sigmoid),
        (lambda: mlp(1), X[:, 10], "values", lambda s: s),
    ],
    ids=["softmax", "log softmax", "small logit", "sigmoid", "multi-label", "values"],
)
def test_outputs_are_read_for_what_they_are(build, y, kind, link):
    pool = sw.torch.pool(lambda seed: build().eval(), (X, y), n=2)
    expected = link(pool.models[0](X)).detach().reshape(400, -1)
    assert pool.kind == kind
    np.testing.assert_allclose(pool.outputs()[0, :, -expected.shape[1] :], expected, atol=1e-6)
    together = sw.torch.pool([sw.torch.ensemble(pool, X)] * 2, (X, y), kind=kind)
    np.testing.assert_allclose(together.outputs()[0], pool.outputs().mean(axis=0), atol=1e-5)
    student = sw.torch.distill(pool, X, holdout=X, passes=3)
    assert student.distance < student.member_distance / 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_scripted_sigmoid_without_targets_is_multi_label():
    modules = [torch.jit.script(mlp(3, nn.Sigmoid()).eval()) for _ in "ab"]
    pool = sw.torch.pool(modules, X)
    assert pool.kind == "multilabel"
    np.testing.assert_allclose(pool.predictions[0], modules[0](X).detach(), atol=1e-6)


def test_a_final_sigmoid_is_found_without_pytorchs_private_dispatch_mode(monkeypatch):
    sw.torch.pool(MODULES, HOLDOUT)  # PyTorch's own lazy imports need the class.
    monkeypatch.delattr("torch.utils._python_dispatch.TorchDispatchMode")
    assert sw.torch.pool([mlp(3, nn.Sigmoid()), mlp(3, nn.Sigmoid())], X).kind == "multilabel"


def test_hooks_that_cannot_be_listed_give_a_warning(monkeypatch):
    monkeypatch.setattr("seedwise.nets.hooks._ON_TENSORS", ("_renamed", "_also_renamed"))
    with pytest.warns(UserWarning, match="Hooks cannot be listed"):
        assert sw.torch.ensemble(MODULES, HOLDOUT)(X).shape == (400, 10)


@needs("transformers", "5", "earlier models refuse unknown arguments")
def test_a_wrapper_gets_the_inputs_that_it_passes_on():
    class Wrapper(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = bert()

        def forward(self, input_ids, **more):
            return self.inner(input_ids, **more)

    wrapper = Wrapper()
    np.testing.assert_array_equal(*sw.torch.pool([wrapper, wrapper.inner], sentences()).predictions)


def test_hugging_face_models_and_their_folders(here):
    batches = sentences()
    pool = sw.torch.pool(lambda seed: bert().eval(), batches, n=3, classes=["no", "yes"])
    own = [pool.models[0](b["input_ids"], b["attention_mask"]).logits.softmax(1) for b in batches]
    np.testing.assert_allclose(pool.predictions[0], torch.cat(own).detach(), atol=1e-5)
    for i, model in enumerate(pool.models):
        model.save_pretrained(f"run_{i}")
    stored = sw.torch.pool("run_*", batches, like=bert(), classes=pool.classes)
    np.testing.assert_allclose(stored.predictions, pool.predictions, atol=1e-6)

    bert().bert.save_pretrained("headless")
    with pytest.raises(sw.InputError, match=r"it lacks 'classifier\.bias'"):
        sw.torch.pool(["run_0", "headless"], batches, like=bert())

    student = sw.torch.distill(stored, batches, holdout=batches, passes=6)
    assert student.distance < student.member_distance / 3
    student.model.save_pretrained("student")
    again = sw.torch.pool(["student", student], batches, like=bert())
    np.testing.assert_allclose(*again.predictions, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.torch.pool(MODULES[0], HOLDOUT), "two or more"),
        (lambda: sw.torch.pool(["a.pt", "b.pt"], HOLDOUT), "like="),
        (lambda: sw.torch.pool([cnn().state_dict()] * 2, HOLDOUT, like=mlp()), "cannot be loaded"),
        (lambda: sw.torch.pool(MODULES, X[:, :9]), "cannot take these rows"),
        (lambda: sw.torch.pool(MODULES, (X, Y + 1)), "targets from 0 to 9"),
        (lambda: sw.torch.pool(MODULES, (X, Y[1:])), "parts of"),
        (lambda: sw.torch.pool([mlp(1), mlp(1)], (X, Y % 2 * 2 - 1)), "is ambiguous"),
        (lambda: sw.torch.pool(MODULES, [X, Y]), "cannot take these rows"),
        (
            lambda: sw.torch.train(mlp, [(Y.reshape(-1, w), Y[: 400 // w]) for w in (2, 4)], X),
            "differ in shape",
        ),
        (lambda: sw.torch.pool(MODULES, []), "no rows"),
        (lambda: sw.torch.pool([mlp(1), mlp(1)], X), "is ambiguous"),
        (lambda: sw.torch.pool(MODULES, HOLDOUT, device="nowhere"), "cannot be used"),
        (lambda: sw.distill(sw.torch.pool(MODULES, HOLDOUT), X), "seedwise.torch.distill"),
        (lambda: sw.combine(sw.torch.pool(MODULES, HOLDOUT)).predict(X), "seedwise.torch.ensemble"),
        (lambda: sw.torch.train(MODULES[0], TRAINING, HOLDOUT), "function that builds"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(sw.InputError, match=message):
        call()


def test_the_rest_works_without_pytorch(here):
    script = """
import importlib.machinery, sys
find = importlib.machinery.PathFinder.find_spec
importlib.machinery.PathFinder.find_spec = lambda n, *more: None if n == "torch" else find(n, *more)
import numpy, seedwise as sw
X = numpy.random.default_rng(0).normal(size=(60, 3))
sw.report(sw.StableRegressor(n=2, strategy="central").fit(X, X[:, 0]).pool_).to_html()
[getattr(sw, name) for name in sw.__all__]
sw.torch
"""
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert result.stderr.endswith("This needs PyTorch. Run: pip install torch\n")
