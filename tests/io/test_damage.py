"""Every reader either reads a damaged file or raises the one error that users are meant to see."""

import contextlib
import gzip
import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

import seedwise as sw
from seedwise.io.runs import load_run
from seedwise.io.tables.files import read_table, write_table
from seedwise.spectra.scores import read_scores
from seedwise.workflows.predict import predict_table

from tests.samples import table_for
from tests.toys import Toy

STORED = Path(__file__).parent / "stored"
X = np.arange(24.0).reshape(8, 3) ** 2


def predictions(name):
    return lambda folder: sw.stability(sw.read([folder / name, folder / "sound.csv"]))


def run(folder):
    return predict_table(load_run(folder / "run"), read_table(folder / "rows.csv"))


def checkpoint(folder):
    return [*sw.train(Toy("."), X, X[:, 0], X, 2, "seed", checkpoint=folder / "kept").models]


def weights(folder):
    return sw.spectra.analyze(folder / "model").to_json()


READERS = {
    **{
        f"p.{s}": predictions(f"p.{s}")
        for s in ("csv", "csv.gz", "xlsx", "parquet", "json", "jsonl", "npz")
    },
    "all.npy": lambda folder: sw.stability(sw.read(folder / "all.npy")),
    "truth.csv": lambda f: sw.compare(sw.read([f / "p.csv", f / "sound.csv"], f / "truth.csv")),
    "scores.csv": lambda f: read_scores(read_table(f / "scores.csv"), ["a", "b"], None, "family"),
    "pool.npz": lambda folder: sw.compare(sw.Pool.load(folder / "pool.npz")),
    **{f"run/{name}": run for name in ("run.json", "rows.npz", "model.skops")},
    "kept/member_0.seed.npz": checkpoint,
    **{
        f"model/{n}": weights
        for n in ("1.safetensors", "model.safetensors.index.json", "config.json")
    },
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rng = np.random.default_rng(0)
    with contextlib.chdir(tmp_path_factory.mktemp("sound")):
        scores, ids = rng.dirichlet([1, 1], 6).round(2), list("uvwxyz")
        frame = pd.DataFrame({"id": ids, "p_a": scores[:, 0], "p_b": scores[:, 1]})
        for name in ("sound.csv", "p.csv", "p.parquet"):
            write_table(frame, name)
        Path("p.csv.gz").write_bytes(gzip.compress(Path("p.csv").read_bytes(), mtime=0))
        frame.to_excel("p.xlsx", index=False)
        frame.to_json("p.jsonl", orient="records", lines=True)
        arrays = {"ids": ids, "classes": ["a", "b"], "predictions": scores.tolist()}
        Path("p.json").write_text(json.dumps(arrays))
        np.savez("p.npz", **arrays)
        np.save("all.npy", [scores, scores[::-1]])
        write_table(pd.DataFrame({"id": ids, "y": list("ababab")}), "truth.csv")
        Path("scores.csv").write_text("run,score,family\na,0.5,x\nb,0.7,y\n")
        write_table(table_for("churn", 10), "rows.csv")
        shutil.copy(STORED / "pool_1.npz", "pool.npz")
        shutil.copytree(STORED / "run_1", "run")
        shutil.copytree(STORED / "checkpoint_1", "kept")
        Path("model").mkdir()
        tensors = {"qkv.weight": (24, 8), "a.lora_A.weight": (2, 8), "a.lora_B.weight": (8, 2)}
        save_file(
            {n: rng.normal(size=s).astype("f2") for n, s in tensors.items()}, "model/1.safetensors"
        )
        index = {"weight_map": dict.fromkeys(tensors, "1.safetensors")}
        Path("model/model.safetensors.index.json").write_text(json.dumps(index))
        config = {
            "num_attention_heads": 2,
            "num_key_value_heads": 2,
            "lora_alpha": 4,
            "model_type": "a",
        }
        Path("model/config.json").write_text(json.dumps(config))
        yield Path.cwd()


@contextlib.contextmanager
def damaged(path, data):
    sound = path.read_bytes()
    path.write_bytes(data)
    try:
        with contextlib.suppress(sw.InputError), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        path.write_bytes(sound)


@pytest.mark.parametrize("name", READERS)
@pytest.mark.filterwarnings("ignore:.*(unpickle|saved by)")
def test_the_sound_file_is_read(name, folder):
    assert READERS[name](folder) is not None


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=25)
@given(
    st.floats(0, 1),
    st.sampled_from([0, 1, 3, 10**6]),
    st.sampled_from([*b'",;\n09-e[{\0\xff']),
    st.integers(0, 3),
)
def test_damaged_bytes(name, folder, place, lost, byte, times):
    sound = (folder / name).read_bytes()
    at = int(place * len(sound))
    with damaged(folder / name, sound[:at] + bytes([byte] * times) + sound[at + lost :]):
        READERS[name](folder)


ODD = [None, True, -1, 10**30, 0.5, "", "../x", [], [[]], [1, "a"], ["a", "a"], {}, {"a": 1}]


def changed(mapping, data):
    """One field is dropped, or gets a value of another kind."""
    name, value = (
        data.draw(st.sampled_from(sorted(mapping))),
        data.draw(st.sampled_from([..., *ODD])),
    )
    return {k: v for k, v in (mapping | {name: value}).items() if v is not ...}


@pytest.mark.parametrize("name", [name for name in READERS if name.endswith(".json")])
@given(st.data())
def test_damaged_fields(name, folder, data):
    text = json.dumps(changed(json.loads((folder / name).read_bytes()), data))
    with damaged(folder / name, text.encode()):
        READERS[name](folder)


@pytest.mark.parametrize("name", [name for name in READERS if name.endswith(".npz")])
@given(st.data())
def test_damaged_arrays_and_descriptions(name, folder, data):
    with np.load(folder / name) as archive:
        arrays = dict(archive)
    described = next((key for key in arrays if key.startswith("seedwise")), None)
    if described and data.draw(st.booleans()):
        arrays[described] = json.dumps(changed(json.loads(arrays[described].item()), data))
    else:
        arrays = changed(arrays, data)
    np.savez(folder / "scratch.npz", **arrays)
    with damaged(folder / name, (folder / "scratch.npz").read_bytes()):
        READERS[name](folder)
