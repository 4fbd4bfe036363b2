import copy
import math

import numpy as np
import pytest
import torch
from scipy.integrate import quad
from torch import nn
from torch.func import functional_call

import seedwise as sw
from seedwise import criteria
from seedwise.nets.modes import threads

from tests.modules import Residual, cnn, state

ROW = torch.zeros(1, 1, dtype=torch.double)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threads(1):
        yield


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Formula(nn.Module):
    def __init__(self, formula, *start):
        super().__init__()
        self.formula, self.theta = formula, nn.Parameter(torch.tensor(start, dtype=torch.double))

    def forward(self, x):
        return torch.stack(self.formula(*self.theta)).expand(len(x), -1)


class Odd(nn.Module):
    """Weights that are tied, reused, read outside their layer, frozen and recurrent."""

    def __init__(self):
        super().__init__()
        self.twice, self.read, self.frozen, self.steps = (nn.Linear(8, 8) for _ in range(4))
        self.frozen.requires_grad_(False)
        self.memory, self.out = nn.GRU(8, 8, batch_first=True), nn.Linear(8, 3, bias=False)

    def forward(self, x):
        hidden = self.memory(self.steps(x.reshape(-1, 8, 8)).tanh())[0][:, -1]
        hidden = self.twice(self.twice(hidden).tanh())
        return self.out(self.frozen(self.read(hidden).relu_() @ self.read.weight))


def tied_biases():
    layers = nn.LeakyReLU(inplace=True), nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4)
    layers[3].bias = layers[1].bias
    return nn.Sequential(*layers, nn.utils.parametrizations.spectral_norm(nn.Linear(4, 2)))


def jacobian(module, X):
    module = copy.deepcopy(module).double().eval()
    named = {name: p for name, p in module.named_parameters() if p.requires_grad}
    parts = torch.autograd.functional.jacobian(
        lambda *values: functional_call(
            module, dict(zip(named, values, strict=True)), X.double().clone()
        ).ravel(),
        tuple(named.values()),
    )
    return torch.cat([part.flatten(1) for part in parts], dim=1).numpy()


def smooth(inputs=3, width=12, outputs=2):
    return nn.Sequential(nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, outputs)).double()


def quartic(weights):
    a, b, c = weights["theta"]
    return (a**2 + 2 * b**2 + 3 * c**2) / 2 + a**4 / 4


@pytest.mark.parametrize(
    ("formula", "start", "y", "regulariser", "K", "iic"),
    [
        (lambda a, b: [b - a**2 / 2], (0.3, 0.5), [1], None, 2, 0),
        (
            lambda a, b, c: [b + a.sin(), c + a * b],
            (0.5,) * 3,
            [1, 1],
            quartic,
            0.6761286729,
            -0.4237629069,
        ),
        (lambda a, b: [a * b], (1.0, 1.5), [2], None, 2, 2.7725887222),
    ],
)
def test_cases_worked_by_hand(formula, start, y, regulariser, K, iic):
    solved = criteria.interpolate(
        Formula(formula, *start), ROW, [y], regulariser=regulariser, tolerance=1e-9
    )
    found = criteria.iic(solved.model, ROW, [y], regulariser=regulariser)
    assert (math.exp(len(y) * found.terms["curvature"]), found.value) == pytest.approx(
        (K, iic), abs=1e-6
    )
    assert (solved.converged, found.findings) == (True, ())
    assert solved.dual == pytest.approx(solved.primal)


def test_the_curvature_matches_quadrature():
    """On b = 1 - sin a and c = 1 - ab, the change of variables has a Jacobian of 1."""
    formula, tau = Formula(lambda a, b, c: [b + a.sin(), c + a * b], 0.5, 0.5, 0.5), 1e-4
    solved = criteria.interpolate(formula, ROW, [[1, 1]], regulariser=quartic, tolerance=1e-9)
    terms, centre = (
        criteria.iic(solved.model, ROW, [[1, 1]], regulariser=quartic).terms,
        solved.model.theta[0].item(),
    )

    def density(a):
        b = 1 - math.sin(a)
        return math.exp((solved.primal - quartic({"theta": (a, b, 1 - a * b)})) / tau)

    prior = (
        quad(lambda a: math.exp(-(a**2 / 2 + a**4 / 4) / tau), -1, 1, points=[0])[0]
        * 2
        * math.pi
        * tau
        / 6**0.5
    )
    integral = quad(density, centre - 0.3, centre + 0.3, points=[centre])[0] / prior
    assert -math.log(2 * math.pi * tau * integral) == pytest.approx(
        terms["sharpness"] + terms["curvature"], abs=1e-3
    )


def test_a_linear_module_is_the_linear_model_and_its_dual_is_the_kernel_form():
    X, y = torch.randn(6, 15).double(), torch.randn(6, 2).double()
    solved = criteria.interpolate(nn.Linear(15, 2, bias=False), X, y, tolerance=1e-9)
    np.testing.assert_allclose(solved.multipliers, torch.linalg.solve(X @ X.T, y), atol=1e-6)
    assert solved.dual == pytest.approx((solved.multipliers * y.numpy()).sum() / 2)
    assert criteria.iic(solved.model, X, y).terms == pytest.approx(
        criteria.iic(features=X, y=y).terms, abs=1e-6
    )
    own, plain = criteria.loo(solved.model, X, y), criteria.loo(features=X, y=y)
    np.testing.assert_allclose(own.rows.to_frame(), plain.rows.to_frame(), atol=1e-6)
    found = criteria.predictive_variance(solved.model, X, y, new=X.flip(1))
    np.testing.assert_allclose(
        found[:, 1], criteria.predictive_variance(features=X, y=y, new=X.flip(1)), rtol=1e-5
    )


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (Residual, (64,)),
        (cnn, (1, 8, 8)),
        (
            lambda: nn.Sequential(
                nn.Conv2d(2, 3, (3, 2), 2, 1, 2),
                nn.ReLU(True),
                nn.Conv2d(3, 3, 2, groups=3),
                nn.Flatten(),
            ),
            (2, 7, 7),
        ),
        (Odd, (64,)),
        (tied_biases, (4,)),
    ],
    ids=["linear", "convolutions", "strided and grouped", "general", "tied"],
)
def test_every_route_gives_the_dense_kernel(build, shape, chunked, monkeypatch):
    if chunked:
        monkeypatch.setattr("seedwise.criteria.networks.kernel._MAX_CELLS", 3000)
        monkeypatch.setattr("seedwise.criteria.networks.kernel._BAND_ROWS", 20)
    module, X = build().double(), torch.randn(7, *shape)
    before, J = state(module), jacobian(module, X)
    np.testing.assert_allclose(criteria.tangent_kernel(module, X), J @ J.T, atol=1e-10)
    assert (state(module), {p.grad for p in module.parameters()}) == (before, {None})


def test_attention():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    module, X = nn.Sequential(layer, nn.Flatten(), nn.Linear(24, 1)), torch.randn(5, 3, 8)
    J, found = jacobian(module, X), criteria.iic(module, X, X[:, 0, 0], curvature=False)
    assert found.terms["sharpness"] == pytest.approx(np.linalg.slogdet(J @ J.T)[1] / 5, abs=1e-4)


def test_linear_layers_never_take_the_general_route(monkeypatch):
    monkeypatch.delattr("seedwise.criteria.networks.kernel._add_general")
    assert criteria.tangent_kernel(Residual(), torch.randn(5, 64)).shape == (50, 50)


def test_a_softmax_has_one_free_output_fewer_and_class_numbers_are_one_hot():
    module, X = nn.Sequential(*smooth(outputs=3), nn.Softmax(1)), torch.randn(5, 3)
    found, J = criteria.iic(module, X, [0, 1, 2, 0, 1], curvature=False), jacobian(module, X)
    free = J.reshape(5, 3, -1)[:, :2].reshape(10, -1)
    assert found.terms["sharpness"] == pytest.approx(np.linalg.slogdet(free @ free.T)[1] / 10)
    assert found.details["condition"] == pytest.approx(np.linalg.cond(free @ free.T), rel=0.1)
    assert {f.code for f in found.findings} == {"not_interpolating", "not_stationary"}


def test_leave_one_out_refits_the_linearisation():
    start, module, X, y = smooth(), smooth(), torch.randn(6, 3).double(), torch.randn(6, 2).double()
    J, moved = (
        jacobian(module, X),
        nn.utils.parameters_to_vector(module.parameters())
        - nn.utils.parameters_to_vector(start.parameters()),
    )
    target = (y - module(X)).detach().numpy().ravel() + J @ moved.detach().numpy()
    expected = target[:2] - J[:2] @ np.linalg.lstsq(J[2:], target[2:])[0]
    twice = criteria.loo(module, torch.cat([X, X[:1]]), torch.cat([y, y[:1]]), start=start)
    np.testing.assert_allclose(twice.residuals[[0, 6]], [expected] * 2, rtol=1e-6)


@pytest.fixture(scope="module")
def solved():
    with torch.random.fork_rng():
        torch.manual_seed(1)
        start, X, y = smooth(width=20), torch.randn(8, 3), torch.randn(8, 2)
    return criteria.interpolate(start, X, y, start=start), X, y, start


def test_estimates_cover_the_exact_terms(solved):
    found, X, y, start = solved
    exact, hits = criteria.iic(found.model, X, y, start=start), []
    assert exact.details["along"] < 1e-3
    for seed in range(8):
        for name, options in {
            "curvature": {"curvature": "estimate"},
            "sharpness": {"memory": 0},
        }.items():
            low, high = criteria.iic(
                found.model, X, y, start=start, seed=seed, **options
            ).intervals[name]
            hits.append(low <= exact.terms[name] <= high)
    assert sum(hits) >= 14


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"regulariser": "input gradients"}, "minimum is degenerate"),
        (
            {"regulariser": lambda weights: weights["0.weight"].square().sum()},
            "minimum is degenerate",
        ),
        ({"regulariser": "weight norm"}, "not at a strict minimum"),
        ({"memory": 0}, "does not fit in memory"),
    ],
)
def test_the_curvature_is_withheld_with_its_reason(solved, options, cause):
    found = criteria.iic(solved[0].model, *solved[1:3], **options)
    assert found.terms["curvature"] is None
    assert any(cause in finding.message for finding in found.findings)
    assert "curvature withheld" in found.verdict[0]


def test_input_gradients_of_a_linear_module_are_its_weights():
    module, X = nn.Linear(9, 2), torch.randn(4, 9)
    found = criteria.iic(module, X, module(X).detach(), regulariser="input gradients")
    assert found.terms["regulariser"] == pytest.approx(
        math.log(module.weight.square().sum().item() / 2)
    )


def test_networks_are_ranked_on_a_scale_of_their_own(solved):
    found, X, y, start = solved
    ranking = criteria.rank(
        {"network": (found.model, start), "kernel": lambda A, B: (1 + A @ B.T) ** 3}, X, y
    )
    assert (len({*ranking.table["scale"]}), ranking.table["place"].tolist()) == (2, [1, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: criteria.iic(smooth(width=1), X, X[:, :2]), "8 weights for 20 targets"),
        (
            lambda X: criteria.iic(nn.Sequential(nn.Linear(3, 50), nn.Linear(50, 1)), X, X[:, 0]),
            "singular",
        ),
        (lambda X: criteria.iic(smooth(), X, X), "targets have shape"),
        (lambda X: criteria.iic(smooth(), X, X[:, :2], regulariser="distance"), "start="),
        (
            lambda X: criteria.loo(nn.BatchNorm1d(3, track_running_stats=False), X, X),
            "depends on the others",
        ),
        (lambda X: criteria.rank([smooth(), smooth()], X, X[:, :2]), "misses its targets"),
        (lambda X: criteria.iic(smooth(), X, X[:, :2], ridge=1), "network takes no 'ridge'"),
        (lambda X: criteria.loo(smooth(), y=X[:, :2], features=X), "network takes no 'features'"),
        (lambda X: criteria.bic(smooth(), X, X[:, :2]), "Use iic or loo"),
        (lambda X: criteria.loo(smooth(), X, X[:, :2], memory=10), "does not fit"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(sw.InputError, match=message):
        call(torch.randn(10, 3))
