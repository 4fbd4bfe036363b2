"""BatchNorm's statistics are recomputed only where that lowers the loss."""

import copy

import pytest
from torch import nn

import seedwise as sw

from tests.modules import fitted, halves

TRAINING, HOLDOUT = halves()
AUGMENTED = TRAINING[0] * 0.5 + 0.7, TRAINING[1]


def build():
    return nn.Sequential(nn.Linear(64, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, 10))


def loss_of_mean(states, data=HOLDOUT):
    module = build().eval()
    module.load_state_dict({n: sum(s[n] for s in states) / len(states) for n in states[0]})
    return nn.functional.cross_entropy(module(data[0]), data[1]).item()


@pytest.fixture(scope="module")
def run():
    """SWA and SWAD over the end of a run, and the weights that they were given."""
    module, states = fitted(build, 0, TRAINING, 100), []
    swa, swad = sw.torch.SWA(module), sw.torch.SWAD(module)

    def record(module):
        swa.update()
        swad.update()
        swad.validated(1.0)
        states.append(copy.deepcopy(module.state_dict()))

    fitted(lambda: module, 1, TRAINING, 12, record)
    return swa, swad, states


@pytest.mark.parametrize("method", ["SWA", "SWAD", "soup"])
def test_averaged_statistics_are_kept_where_recomputing_does_harm(run, method):
    swa, swad, states = run
    if method == "soup":
        states = states[::4]
        average = sw.torch.soup(states, AUGMENTED, HOLDOUT, like=build(), align=False)
    else:
        average = (swa if method == "SWA" else swad).result(AUGMENTED, HOLDOUT)
    assert average.loss == pytest.approx(loss_of_mean(states), rel=1e-4)
    assert (average.batch_norm, average.worse, average.findings) == ("averaged", False, ())


def test_a_greedy_soup_judges_each_trial_with_the_better_statistics(run):
    states = run[2][::3]
    soup = sw.torch.soup(states, AUGMENTED, HOLDOUT, like=build(), greedy=True, align=False)
    used = [states[int(name.removeprefix("member_"))] for name in soup.members]
    assert len(used) > 1
    assert soup.loss == pytest.approx(loss_of_mean(used), rel=1e-4)


def test_no_barrier_is_claimed_where_neither_set_of_statistics_fits(run):
    """All members compute one function, but their mean has the wrong running variance."""
    state = run[2][-1]
    twin = state | {n: 30 * state[n] for n in ("0.weight", "0.bias", "1.running_mean")}
    twin["1.running_var"] = 30**2 * state["1.running_var"]
    members, options = [state] * 7 + [twin], {"like": build(), "align": False}
    fair = sw.torch.soup(members, TRAINING, HOLDOUT, **options)
    assert fair.loss == pytest.approx(loss_of_mean([state]), abs=0.03)
    with pytest.warns(UserWarning, match="BatchNorm statistics may be the cause"):
        soup = sw.torch.soup(members, AUGMENTED, HOLDOUT, **options)
    assert ([f.code for f in soup.findings], fair.batch_norm) == (["batch_norm"], "recomputed")


def test_a_run_that_is_still_improving_is_not_said_to_have_a_barrier():
    module = fitted(lambda: nn.Linear(64, 10), 0, TRAINING, steps=0)  # Its loss is convex.
    swa = sw.torch.SWA(module)
    fitted(lambda: module, 0, TRAINING, 40, lambda _: swa.update())
    with pytest.warns(UserWarning, match="the run was still improving"):
        assert swa.result(TRAINING, HOLDOUT).worse


def test_a_line_keeps_interpolated_statistics_where_recomputing_does_harm(run):
    """The rows hold two of the ten classes, so their statistics are not those of training."""
    rows = TRAINING[0][TRAINING[1] < 2], TRAINING[1][TRAINING[1] < 2]
    states = run[2][::11]
    profile = sw.landscape.connectivity(states, rows, like=build(), steps=0).profile
    assert profile["line_loss"][4] == pytest.approx(loss_of_mean(states, rows), rel=1e-3)
