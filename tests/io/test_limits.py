"""What is too large is refused unread, and a folder's links never lead out of it."""

import gzip
import io
import json
import shutil
import tracemalloc
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import seedwise as sw
from seedwise.io.runs import load_run
from seedwise.io.tables.files import read_table

from tests.toys import Toy

STORED = Path(__file__).parent / "stored"


def header(shape, descr="<f8"):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        stream, {"descr": descr, "fortran_order": False, "shape": shape}
    )
    return stream.getvalue() + bytes(64)


@pytest.mark.parametrize(
    "data", [header((2, 10**8, 2)), header((2, 10**15, 0)), header((2, 2), "<U100000000")]
)
def test_an_array_that_claims_more_than_it_holds(data, here):
    Path("a.npy").write_bytes(data)
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("predictions.npy", data)
    tracemalloc.start()
    for opener in (sw.read, sw.spectra.analyze):
        for name in ("a.npy", "a.npz"):
            with pytest.raises(sw.InputError, match="claims an array"):
                opener(name)
    with pytest.raises(sw.InputError, match="claims an array"):
        sw.Pool.load("a.npz")
    assert tracemalloc.get_traced_memory()[1] < 10**8
    tracemalloc.stop()


def test_a_safetensors_header_that_claims_more_than_it_holds(here):
    claim = json.dumps(
        {"w": {"dtype": "F32", "shape": [10**6] * 2, "data_offsets": [0, 4 * 10**12]}}
    )
    for length in (len(claim), 2**60):
        Path("w.safetensors").write_bytes(length.to_bytes(8, "little") + claim.encode())
        with pytest.raises(sw.InputError, match="cannot be read as safetensors"):
            sw.spectra.analyze("w.safetensors")


@pytest.mark.parametrize(
    ("limit", "text", "message"),
    [
        ("MAX_TEXT", "a,b\n" + "1,2\n" * 300, "GB of text"),
        ("MAX_CELLS", "a,b\n" + "1,2\n" * 600, "cells"),
        ("MAX_LINE", "a" * 3000, "a line of over"),
        ("MAX_COLUMNS", "1," * 1100 + "1\n", "columns"),
        ("_ALWAYS_ALLOWED", "a,b\n" + "1,2\n" * 10**5, "times its size"),
    ],
)
def test_the_limits_on_text(limit, text, message, here, monkeypatch):
    monkeypatch.setattr(f"seedwise.io.limits.{limit}", 1000)
    Path("t.csv.gz").write_bytes(gzip.compress(text.encode()))
    with pytest.raises(sw.InputError, match=message):
        read_table("t.csv.gz")


def test_a_table_that_cannot_fit_in_memory(here, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=100))
    Path("t.csv").write_text("a,b\n1,2\n")
    with pytest.raises(sw.InputError, match="this machine has"):
        read_table("t.csv")


@pytest.mark.parametrize("name", ["run.json", "model.skops", "rows.npz", "pool.npz"])
def test_a_link_out_of_a_run_folder(name, here):
    shutil.copytree(STORED / "run_1", "run")
    Path("run", name).rename(name)
    Path("run", name).symlink_to(here / name)
    with pytest.raises(sw.InputError, match="link to a file outside"):
        (sw.Pool.load if name == "pool.npz" else load_run)(Path("run"))


def test_a_link_out_of_a_checkpoint(here):
    Path("kept").mkdir()
    Path("kept/member_0.seed.npz").symlink_to(STORED / "checkpoint_1/member_0.seed.npz")
    X = np.arange(24.0).reshape(8, 3) ** 2
    with pytest.raises(sw.InputError, match="link to a file outside"):
        sw.train(Toy("."), X, X[:, 0], X, 3, "seed", checkpoint="kept")


def test_only_the_hubs_cache_may_link_weights_from_beside_their_folder(here):
    for folder in ("blobs", "snapshots/main", "plain"):
        Path(folder).mkdir(parents=True)
    np.save("blobs/1.npy", np.eye(9))
    for folder in ("snapshots/main", "plain"):
        Path(folder, "w.npy").symlink_to(here / "blobs/1.npy")
    assert len(sw.spectra.analyze("snapshots/main").layers) == 1
    with pytest.raises(sw.InputError, match="link to a file outside"):
        sw.spectra.analyze("plain")
