"""A checkpoint on disk: a folder with one npz file for each finished member."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np

from seedwise.core.kinds import KINDS
from seedwise.core.types import Array, Label
from seedwise.io.atomic import SCRATCH, check_could_be_folder
from seedwise.io.descriptions import check_fields, load_with_description, save_with_description
from seedwise.io.failures import DamagedFileError, damaged_file, parsing
from seedwise.io.opening import file_inside

VERSION = 1

TEACHER = "teacher"
"""A checkpoint inside a checkpoint, for a teacher and the fits that chose its settings."""

ALL_ROWS = "all_rows"
"""Another, in which ``seedwise fit`` keeps the fits that also have the hold-out's rows."""

_DESCRIPTION = "seedwise_member"
_FIELDS = {
    "run": dict,
    "model": str,
    "kind": str,
    "classes": list[Label] | None,
    "converged": bool,
    "not_stored": str | None,
}
_WHAT = "a member of a checkpoint"


class Entry(NamedTuple):
    """One stored member. ``model`` is in skops format, or empty if it could not be stored."""

    description: Mapping[str, Any]
    predictions: Array
    model: bytes


def entry_path(folder: Path, member: str, varied: str) -> Path:
    return folder / f"{member}.{varied}.npz"


def entry_paths(folder: Path) -> list[Path]:
    check_could_be_folder(folder, "checkpoint")
    return sorted(folder.glob("member_[0-9]*.*.npz"))


def remove_entries(folder: Path) -> None:
    """Delete the entries and any half-written files, and then the folder if it is empty."""
    for inner in (folder / TEACHER, folder / ALL_ROWS):
        if inner.is_dir():
            remove_entries(inner)
    for path in entry_paths(folder):
        path.unlink()
    for scratch in folder.glob(f"{SCRATCH}*"):
        shutil.rmtree(scratch)
    with suppress(OSError):
        folder.rmdir()


def save_entry(path: Path, entry: Entry) -> None:
    predictions = entry.predictions
    if predictions.dtype == object:
        predictions = np.array(predictions.tolist())
    arrays = {"predictions": predictions, "model": np.frombuffer(entry.model, np.uint8)}
    save_with_description(path, _DESCRIPTION, {"version": VERSION, **entry.description}, arrays)


def load_entry(path: Path) -> Entry:
    path = file_inside(path.parent, path.name)
    description, archive = load_with_description(path, _DESCRIPTION, _WHAT, VERSION)
    check_fields(description, _FIELDS, path, _WHAT)
    check_fields(archive, dict.fromkeys(["predictions", "model"], np.ndarray), path, _WHAT)
    predictions, kind, classes = archive["predictions"], description["kind"], description["classes"]
    consistent = (
        kind in KINDS
        and (classes is None or predictions.shape[1:] == (len(classes),))
        and predictions.ndim > 0
        and (kind == "labels" or predictions.dtype.kind in "fiu")
    )
    if not consistent:
        raise damaged_file(path, _WHAT, "its parts do not fit together")
    return Entry(description, predictions, archive["model"].tobytes())


def load_entry_if_intact(path: Path) -> Entry | None:
    """Load an entry. Give None if it is missing, or was damaged by a power cut or a bad copy."""
    try:
        return load_entry(path) if path.exists() else None
    except DamagedFileError:
        if _passes_checksums(path):  # An intact file of another program must not be overwritten.
            raise
        return None


def _passes_checksums(path: Path) -> bool:
    try:
        with parsing(path, _WHAT), ZipFile(path) as archive:
            return archive.testzip() is None
    except DamagedFileError:
        return False
