"""Modules with state and hooks train as they do in a plain loop, wherever seedwise copies them."""

import copy
import pickle
import random
import threading
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, parametrize, prune

import seedwise as sw
from seedwise.core.seeds import derive_seed
from seedwise.learners.base.family import FitJob
from seedwise.learners.network.stacking import stack_size

from tests.modules import LABELS, TABLE, by_hand, fitted, momentum

pytestmark = pytest.mark.usefixtures("small_students")

# With batches of 32, each epoch ends in a short one.
X, Y = TRAINING = TABLE[:120].double(), LABELS[:120]
HOLDOUT = TABLE[600:650].double(), LABELS[600:650]
MASK = (torch.arange(64) % 2).double()


class Layer(nn.Linear):
    """While it trains, ``step`` runs before each forward pass. It may return new inputs."""

    def __init__(self, step=None, persistent=True):
        super().__init__(64, 10, dtype=torch.double)
        self.step, self.scale, self.steps = step, 1.0, 0
        self.register_buffer("mean", torch.zeros(64, dtype=torch.double), persistent)
        self.register_buffer("late", None)

    def forward(self, x):
        if self.training and self.step and (changed := self.step(self, x)) is not None:
            x = changed
        shift = self.mean if self.late is None else self.late
        return super().forward((x - shift) * self.scale)


def reassign(layer, x):
    layer.mean = 0.9 * layer.mean + 0.1 * x.mean(0)


def in_place(layer, x):
    layer.mean.mul_(0.9).add_(0.1 * x.mean(0))


def on_short_batches(layer, x, name="mean"):
    if len(x) < 32:
        setattr(layer, name, x.mean(0) if name != "scale" else 0.5)


def branch_on_short_batches(layer, x):
    return -x if len(x) < 32 and x.sum() < 0 else x


def count(layer, x):
    layer.steps += 1
    if layer.steps > 5:
        reassign(layer, x)


def tensor_attribute(layer, x):
    layer.scale = 0.9 * layer.scale + 0.1 * x.std()


def clamp(layer, x):
    with torch.no_grad():
        layer.weight.clamp_(-0.13, 0.13)


def max_norm(layer, x):
    layer.weight.data = layer.weight.data.renorm(2, 0, 0.7)


class CountsEveryPass(Layer):
    def forward(self, x):
        if not self.steps:  # As activation normalisation sets itself up from the first batch.
            self.mean.copy_(x.mean(0))
        self.steps += 1
        return super().forward(x)


class HooksItsOutput(Layer):
    def forward(self, x):
        scores, limit = super().forward(x), 1 if len(x) == 32 else 0.01
        if scores.requires_grad:
            scores.register_hook(lambda grad: grad.clamp(-limit, limit))
        return scores


def masked():
    layer = Layer()
    layer.weight.data *= MASK
    layer.weight.register_hook(lambda grad: grad * MASK)
    return layer


def masked_after_accumulation():
    def apply_mask(weight):
        weight.grad *= MASK

    layer = Layer()
    layer.weight.data *= MASK
    layer.weight.register_post_accumulate_grad_hook(apply_mask)
    return layer


def decayed_through_an_object():
    layer = Layer()
    owner = SimpleNamespace(layers=[layer], lock=threading.Lock())
    layer.weight.register_hook(lambda grad: grad + owner.layers[0].weight.detach())
    return layer


def optimiser_in_backward():
    layer = Layer()
    optimisers = {layer.bias: torch.optim.SGD([layer.bias], 1.0)}
    layer.bias.register_post_accumulate_grad_hook(lambda bias: optimisers[bias].step())
    return layer


def forward_hook():
    layer = Layer()
    layer.gain = nn.Parameter(torch.ones(10, dtype=torch.double))
    layer.register_forward_hook(lambda _, inputs, output: output * layer.gain)
    return layer


def backward_hook():
    module = nn.Sequential(nn.Linear(64, 64).double(), Layer())
    module[1].register_full_backward_hook(lambda _, into, out: (into[0] * MASK,))
    return module


def lambda_attribute():
    layer = Layer(lambda _, x: x * layer.gain)
    layer.gain = nn.Parameter(torch.ones(64, dtype=torch.double))
    return layer


def tied():
    first, second = nn.Linear(64, 64), nn.Linear(64, 64)
    second.weight = first.weight
    return nn.Sequential(first, nn.Tanh(), second, Layer()).double()


def used_twice():
    layer = nn.Linear(64, 64)
    return nn.Sequential(layer, nn.Tanh(), layer, Layer()).double()


def frozen():
    return nn.Sequential(nn.Linear(64, 64).requires_grad_(False), Layer()).double()


def pruned():
    return prune.l1_unstructured(Layer(), "weight", 0.5)


def parametrized():
    return nn.Sequential(parametrize.register_parametrization(Layer(), "weight", nn.Tanh()))


def spectral_convolution():
    layer = parametrizations.spectral_norm(nn.Conv2d(1, 4, 3, stride=2, padding=1).double())
    return nn.Sequential(nn.Unflatten(1, (1, 8, 8)), layer, nn.Flatten(), Layer())


def tagged():
    layer = Layer()
    layer.bias.rate = 1.0
    return layer


def rates_by_tag(parameters):
    return torch.optim.SGD([{"params": [p], "lr": getattr(p, "rate", 0.1)} for p in parameters])


def rates_by_shape(parameters):
    return torch.optim.SGD([{"params": [p], "lr": 1 / len(p)} for p in parameters])


def clipping(parameters):
    def clip(*_):
        nn.utils.clip_grad_norm_(parameters, 0.1)

    optimiser = momentum(parameters)
    optimiser.register_step_pre_hook(clip)
    return optimiser


STILL_VECTORISED = {
    "buffer changed in place": partial(Layer, in_place),
    "non-persistent buffer changed in place": partial(Layer, in_place, persistent=False),
    "tied weights": tied,
    "frozen weights": frozen,
    "parametrization": parametrized,
}
BUILDS = STILL_VECTORISED | {
    "weight norm": lambda: parametrizations.weight_norm(Layer()),
    "reassigned buffer": partial(Layer, reassign),
    "reassigned non-persistent buffer": partial(Layer, reassign, persistent=False),
    "buffer reassigned later": partial(Layer, on_short_batches),
    "buffer that starts as None": partial(Layer, partial(on_short_batches, name="late")),
    "attribute changed later": partial(Layer, partial(on_short_batches, name="scale")),
    "branch taken later": partial(Layer, branch_on_short_batches),
    "counter": partial(Layer, count),
    "counter of every pass": CountsEveryPass,
    "tensor attribute": partial(Layer, tensor_attribute),
    "weight clamped": partial(Layer, clamp),
    "weight's data replaced": partial(Layer, max_norm),
    "layer used twice": used_twice,
    "pruning": pruned,
    "spectral norm": spectral_convolution,
    "tensor hook": masked,
    "post-accumulate hook": masked_after_accumulation,
    "hook on an activation": HooksItsOutput,
    "hook that reads the module": decayed_through_an_object,
    "optimiser in backward": optimiser_in_backward,
    "forward hook": forward_hook,
    "backward hook": backward_hook,
    "lambda that reads the module": lambda_attribute,
}
RECIPE = {"epochs": 2, "batch_size": 32, "optimizer": momentum, "vectorise": True}


def assert_matches_a_plain_loop(build, optimizer=momentum):
    recipe = RECIPE | {"optimizer": optimizer}
    pool = sw.torch.train(build, TRAINING, HOLDOUT, 2, n_jobs=1, **recipe)
    for place, module in enumerate(pool.models):
        expected = by_hand(build, X, Y, derive_seed(0, place), 2, 32, optimizer)
        with torch.no_grad():
            np.testing.assert_allclose(
                pool.predictions[place], expected(HOLDOUT[0]).softmax(1), atol=1e-10
            )
        torch.testing.assert_close(module.state_dict(), expected.state_dict())
        assert getattr(module, "steps", 0) == getattr(expected, "steps", 0)


@pytest.mark.parametrize("name", BUILDS)
def test_members_match_a_plain_loop(name):
    assert_matches_a_plain_loop(BUILDS[name])
    if name in STILL_VECTORISED:
        assert stack_size(FitJob(sw.torch.Classifier(BUILDS[name], **RECIPE), X, Y)) > 2


@pytest.mark.parametrize("optimizer", [rates_by_tag, rates_by_shape, clipping])
def test_an_optimiser_sees_one_members_own_parameters(optimizer):
    assert_matches_a_plain_loop(tagged, optimizer)


@pytest.mark.parametrize("generators", [random, np.random], ids=["Python", "NumPy"])
def test_members_do_not_share_draws_from_the_global_generators(generators):
    draw = generators.random
    build = partial(Layer, lambda _, x: 2 * x if draw() < 0.1 else x)
    together, alone = (
        sw.torch.train(build, TRAINING, HOLDOUT, 3, **RECIPE | {"vectorise": how, "epochs": 5})
        for how in (True, False)
    )
    np.testing.assert_allclose(together.predictions, alone.predictions, atol=1e-10)


def obeys_the_mask(layer):
    return bool((layer.weight[:, MASK == 0] == 0).all() and layer.weight[:, MASK == 1].all())


@pytest.mark.parametrize("build", [masked, masked_after_accumulation])
def test_students_keep_gradient_hooks(build):
    stable = sw.StableClassifier(sw.torch.Classifier(build, **RECIPE), 2, "distill").fit(X, Y)
    assert obeys_the_mask(stable.model_.module_)
    states = [fitted(build, seed, TRAINING, 5).state_dict() for seed in range(2)]
    pool = sw.torch.pool(states, HOLDOUT, like=build())
    assert obeys_the_mask(sw.torch.distill(pool, TRAINING, passes=1).model)


def test_sources_sees_a_hook_that_stops_all_training():
    def build():
        layer = Layer()
        for weight in layer.parameters():
            weight.register_hook(torch.zeros_like)
        return layer

    model = sw.torch.Classifier(build, **RECIPE)
    variance = sw.sources(model, X, Y, HOLDOUT, n=3, remedies=False, n_jobs=1).variance
    assert variance["batches"] < 1e-20 < variance["init"]


def test_a_students_hooks_leave_its_teachers_alone():
    modules = [fitted(forward_hook, seed, TRAINING, 5) for seed in range(2)]
    for module in modules:
        module.zero_grad()
    student = sw.torch.distill(sw.torch.pool(modules, HOLDOUT), TRAINING, passes=1).model
    assert all(m.gain.grad is None and not torch.equal(m.gain, student.gain) for m in modules)


def test_hooks_survive_the_pickling_that_takes_a_backbone_to_a_worker_and_back():
    model = sw.torch.Classifier(partial(nn.Sequential, masked()), **RECIPE)
    pool = sw.train(pickle.loads(pickle.dumps(model)), X, Y, HOLDOUT, 2, n_jobs=1)
    module = pickle.loads(pickle.dumps(pool.models[0])).module_
    assert obeys_the_mask(fitted(lambda: module, 0, TRAINING, 2)[0])


@pytest.mark.parametrize("build", [pruned, spectral_convolution])
def test_a_reparametrized_estimator_can_be_pickled_and_copied(build):
    model = sw.torch.Classifier(build, random_state=0, **RECIPE).fit(X, Y)
    others = pickle.loads(pickle.dumps(model)), copy.deepcopy(model)
    for other in others:
        np.testing.assert_array_equal(other.predict_proba(X), model.predict_proba(X))


@pytest.mark.filterwarnings("ignore:The average is measurably worse")
def test_a_pruned_run_is_averaged():
    module, weights = pruned(), []
    swa = sw.torch.SWA(module)

    def record(module):
        swa.update()
        weights.append(module.weight_orig.detach() * module.weight_mask)

    fitted(lambda: module, 0, TRAINING, 5, record)
    torch.testing.assert_close(swa.result(TRAINING).model.weight, sum(weights) / 5)


def test_a_curve_obeys_gradient_hooks_and_derivatives_ignore_them():
    def hooked(module):
        module = copy.deepcopy(module)
        for weight in module.parameters():
            weight.register_hook(torch.zeros_like)
        module[1].register_full_backward_hook(lambda _, into, out: (0 * into[0],))
        return module

    def build():
        return nn.Sequential(nn.Linear(64, 3), nn.Tanh(), nn.Linear(3, 10)).double()

    plain = [fitted(build, seed, TRAINING, 20) for seed in range(2)]
    profile = sw.landscape.connectivity([*map(hooked, plain)], TRAINING, steps=10).profile
    np.testing.assert_allclose(profile["curve_loss"], profile["line_loss"])
    pair = plain[0], hooked(plain[0])
    first, second = (sw.landscape.sharpness(m, TRAINING, products=8).trace for m in pair)
    assert first == pytest.approx(second)
    first, second = (sw.criteria.loo(m, X[:3], Y[:3]).value for m in pair)
    assert first == pytest.approx(second)
