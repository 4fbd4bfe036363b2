import json
import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import seedwise as sw
from seedwise.spectra.weights import open_weights

from tests.versions import needs

NARROW = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]


@pytest.fixture
def state(rng):
    names = ["embed.weight", "block.2.weight", "block.10.weight", "head.weight"]
    return {name: torch.tensor(rng.standard_t(3, (24, 16))).float() for name in names}


@pytest.mark.parametrize("name", [*NARROW, "float8_e8m0fnu", "float16", "int8"])
@needs("safetensors", "0.8", "earlier releases cannot write every type")
def test_every_bit_pattern_is_read_as_pytorch_reads_it(name, tmp_path):
    dtype = getattr(torch, name)
    bits = np.arange(256**dtype.itemsize).astype(f"i{dtype.itemsize}").reshape(16, -1)
    save_file({"w": (tensor := torch.tensor(bits).view(dtype))}, tmp_path / "w.safetensors")
    expected = tensor.float().numpy()
    for source in (tmp_path / "w.safetensors", {"w": tensor}):
        found = open_weights(source).tensors["w"].rows()
        np.testing.assert_array_equal(found, expected)
        numbers = ~np.isnan(expected)
        np.testing.assert_array_equal(np.signbit(found[numbers]), np.signbit(expected[numbers]))


def test_every_container_gives_the_same_layers_in_order_of_depth(state, here):
    save_file(state, "one.safetensors")
    torch.save({"model": state, "optimizer": {"m": torch.ones(9, 9)}, "epoch": 3}, "nested.pt")
    torch.save(state, "legacy.pth", _use_new_zipfile_serialization=False)
    np.savez("arrays.npz", **state)
    Path("shards").mkdir()
    places = {name: f"model-{i % 2}.safetensors" for i, name in enumerate(state)}
    for file in set(places.values()):
        save_file({n: t for n, t in state.items() if places[n] == file}, f"shards/{file}")
    Path("shards/model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    expected = sw.spectra.analyze(state).to_dict()["layers"]
    for source in ("one.safetensors", "nested.pt", "legacy.pth", "arrays.npz", "shards"):
        assert sw.spectra.analyze(source).to_dict()["layers"] == expected


def test_an_mlp_in_a_pipeline(rng):
    model = make_pipeline(StandardScaler(), MLPRegressor(hidden_layer_sizes=(16, 12), max_iter=2))
    with pytest.raises(sw.InputError, match="MLPRegressor holds no weights"):
        sw.spectra.analyze(model)
    result = sw.spectra.analyze(model.fit(rng.normal(size=(30, 10)), rng.normal(size=30)))
    assert result.layers["shape"].tolist() == ["10x16", "16x12"]


def test_a_file_needs_no_pytorch_and_is_never_whole_in_memory(tmp_path):
    file = tmp_path / "model.safetensors"
    save_file({"w": torch.randn(400_000, 64, dtype=torch.bfloat16)}, file)
    tracemalloc.start()
    sw.spectra.analyze(file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < file.stat().st_size / 3
    code = f"import sys, seedwise; seedwise.spectra.analyze({str(file)!r}); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    slow = {"torch", "scipy", "pandas", "sklearn", "matplotlib", "ml_dtypes"}
    assert slow.isdisjoint(loaded.stdout.split())


class Touch:
    def __reduce__(self):
        return Path.touch, (Path("touched"),)


def test_nothing_in_a_checkpoint_is_run(here):
    torch.save({"w": torch.ones(9, 9), "extra": Touch()}, "model.pt")
    np.save("objects.npy", np.array([Touch()]))
    Path("model.pkl").write_bytes(pickle.dumps(Touch()))
    for name in ("model.pt", "objects.npy", "model.pkl"):
        with pytest.raises(sw.InputError, match=name):
            sw.spectra.analyze(name)
    assert not Path("touched").exists()


def test_folders_that_are_not_one_checkpoint(state, here):
    Path("runs").mkdir()
    with pytest.raises(sw.InputError, match="no checkpoint"):
        sw.spectra.analyze("runs")
    for name in ("outside", "runs/a", "runs/b"):
        save_file(state, f"{name}.safetensors")
    with pytest.raises(sw.InputError, match="no index"):
        sw.spectra.analyze("runs")
    index = {"weight_map": {"a": "../outside.safetensors"}}
    Path("runs/model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(sw.InputError, match="its own folder"):
        sw.spectra.analyze("runs")


def test_a_name_goes_to_the_hub_but_a_mistyped_path_does_not(state, here, monkeypatch):
    requested = []

    def download(name, allow_patterns, ignore_patterns):
        requested.append(name)
        return here

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    save_file(state, "model.safetensors")
    Path("runs").mkdir()
    assert len(sw.spectra.analyze("owner/model-v1.5").layers) == 4
    for typo in ("runs/seed_1", "rnus/model.pt", "secret"):
        with pytest.raises(sw.InputError, match="does not exist"):
            sw.spectra.analyze(typo)
    assert requested == ["owner/model-v1.5"]
