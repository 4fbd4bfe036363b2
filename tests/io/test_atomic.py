"""A full disk or a kill leaves the earlier output whole."""

import errno
import os
import shutil
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

from seedwise.io.atomic import consistent_folder, replacing_all
from seedwise.io.tables.writing import write_table

OLD, NEW = {"a": "old", "b": "old", "gone": "old"}, {"a": "new", "b": "new", "c": "new"}


def write(folder, files):
    with replacing_all(folder, ["a", "b", "c", "gone"]) as staged:
        for name, text in files.items():
            (staged / name).write_text(text)


def held(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def test_at_every_step_a_kill_leaves_one_whole_writing(here, monkeypatch):
    write(here / "run", OLD)
    states = []

    def record_states(move):
        def step(*paths):
            move(*paths)
            states.append(shutil.copytree(here / "run", here / f"killed_{len(states)}"))

        return step

    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(os, name, record_states(getattr(os, name)))
        write(here / "run", NEW)
    assert [held(consistent_folder(state)) for state in states] == [OLD] * 4 + [NEW]
    write(states[2], NEW)
    assert (consistent_folder(states[2]), held(states[2])) == (states[2], NEW)


@pytest.mark.parametrize("failing", range(3))
def test_a_failed_move_is_undone(failing, here, monkeypatch):
    write(here / "run", OLD)
    (here / "run/mine").write_text("mine")
    calls, replace = count(), os.replace

    def full(*paths):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(*paths)

    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(OSError, match="No space"):
        write(here / "run", NEW)
    assert held(here / "run") == OLD | {"mine": "mine"}
    assert len([*(here / "run").iterdir()]) == 4


@pytest.mark.parametrize("name", ["p.csv", "p.parquet"])
def test_a_write_that_runs_out_of_room(name, here, rng):
    resource = pytest.importorskip("resource")
    Path(name).write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_table(pd.DataFrame({"p": rng.random(200_000)}), name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert held(here) == {name: "earlier"}


def test_a_private_file_stays_private(here):
    Path("p.csv").touch(0o600)
    write_table(pd.DataFrame({"p": [1]}), "p.csv")
    assert Path("p.csv").stat().st_mode & 0o777 == 0o600
