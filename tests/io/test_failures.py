"""A failed read or write is given its true cause, and seedwise's own bugs are not disguised."""

import errno
import os
import shutil
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import seedwise as sw
from seedwise.cli import main
from seedwise.io.checkpoints import save_entry
from seedwise.io.runs import load_run
from seedwise.io.tables.blocks import TableFile
from seedwise.io.tables.files import read_table
from seedwise.io.tables.writing import write_table
from seedwise.workflows.predict import predict_table

from tests.samples import table_for
from tests.toys import Toy, fits

STORED = Path(__file__).parent / "stored"
X = np.arange(24.0).reshape(8, 3) ** 2
FIT = "fit t.csv --target churn -n 2 --model linear --strategy central --out run"

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(unpickle|saved by)"),
    pytest.mark.usefixtures("small_students"),
]


@pytest.fixture(autouse=True)
def table(here):
    table_for("churn", 80).to_csv("t.csv", index=False)


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def train(n=2):
    return sw.train(Toy("."), X, X[:, 0], X, n, "seed", checkpoint="kept")


def read_as(suffix):
    frame, name = pd.DataFrame({"a": [1.5, 2], "b": [3, 4]}), f"t.{suffix}"
    if suffix == "xlsx":
        frame.to_excel(name, index=False)
    elif suffix == "jsonl":
        frame.to_json(name, orient="records", lines=True)
        return sw.read(name)
    else:
        write_table(frame, name)
    return read_table(name)


def predict():
    return predict_table(load_run(STORED / "run_1"), TableFile(Path("t.csv")), Path("p.csv"))


@pytest.mark.parametrize(
    ("where", "call"),
    [
        ("seedwise.io.tables.delimited.has_header", lambda: read_as("csv")),
        ("seedwise.io.tables.files._to_array", lambda: read_as("parquet")),
        ("seedwise.io.tables.workbooks._cell_value", lambda: read_as("xlsx")),
        ("seedwise.io.predictions.arrays.table_from_frame", lambda: read_as("jsonl")),
        ("seedwise.core.pool.Pool.__init__", lambda: sw.Pool.load(STORED / "pool_1.npz")),
        ("seedwise.io.limits._check_compression", lambda: load_run(STORED / "run_1")),
        ("seedwise.io.models._untrusted", lambda: load_run(STORED / "run_1")),
        ("seedwise.io.models._untrusted", train),
        ("seedwise.io.checkpoints.Entry", lambda: (train(), train())),
    ],
)
def test_a_bug_is_not_blamed_on_the_file(where, call, monkeypatch):
    monkeypatch.setattr(where, raising(KeyError("bug")))
    with pytest.raises(KeyError, match="bug"):
        call()


@pytest.mark.parametrize(
    ("where", "call"),
    [
        ("csv.reader", lambda: read_table("t.csv")),
        ("numpy.lib.format.read_array", lambda: sw.Pool.load(STORED / "pool_1.npz")),
        ("skops.io.loads", lambda: sw.Pool.load(STORED / "pool_1.npz")),
        ("skops.io.loads", predict),
        ("sklearn.pipeline.Pipeline.predict_proba", predict),
        ("skops.io.dumps", train),
        ("skops.io.loads", train),
    ],
)
def test_running_out_of_memory_is_not_blamed_on_the_file(where, call, monkeypatch):
    monkeypatch.setattr(where, raising(MemoryError()))
    with pytest.raises(MemoryError):
        call()


@pytest.mark.parametrize("error", [duckdb.OutOfMemoryException(), OSError(errno.ENOMEM, "full")])
def test_other_ways_to_say_that_memory_ran_out(seedwise, monkeypatch, error):
    monkeypatch.setattr(duckdb, "connect", raising(error))
    assert "Memory ran out (while reading t.csv)" in seedwise(FIT).err


@pytest.mark.parametrize(
    ("error", "raised", "message"),
    [
        (MemoryError("no room"), MemoryError, "no room"),
        (OSError(errno.EIO, "Input/output error"), sw.InputError, "cannot be opened: Input/output"),
    ],
)
def test_a_whole_checkpoint_entry_is_never_trained_again(error, raised, message, monkeypatch):
    train()
    fits(".")
    with monkeypatch.context() as patch:
        patch.setattr("zipfile.ZipExtFile.read", raising(error))
        with pytest.raises(raised, match=message):
            train()
    train()
    assert not fits(".")


@pytest.mark.parametrize("name", ["p.csv", "p.npz"])
def test_a_full_disk_is_named(name, monkeypatch):
    for where in ("pathlib.Path.read_bytes", "numpy.savez"):
        monkeypatch.setattr(where, raising(OSError(errno.ENOSPC, "No space left on device")))
    write = sw.Pool(X).save if name == "p.npz" else partial(write_table, table_for("churn"))
    with pytest.raises(OSError, match="Free some space") as caught:
        write(name)
    assert (caught.value.errno, caught.value.filename) == (errno.ENOSPC, name)


@pytest.fixture
def make_read_only(monkeypatch):
    """Permission bits do not stop root, so the refusal comes from a mock."""

    def patch(folder):
        Path(folder).mkdir(exist_ok=True)
        mkdir = os.mkdir

        def refusing(path, *rest):
            if Path(folder).absolute() in Path(path).absolute().parents:
                raise OSError(errno.EROFS, "Read-only file system", str(path))
            mkdir(path, *rest)

        monkeypatch.setattr(os, "mkdir", refusing)

    return patch


@pytest.mark.parametrize(
    "line",
    [
        f"{FIT} --out frozen/run",
        f"{FIT} --out frozen",
        f"{FIT} --checkpoint frozen/kept",
        "audit t.csv --target churn --out frozen/a.html",
        "sources t.csv --target churn --out frozen/more/a.html",
        "predict run t.csv --out frozen/p.csv",
        "spectra w.npy --out frozen/a.html",
        "flips a.csv b.csv --out frozen/rows.csv",
    ],
)
def test_a_read_only_output_is_refused_before_any_work(seedwise, make_read_only, monkeypatch, line):
    make_read_only("frozen")
    monkeypatch.setattr("seedwise.io.tables.files.read_table", raising(AssertionError("too late")))
    result = seedwise(line)
    assert result.code == 2
    assert "Nothing can be written in" in result.err
    assert "Read-only file system" in result.err


def test_a_read_only_checkpoint_is_refused_only_if_members_are_missing(make_read_only):
    before = train().predictions
    fits(".")
    make_read_only("kept")
    np.testing.assert_array_equal(train().predictions, before)
    with pytest.raises(sw.InputError, match="Nothing can be written in"):
        train(3)
    assert not fits(".")


@pytest.mark.parametrize("second", ["", "--seed 1 --overwrite"])
def test_the_second_of_two_fits_into_one_folder_is_told_of_the_first(seedwise, monkeypatch, second):
    codes = []
    monkeypatch.setattr("seedwise.cli.fit._UNSAVED_SECONDS", 0)

    def interrupted_by_another(path, entry):
        save_entry(path, entry)
        monkeypatch.setattr("seedwise.training.checkpoint.save_entry", save_entry)
        with pytest.raises(SystemExit) as stop:
            main(f"{FIT} {second}".split())
        codes.append(stop.value.code)

    monkeypatch.setattr("seedwise.training.checkpoint.save_entry", interrupted_by_another)
    first = seedwise(FIT)
    assert (first.code, codes) == (0, [2])
    assert "Another seedwise command is still running, and writes to run." in first.err
    assert not [*Path("run").glob(".*")]


def test_a_lock_left_by_a_killed_fit_is_no_obstacle(seedwise):
    shutil.copytree(STORED / "run_1", "run")
    Path("run/.seedwise-lock").touch()
    assert seedwise(f"{FIT} --overwrite").code == 0
