import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax
from scipy.stats import levy_stable

import seedwise as sw

from tests import modules

measures = sw.landscape.path_measures


def test_the_functionals_known_values():
    assert measures([[3.0, 4.0]]).gamma == measures(np.ones((5, 2)), rho=1).gamma == 0
    for distance, rho in ((0.3, 1), (5, 2)):
        expected = min(distance, rho) / rho * np.sqrt(np.log(2))
        assert measures([[0.0], [distance]], rho).gamma == pytest.approx(expected)
    assert measures(np.eye(30), rho=1).gamma == pytest.approx(np.sqrt(np.log(30)))
    assert measures([0, 0, 0, 0, 1.0]).gamma == pytest.approx(np.sqrt(np.log(2)), 1e-3)


def test_the_functional_against_a_search_on_its_integral(rng):
    points = rng.normal(size=(5, 2)) * [[0.1], [0.1], [0.2], [1], [2]]
    inside = cdist(points, points)[:, None] <= (np.arange(4000)[:, None] + 0.5) / 4000 * 3

    def bound(logits):
        return np.sqrt(-np.log((inside @ softmax(logits)).clip(max=1))).mean(axis=1).max()

    best = minimize(bound, np.zeros(5), method="Nelder-Mead", options={"xatol": 1e-6}).fun
    assert measures(points, 3).gamma == pytest.approx(best, 2e-3)
    assert best < 0.99 * bound(np.zeros(5))


def test_a_levy_path_is_more_clustered_than_a_brownian_one(rng):
    levy, brownian = (
        np.mean([measures(steps.cumsum(axis=0)).gamma for steps in draws])
        for draws in (levy_stable.rvs(a, 0, size=(8, 120, 5), random_state=rng) for a in (1.5, 2))
    )
    assert levy < brownian


@pytest.mark.parametrize(("dimensions", "expected"), [(1, 0.97), (2, 2.0), (3, 3.01), (10, 7.2)])
def test_the_exponent_of_gaussian_steps(dimensions, expected, rng, monkeypatch):
    monkeypatch.setattr("seedwise.landscape.paths.MAX_POINTS", 50)
    found = measures(rng.normal(size=(20_000, dimensions)).cumsum(axis=0))
    assert found.exponent == pytest.approx(expected, 3 / np.sqrt(found.smallest))
    codes = ["path_cut", "exponent_is_a_floor"] if expected > 5 else ["path_cut"]
    assert [f.code for f in found.findings] == codes


def test_steps_that_give_no_exponent():
    assert measures(np.arange(100.0)).exponent is None
    assert measures(np.arange(100.0).repeat(2)).findings[0].code == "no_step"
    with pytest.raises(sw.InputError, match="NaN"):
        measures([0, np.nan])


def test_the_recorder_keeps_the_end_of_the_path():
    path, recorders = [], []

    def note(module):
        path.append(torch.nn.utils.parameters_to_vector(module.parameters()).detach().numpy())
        recorders[0].update() if recorders else recorders.append(sw.landscape.Recorder(module, 50))

    watched = modules.fitted(modules.mlp, 0, modules.halves()[0], 80, note)
    assert modules.state(watched) == modules.state(
        modules.fitted(modules.mlp, 0, modules.halves()[0], 80)
    )
    assert recorders[0].points.shape == (50, 1021)
    assert pdist(recorders[0].points) == pytest.approx(pdist(path[-50:]), 0.1)
    sketched, exact = measures(recorders[0]), measures(path[-50:])
    assert sketched.exponent == pytest.approx(exact.exponent, 1e-4)
    assert sketched.gamma == pytest.approx(exact.gamma, 0.03)


def test_an_array_needs_no_pytorch():
    code = "import sys, seedwise as sw; sw.landscape.path_measures([0, 1])\n"
    code += "sw.landscape.classify(1, 0, 1); assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_missing_pytorch_names_its_install_command():
    code = "import sys, seedwise as sw; sys.modules['torch'] = None; sw.landscape.sharpness"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert run.stderr.endswith("This needs PyTorch. Run: pip install torch\n")
