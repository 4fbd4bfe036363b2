import copy
import warnings
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import seedwise as sw
from seedwise.learners.network.state import global_generators
from seedwise.nets.batches import batches_of
from seedwise.torch.aligning import align_units

from tests.modules import IMAGES, TABLE, Residual, cnn, fitted, halves, mlp

TRAINING, HOLDOUT = halves()


def flat(module):
    return nn.utils.parameters_to_vector(module.parameters()).detach().clone()


def shuffled_cnn(module):
    """The same function with its channels in another order, written out by hand."""
    twin, a, b = copy.deepcopy(module), torch.arange(8).roll(3), torch.arange(12).flip(0)
    for layer, order in ((0, a), (1, a), (3, b), (4, b)):
        for values in twin[layer].state_dict().values():
            values.copy_(values[order] if values.ndim else values)
    twin[3].weight.data = twin[3].weight.data[:, a]
    twin[8].weight.data = twin[8].weight.data.reshape(10, 12, 4)[:, b].reshape(10, 48)
    return twin


def test_alignment_undoes_a_known_permutation():
    training, holdout = halves(IMAGES)
    module = fitted(cnn, 0, training).eval()
    twin = shuffled_cnn(module)
    torch.testing.assert_close(twin(holdout[0]), module(holdout[0]), atol=1e-4, rtol=0)
    restored = align_units(twin, module, [*batches_of(training)])
    torch.testing.assert_close(restored.state_dict(), module.state_dict())


def test_a_barrier_is_measured_and_named_and_alignment_lowers_it():
    modules = [fitted(mlp, seed, TRAINING, 150).eval() for seed in range(4)]
    with pytest.warns(UserWarning, match="a loss barrier of"):
        plain = sw.torch.soup(modules, TRAINING, HOLDOUT, align=False)
    losses = [
        nn.functional.cross_entropy(m(HOLDOUT[0]), HOLDOUT[1]).item()
        for m in (plain.model, *modules)
    ]
    assert plain.barrier == pytest.approx(losses[0] - sum(losses[1:]) / 4, rel=1e-3)
    assert (plain.worse, plain.findings[0].code) == (True, "loss_barrier")
    torch.testing.assert_close(flat(plain.model), sum(map(flat, modules)) / 4)
    with warnings.catch_warnings(action="ignore"):
        paired = sw.torch.soup(modules, TRAINING, HOLDOUT)
    assert paired.aligned
    assert paired.barrier < plain.barrier / 5


def test_a_residual_network_is_left_unaligned_and_says_so():
    modules = [fitted(Residual, seed, TRAINING) for seed in range(3)]
    with pytest.warns(UserWarning, match="Only plain MLPs and CNNs"):
        assert not sw.torch.soup(modules, TRAINING, HOLDOUT).aligned


def test_a_greedy_soup_leaves_out_what_would_spoil_it():
    base = fitted(mlp, 0, TRAINING, 300)
    members = {
        f"tuned {seed}": fitted(lambda: copy.deepcopy(base), seed, TRAINING, 60)
        for seed in range(4)
    }
    soup = sw.torch.soup(
        members | {"stray": fitted(mlp, 7, (TRAINING[0], 9 - TRAINING[1]), 300)},
        TRAINING,
        HOLDOUT,
        greedy=True,
    )
    assert "stray" not in soup.members
    assert (len(soup.members) > 1, soup.barrier < 0, soup.worse) == (True, True, False)


def test_a_soup_of_one_member_says_that_nothing_was_averaged():
    members = [fitted(mlp, 0, TRAINING), fitted(mlp, 1, (TRAINING[0], 9 - TRAINING[1]))]
    verdict = sw.torch.soup(members, TRAINING, HOLDOUT, greedy=True).verdict
    assert verdict[0] == "Only one set of weights was used, so nothing was averaged."
    assert verdict[1].startswith("On 400 rows, the model has a log loss of")


def test_one_failed_member_does_not_hide_a_bad_soup():
    good, failed = (
        fitted(mlp, 0, TRAINING, 200),
        fitted(mlp, 1, (TRAINING[0], 9 - TRAINING[1]), 200),
    )
    with pytest.warns(UserWarning, match="measurably worse"):
        assert sw.torch.soup([good, good, failed], TRAINING, HOLDOUT, align=False).worse


@pytest.mark.filterwarnings("ignore:The average is measurably worse")
def test_half_precision_is_averaged_in_single():
    module = nn.Linear(64, 10, dtype=torch.bfloat16)
    swa = sw.torch.SWA(module)
    for value in torch.linspace(1, 1.2, 100):
        nn.init.constant_(module.bias, value)
        swa.update()
    bias = swa.result(TRAINING).model.bias
    assert (bias.dtype, bias[0].item()) == (torch.bfloat16, pytest.approx(1.1, abs=0.005))


def test_swa_is_the_mean_with_batchnorm_measured_anew():
    (X, y), holdout = halves(IMAGES)
    module, seen = fitted(cnn, 0, (X, y)), []
    swa = sw.torch.SWA(module)

    def update(module):
        module[1].running_mean += 1  # The averaged statistics are then plainly the worse ones.
        swa.update()
        seen.append(flat(module))

    fitted(lambda: module, 1, (X, y), 20, update)
    nn.init.zeros_(module[-1].weight)  # The latest weights are now plainly worse than the mean.
    average = swa.result((X[:256], y[:256]), holdout)
    torch.testing.assert_close(flat(average.model), sum(seen) / 20)
    torch.testing.assert_close(
        average.model[1].running_mean, average.model[0](X[:256]).mean((0, 2, 3))
    )
    assert (average.averaged, average.worse, average.model[1].momentum) == (20, False, 0.1)
    assert module.training


@pytest.mark.parametrize(
    ("losses", "periods", "stops"),
    [
        ([9, 5, 2, 1, 1.1, 1.2, 3, 1.3, 2, 2, 2, 1], [3, 4, 5, 6, 7], True),
        ([9, 5, 1, 1, 1, 1], [2, 3, 4, 5], False),
        ([9, 8, 7, 6], [3], False),
    ],
    ids=["a valley with a bump", "no overfitting", "still falling"],
)
def test_swad_averages_every_step_of_the_valley(losses, periods, stops):
    module = nn.Linear(64, 10)
    swad, steps = sw.torch.SWAD(module, overfit_patience=3), []
    for period, loss in enumerate(losses):
        for step in range(1 + period % 3):
            nn.init.constant_(module.bias, period + step / 10)
            if period in periods:
                steps.append(period + step / 10)
            swad.update()
        finished = swad.validated(loss)
    with warnings.catch_warnings(action="ignore"):
        average = swad.result(TRAINING)
    assert (finished, average.averaged) == (stops, len(steps))
    assert average.model.bias[0].item() == pytest.approx(sum(steps) / len(steps))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.torch.soup([mlp(), Residual()], TRAINING), "other layers"),
        (lambda: sw.torch.soup([mlp(), mlp()], TABLE), "no targets"),
        (lambda: sw.torch.soup([mlp(), mlp()], iter([TRAINING])), "read several times"),
        (lambda: sw.torch.SWA(mlp()).result(TRAINING), "No weights were averaged"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(sw.InputError, match=message):
        call()


@pytest.mark.filterwarnings("ignore:The average is measurably worse")  # The noise is not seeded.
@pytest.mark.parametrize("call", [partial(sw.torch.soup, greedy=True), sw.torch.ensemble])
def test_a_loader_that_draws_from_numpy_leaves_its_generator_alone(call):
    class Noisy:
        def __iter__(self):
            yield TRAINING[0] + np.random.normal(), TRAINING[1]

    modules, before = [mlp(), mlp()], global_generators()
    call(modules, Noisy())
    assert global_generators() == before
