import json

import numpy as np
import pytest
from scipy.stats import ortho_group

import seedwise as sw
from seedwise.spectra.truncated import fit_truncated

from tests.oracles import spectra as oracle


def layers(source, *args, **options):
    return sw.spectra.analyze(source, *args, **options).layers


def layer(source, *args, **options):
    (row,) = layers(source, *args, **options)
    return row


@pytest.mark.parametrize("shape", [(300, 120), (40, 90), (12, 64), (19, 19), (24, 16, 3, 3)])
def test_weightwatchers_convention_is_its_exhaustive_search(shape, rng):
    for _ in range(5):
        weight = rng.standard_t(3, shape)
        slices = weight.reshape(*shape[:2], -1).transpose(2, 0, 1)
        expected = oracle.weightwatcher(slices, halved=len(shape) == 4)
        found = layer({"a.weight": weight, "a.other": weight}, "weightwatcher")
        assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-8)
        assert found["alpha_low"] < found["alpha"] < found["alpha_high"]


@pytest.mark.parametrize("shape", [(3000, 200), (200, 3000)])
def test_the_norms_are_those_of_a_dense_svd(shape, tailed):
    weight = tailed(*shape)
    values, found = np.linalg.svdvals(weight.astype(float)) ** 2, layer(weight)
    expected = {
        "log_norm": np.log10(values.sum()),
        "log_spectral_norm": np.log10(values[0]),
        "stable_rank": values.sum() / values[0],
        "alpha_weighted": found["alpha"] * np.log10(values[0]),
        "log_alpha_norm": np.log10(np.sum(values ** found["alpha"])),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(64, 64), (40, 300), (256, 128), (5000, 8)])
@pytest.mark.parametrize("law", ["standard_normal", "uniform"])
def test_noise_is_called_noise(shape, law, rng):
    draws = getattr(rng, law)(size=(60, *shape)) - (0.5 if law == "uniform" else 0)
    result = sw.spectra.analyze(list(draws))
    assert result.summary["noise"] >= 0.95
    assert result.summary["heavy_tailed"] <= 0.02
    assert "says nothing" in result.verdict[1]
    root = np.sqrt(shape).sum()
    assert np.median(result.layers["edge"]) == pytest.approx(draws.var() * root**2, rel=0.12)


def test_a_few_spikes_are_no_tail_and_a_huge_entry_is_a_trap(rng, tailed):
    noise = rng.standard_normal((300, 200))
    spiked = noise + 0.3 * rng.standard_normal((300, 2)) @ rng.standard_normal((2, 200))
    trapped = noise.copy()
    trapped[3, 5] = 80
    result = sw.spectra.analyze([noise, spiked, trapped, tailed(300, 200, 4)], traps=True)
    assert result.layers["verdict"].tolist() == ["noise", "spiked", "spiked", "heavy-tailed"]
    assert result.layers["spikes"].tolist()[:3] == [0, 2, 1]
    assert result.layers["traps"].tolist() == [0, 0, 1, 0]
    assert [f.code for f in result.findings] == ["traps"]
    assert trapped[3, 5] == 80
    assert sw.spectra.analyze(trapped).summary["traps"] is None


@pytest.mark.parametrize("alpha", [2, 3, 5])
def test_planted_tails_are_recovered_and_covered(alpha, rng):
    found = layers([np.diag(np.sqrt(rng.pareto(alpha - 1, 128) + 1)) for _ in range(100)])
    assert np.median(found["alpha"]) == pytest.approx(alpha, rel=0.05)
    assert np.mean((found["alpha_low"] < alpha) & (alpha < found["alpha_high"])) >= 0.9


def test_the_correction_takes_out_the_aspect_ratio(tailed):
    square, tall = (layers([tailed(q * 512, 512, 3) for _ in range(3)]) for q in (1, 8))
    assert square["alpha"].mean() > 3.3
    for found in (square, tall):
        assert found["alpha_corrected"].mean() == pytest.approx(3, abs=0.25)


@pytest.mark.parametrize("factor", [1e-4, 1e-30, 1e30])
def test_the_shape_does_not_depend_on_the_scale(factor, tailed):
    weight = tailed().astype(float)
    plain, scaled = layer(weight), layer(weight * factor)
    for name in ("alpha", "alpha_high", "alpha_corrected", "truncated_beta", "spikes", "verdict"):
        assert scaled[name] == pytest.approx(plain[name])


def test_rounding_to_8_bits_barely_moves_alpha(tailed):
    weights = [tailed(200, 200, 4) for _ in range(20)]
    rounded = [np.round(w / (step := np.abs(w).max() / 127)) * step for w in weights]
    before, after = layers(weights), layers(rounded)
    widths = before["alpha_high"] - before["alpha_low"]
    assert np.all(np.abs(before["alpha"] - after["alpha"]) < widths / 10)


@pytest.mark.parametrize(("beta", "rate"), [(1.5, 0.02), (0.3, 0.5), (-4, 2)])
def test_the_truncated_law_is_the_maximum_of_its_likelihood(beta, rate, rng):
    grid = np.geomspace(1, 2000, 100_000)
    mass = grid ** (1 - beta) * np.exp(-rate * grid)
    values = np.sort(rng.choice(grid, 3000, p=mass / mass.sum()))[::-1]
    fit = fit_truncated(values)
    expected = oracle.truncated(values[values >= fit.xmin] / fit.xmin)
    assert (fit.beta, fit.rate * fit.xmin) == pytest.approx(expected, rel=1e-3)
    assert fit.rate == pytest.approx(rate, rel=0.4)


def test_no_cut_off_is_found_where_the_tail_is_heavier_than_its_power_law():
    fit = fit_truncated(np.r_[1e3, ((np.arange(500) + 0.5) / 500) ** -0.4])
    assert (fit.rate, fit.beta) == (0, pytest.approx(3.4, abs=0.2))


def test_degenerate_layers_never_enter_the_mean(tailed, rng):
    good, broken = tailed(), tailed()
    broken[4, 4] = np.nan
    model = {"good": good, "zero": np.zeros((32, 32)), "nan": broken, "eye": np.eye(32, dtype=int)}
    model["orthogonal"] = ortho_group.rvs(64, random_state=0).astype(np.float16)
    model["thin"], model["product"] = tailed(96, 4), tailed(96, 3) @ tailed(3, 48)
    result = sw.spectra.analyze(model)
    assert result.summary["alpha"] == layer(good)["alpha"]
    assert result.layers["verdict"].tolist() == ["heavy-tailed", "flat", "flat", "low rank"]
    reasons = {row["name"]: row["reason"].split()[1] for row in result.left_out}
    assert reasons == {"zero": "zero", "nan": "NaN", "thin": "thin:"}
    assert json.loads(result.to_json())["layers"][1]["alpha"] is None
    assert "no alpha" in sw.spectra.analyze(np.eye(16)).verdict[1]
    with pytest.raises(sw.InputError, match="all zero"):
        sw.spectra.analyze(model["zero"])


def test_what_rounding_and_dead_rows_leave_is_no_tail(rng, tailed):
    collapsed = (rng.normal(size=(256, 4)) @ rng.normal(size=(4, 256))).astype(np.float16)
    dead = [rng.normal(size=shape) for shape in ((1024, 256), (256, 256), (256, 1024))]
    for matrix in dead:
        matrix[: len(matrix) // 5] = 0
    assert layers([collapsed, *dead])["verdict"].tolist() == ["low rank", "noise", "noise", "noise"]
    good, nearly = (
        tailed(),
        ortho_group.rvs(128, random_state=0) + 0.002 * rng.normal(size=(128, 128)),
    )
    assert sw.spectra.analyze([good, nearly]).summary["alpha"] == layer(good)["alpha"]
