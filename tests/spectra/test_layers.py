"""Each kind of tensor gives the spectrum of the matrix that it stands for."""

from argparse import Namespace

import numpy as np
import pytest
import torch
from torch import nn

import seedwise as sw
from seedwise.spectra.matrices import find_matrices
from seedwise.spectra.weights import LazyTensor, Weights


def check(source, expected):
    result = sw.spectra.analyze(source)
    assert [(row["name"], row["part"]) for row in result.layers] == [*expected]
    for found, matrix in zip(result.eigenvalues, expected.values(), strict=True):
        matrix = torch.as_tensor(matrix).detach().double()
        values = np.linalg.svdvals(matrix.reshape(len(matrix), -1))[: len(found)] ** 2
        np.testing.assert_allclose(found, values, rtol=1e-5, atol=1e-9 * values[0])
    return result


def test_every_kind_of_layer_is_taken_or_listed():
    parts = {
        "embed": nn.Embedding(50_300, 16),
        "lstm": nn.LSTM(16, 12),
        "one": nn.Conv1d(16, 24, 5),
        "three": nn.Conv3d(4, 16, 3),
        "back": nn.ConvTranspose2d(16, 8, 3),
        "attention": nn.MultiheadAttention(16, 2),
        "norm": nn.BatchNorm1d(16),
        "normed": nn.utils.parametrizations.weight_norm(nn.Linear(16, 16)),
        "head": nn.Linear(16, 50_300),
    }
    model = nn.ModuleDict(parts)
    model.head.weight = model.embed.weight
    model.register_buffer("table", torch.randn(20, 20))
    qkv = zip(("query", "key", "value"), model.attention.in_proj_weight.chunk(3), strict=True)
    expected = {
        ("embed", ""): model.embed.weight,
        ("lstm.weight_ih_l0", ""): model.lstm.weight_ih_l0,
        ("lstm.weight_hh_l0", ""): model.lstm.weight_hh_l0,
        **{(name, ""): model[name].weight for name in ("one", "three", "back")},
        **{("attention.in_proj_weight", part): matrix for part, matrix in qkv},
        ("attention.out_proj", ""): model.attention.out_proj.weight,
    }
    left = {row["name"]: row["reason"] for row in check(model, expected).left_out}
    assert len(left) + 8 == len(model.state_dict())
    assert left["head.weight"] == "the same as embed.weight"
    assert "buffer" in left["table"]
    assert "factor" in left["normed.parametrizations.weight.original1"]


def test_experts_and_flax_kernels(rng):
    experts, kernel = rng.normal(size=(3, 20, 12)), rng.normal(size=(3, 3, 8, 16))
    expected = {("experts.down", f"expert {i}"): matrix for i, matrix in enumerate(experts)}
    expected["conv.kernel", ""] = kernel.reshape(-1, 16)
    check({"experts.down": experts, "conv": {"kernel": kernel}}, expected)


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "phi3"])
def test_fused_attention_is_split_as_the_model_splits_it(family, tmp_path):
    from transformers import AutoConfig, AutoModel

    sizes = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 1, "vocab_size": 40}
    more = {"num_key_value_heads": 2, "pad_token_id": 0} if family == "phi3" else {}
    model = AutoModel.from_config(
        AutoConfig.for_model(family, intermediate_size=48, **sizes, **more)
    )
    name, weight = next(
        pair for pair in model.named_parameters() if pair[1].shape in ((32, 96), (96, 32), (64, 32))
    )
    parts = {
        "gpt2": lambda: weight.split(32, dim=1),
        "gpt_neox": lambda: [part.flatten(0, 1) for part in weight.view(4, 24, 32).chunk(3, dim=1)],
        "phi3": lambda: weight.split([32, 16, 16]),
    }[family]()
    model.save_pretrained(tmp_path)
    for source in (model, tmp_path):
        layers = sw.spectra.analyze(source).layers
        found = layers["log_norm"][layers["name"] == name.removesuffix(".weight")]
        assert found == pytest.approx([part.square().sum().log10().item() for part in parts], 1e-4)


def test_a_fused_tensor_of_unknown_layout_is_reported(tailed):
    result = sw.spectra.analyze({"attention.qkv_proj.weight": tailed(64, 32)})
    assert [f.code for f in result.findings] == ["fused"]


@pytest.mark.parametrize(
    ("ending", "grid", "block", "unit"),
    [
        ("weight_scale", (), (192, 320), 1),
        ("weight_scale", (192, 1), (1, 320), 1),
        ("weight_scale", (192, 10), (1, 32), 1),
        ("weight_scale_inv", (2, 3), (128, 128), 1),
        ("scale", (320,), (192, 1), 1),
        ("SCB", (192,), (1, 320), 127),
    ],
)
def test_scales_are_applied(ending, grid, block, unit, rng):
    codes, scales = rng.integers(-127, 128, (192, 320), np.int8), np.array(rng.lognormal(size=grid))
    spread = np.kron(scales.reshape(-(-192 // block[0]), -1), np.ones(block))[:192, :320]
    model = {"a.weight": codes, f"a.{ending}": scales}
    assert not len(check(model, {("a", ""): codes * spread / unit}).left_out)


def test_zero_points_and_what_cannot_be_dequantised(rng):
    codes = rng.integers(0, 256, (32, 16), np.uint8)
    model = {"a.weight": codes, "a.weight_scale": np.array(0.1)}
    model |= {"a.weight_zero_point": np.array(128, np.uint8), "b.weight": codes}
    model |= {
        "c.qweight": codes.astype(np.int32),
        "d.weight": codes.view(np.int8),
        "d.weight_scale": np.ones(7),
    }
    result = check(model, {("a", ""): (codes - 128.0) * 0.1})
    assert [reason[:6] for reason in result.left_out["reason"]] == ["intege", "packed", "quanti"]


def test_an_adapter_gives_its_scaled_update(tailed, tmp_path):
    from safetensors.numpy import save_file

    down, up = tailed(4, 48), tailed(64, 4)
    file = tmp_path / "adapter_model.safetensors"
    save_file({"q.lora_A.weight": down, "q.lora_B.weight": up}, file)
    assert "not known" in check(file, {("q", "adapter"): up @ down}).findings[0].message
    (tmp_path / "adapter_config.json").write_text('{"lora_alpha": 16, "r": 4}')
    result = check(tmp_path, {("q", "adapter"): 4 * up @ down})
    assert result.layers["verdict"].tolist() == ["low rank"]
    kohya = {"q.lora_down.weight": down, "q.lora_up.weight": up, "q.alpha": np.array(2.0)}
    check(kohya, {("q", "adapter"): up @ down / 2})


def test_a_huge_layer_is_refused_unread():
    def first_row_only(start, stop):
        assert stop <= 20_000
        return np.ones(stop - start)

    found = find_matrices(Weights({"a": LazyTensor((20_000, 20_000), "real", 4, first_row_only)}))
    assert found.left_out == {"a": "too large: over 16,384 eigenvalues"}


def test_the_scales_of_packed_weights_are_no_layers(rng, tailed):
    scales, codes = rng.lognormal(size=(16, 64)), rng.integers(256, size=(16, 64), dtype=np.uint8)
    model = {"a.qweight": codes, "a.scales": scales, "b.weight": codes, "b.weight_scale": scales}
    check(model | {"c.weight": (plain := tailed())}, {("c", ""): plain})


def test_nothing_in_a_checkpoint_vanishes(tmp_path):
    long = nn.Sequential(nn.Conv1d(32, 32, 33))
    saved = {"model": long.state_dict(), "head": nn.Linear(9, 9).state_dict()}
    torch.save(saved | {"best": np.float64(0.9), "args": Namespace(lr=1)}, tmp_path / "a.pt")
    result = check(tmp_path / "a.pt", {("0", ""): long[0].weight})
    assert result.left_out["name"].tolist() == ["0.bias", "head"]
    mixed = {
        "list": np.eye(9).tolist(),
        "module": long,
        "lazy": nn.LazyLinear(9),
        "other": object(),
    }
    result = sw.spectra.analyze(mixed)
    assert result.layers["name"].tolist() == ["list", "module.0"]
    assert {"lazy.weight", "other"} < set(result.left_out["name"])
