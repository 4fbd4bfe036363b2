"""A damaged file is refused with an ``InputError``, or gives what the sound file gives.

That holds for every format with a checksum. Without one, a changed digit cannot be detected, so
the damage must stay local: no record is lost, and all but the damaged ones are read unchanged.
"""

import contextlib
import gzip
import json
import re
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
from seedwise.io.pools import STORED_FIELDS
from seedwise.io.runs import load_run
from seedwise.io.tables.blocks import TableFile
from seedwise.io.tables.files import read_table
from seedwise.io.tables.writing import write_table
from seedwise.spectra.scores import read_scores
from seedwise.workflows.predict import predict_table

from tests.samples import table_for
from tests.toys import Toy
from tests.versions import needs_stored_models

pytestmark = needs_stored_models

STORED = Path(__file__).parent / "stored"
X = np.arange(24.0).reshape(8, 3) ** 2


# Each reader returns what it read as a dict of records, such as one for each row.


def predictions(name):
    def read(folder):
        pool = sw.read([folder / name, folder / "sound.csv"])
        sw.stability(pool)
        frame = pd.DataFrame(pool.predictions[0, :, :2], pool.ids)
        # Parquet stores columns, so there one lost or inserted byte can shift a whole column.
        return frame.to_dict("dict" if name.endswith(".parquet") else "index")

    return read


def one_array(folder):
    pool = sw.read(folder / "all.npy")
    sw.stability(pool)
    return dict(enumerate(pool.predictions.reshape(-1, 2).tolist()))


def truth(folder):
    pool = sw.read([folder / "p.csv", folder / "sound.csv"], folder / "truth.csv")
    sw.compare(pool)
    return dict(zip(pool.ids, pool.y, strict=True))


def scores(folder):
    found = read_scores(read_table(folder / "scores.csv"), ["a", "b"], None, "family")
    return dict(enumerate(zip(*found, strict=True)))


def saved_pool(folder):
    pool = sw.Pool.load(folder / "pool.npz")
    sw.compare(pool)
    fields = {name: np.asarray(getattr(pool, name)).tolist() for name in STORED_FIELDS}
    return fields | {"models": len(pool.models or ())}


def run(folder):
    loaded = load_run(folder / "run")
    predict_table(loaded, TableFile(folder / "rows.csv"), folder / "scored.csv")
    frame = pd.read_csv(folder / "scored.csv")
    return {
        "probabilities": frame["p_yes"].tolist(),
        "training": loaded.training_keys.tolist(),
    }


def checkpoint(folder):
    pool = sw.train(Toy("."), X, X[:, 0], X, 2, "seed", checkpoint=folder / "kept")
    from_models = [model.predict(X) for model in pool.models]
    return dict(enumerate(np.round([*pool.predictions, *from_models], 6).tolist()))


def weights(folder):
    by_tensor = {}
    for layer in sw.spectra.analyze(folder / "model").to_dict()["layers"]:
        by_tensor.setdefault(layer["name"].split(".")[0], []).append(layer)
    return by_tensor


READERS = {
    **{
        f"p.{s}": predictions(f"p.{s}")
        for s in ("csv", "csv.gz", "xlsx", "parquet", "json", "jsonl", "npz")
    },
    "all.npy": one_array,
    "truth.csv": truth,
    "scores.csv": scores,
    "pool.npz": saved_pool,
    **{f"run/{name}": run for name in ("run.json", "rows.npz", "model.skops")},
    "kept/member_0.seed.npz": checkpoint,
    **{
        f"model/{n}": weights
        for n in ("1.safetensors", "model.safetensors.index.json", "config.json")
    },
}
NO_CHECKSUM = (".csv", ".parquet", "p.json", ".jsonl", ".npy", ".safetensors", "config.json")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rng = np.random.default_rng(0)
    with contextlib.chdir(tmp_path_factory.mktemp("sound")):
        scores, ids = rng.dirichlet([1, 1], 6).round(2), list("uvwxyz")
        frame = pd.DataFrame({"id": ids, "p_a": scores[:, 0], "p_b": scores[:, 1]})
        write_table(frame.assign(p_a=scores[:, 1], p_b=scores[:, 0]), "sound.csv")
        for name in ("p.csv", "p.parquet"):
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


@pytest.fixture(scope="module")
def changed_records(folder):
    """Read ``data`` in place of a file, and name the records that differ. None do if refused."""
    with warnings.catch_warnings(action="ignore"):
        expected = {name: read(folder) for name, read in READERS.items()}

    def compare(name, data):
        sound = (folder / name).read_bytes()
        (folder / name).write_bytes(data)
        try:
            with warnings.catch_warnings(action="ignore"):
                found = READERS[name](folder)
        except sw.InputError:
            return set()
        finally:
            (folder / name).write_bytes(sound)
        assert len(found) >= len(expected[name]) > 1
        return {key for key, record in expected[name].items() if found.get(key) != record}

    return compare


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=25)
@given(
    st.floats(0, 1),
    st.sampled_from([0, 1, 3, 10**6]),
    st.sampled_from([*b'",;\n09-e[{\0\xff']),
    st.integers(0, 3),
)
def test_damaged_bytes(name, folder, changed_records, place, lost, byte, times):
    sound = (folder / name).read_bytes()
    at = int(place * len(sound))
    changed = changed_records(name, sound[:at] + bytes([byte] * times) + sound[at + lost :])
    touched = 2 if lost == 3 else 1  # Three bytes can straddle two records.
    assert len(changed) <= (touched if name.endswith(NO_CHECKSUM) else 0)


@pytest.mark.parametrize("name", ["p.npz", "pool.npz"])
def test_a_damaged_zip_directory_hides_no_array(name, folder, changed_records):
    """No checksum covers the directory, where a wrong length makes an entry swallow the rest."""
    sound = (folder / name).read_bytes()
    for entry in re.finditer(b"PK\1\2", sound):
        at = entry.start() + 33  # The high byte of the length of the entry's comment.
        assert not changed_records(name, sound[:at] + b"\xff" + sound[at + 1 :])


def test_an_inserted_byte_does_not_shift_an_array(folder, changed_records):
    sound = (folder / "all.npy").read_bytes()
    for at in range(120, 160):
        assert not changed_records("all.npy", sound[:at] + b" " + sound[at:])


def test_an_array_that_claims_less_than_it_holds(here):
    """Reading would stop before the end of the entry, which is where its checksum is checked."""
    np.savez("p.npz", predictions=np.zeros((3, 9000)))
    Path("p.npz").write_bytes(Path("p.npz").read_bytes().replace(b"(3, 9000)", b"(3, 1000)"))
    with pytest.raises(sw.InputError, match="longer than"):
        sw.read("p.npz")


ODD = [None, True, -1, 10**30, 0.5, "", "../x", [], [[]], [1, "a"], ["a", "a"], {}, {"a": 1}]


def change_one_field(mapping, data):
    """Drop a field, or give it a value of another kind. Return its name and the new mapping."""
    name = data.draw(st.sampled_from(sorted(mapping)))
    value = data.draw(st.sampled_from([..., *ODD]))
    return name, {k: v for k, v in (mapping | {name: value}).items() if v is not ...}


@pytest.mark.parametrize("name", [name for name in READERS if name.endswith(".json")])
@given(st.data())
def test_damaged_fields(name, folder, changed_records, data):
    _, fields = change_one_field(json.loads((folder / name).read_bytes()), data)
    changed = changed_records(name, json.dumps(fields).encode())
    # Each setting in a model's config says how to read one of its tensors.
    assert len(changed) <= (1 if name.endswith("config.json") else 0)


@pytest.mark.parametrize("name", [name for name in READERS if name.endswith(".npz")])
@given(st.data())
def test_damaged_arrays_and_descriptions(name, folder, changed_records, data):
    """The checksums are valid here, so the edited field may be read as it is. No other changes."""
    with np.load(folder / name) as archive:
        arrays = dict(archive)
    described = next((key for key in arrays if key.startswith("seedwise")), None)
    if described and data.draw(st.booleans()):
        field, description = change_one_field(json.loads(arrays[described].item()), data)
        arrays[described] = json.dumps(description)
    else:
        field, arrays = change_one_field(arrays, data)
    np.savez(folder / "scratch.npz", **arrays)
    assert changed_records(name, (folder / "scratch.npz").read_bytes()) <= {field}
