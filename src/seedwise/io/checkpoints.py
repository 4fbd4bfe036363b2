"""A checkpoint on disk: a folder with one npz file for each finished member."""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.kinds import KINDS
from seedwise.core.types import Array
from seedwise.io.atomic import SCRATCH, check_could_be_folder, replacing
from seedwise.io.opening import check_version, inside, load_archive, reading

VERSION = 1

_DESCRIPTION = "seedwise_member"


class Entry(NamedTuple):
    """What is stored of a member. ``model`` is in skops format, and empty if it has none."""

    description: Mapping[str, Any]
    predictions: Array
    model: bytes


def entry_path(folder: Path, member: str, varied: str) -> Path:
    return folder / f"{member}.{varied}.npz"


def entry_paths(folder: Path) -> list[Path]:
    check_could_be_folder(folder, "checkpoint")
    return sorted(folder.glob("member_[0-9]*.*.npz"))


def remove_entries(folder: Path) -> None:
    """Also what a kill left half written, and the folder unless it holds anything else."""
    for path in entry_paths(folder):
        path.unlink()
    for scratch in folder.glob(f"{SCRATCH}*"):
        shutil.rmtree(scratch)
    with suppress(OSError):
        folder.rmdir()


def save_entry(path: Path, entry: Entry) -> None:
    predictions = entry.predictions
    arrays: dict[str, Any] = {
        _DESCRIPTION: np.array(json.dumps({"version": VERSION, **entry.description})),
        "predictions": np.array(predictions.tolist())
        if predictions.dtype == object
        else predictions,
        "model": np.frombuffer(entry.model, np.uint8),
    }
    with replacing(path) as scratch, scratch.open("wb") as stream:
        np.savez(stream, **arrays)


def load_entry(path: Path) -> Entry:
    with reading(inside(path.parent, path.name), "a member of a checkpoint"):
        archive = load_archive(path)
        description = json.loads(archive[_DESCRIPTION].item())
        check_version(path, description["version"], VERSION)
        predictions, kind, classes = (
            archive["predictions"],
            description["kind"],
            description["classes"],
        )
        sound = (
            isinstance(description["run"], dict)
            and {"model", "converged", "not_stored"} <= description.keys()
            and kind in KINDS
            and (classes is None or predictions.shape[1:] == (len(classes),))
            and predictions.ndim > 0
            and (kind == "labels" or predictions.dtype.kind in "fiu")
        )
        if not sound:
            raise ValueError("its parts do not fit together")
        return Entry(description, predictions, archive["model"].tobytes())


def whole_entry(path: Path) -> Entry | None:
    """None for a file that is missing, or that a power cut or a bad copy left damaged."""
    try:
        return load_entry(path) if path.exists() else None
    except InputError as error:
        if error.__cause__ is not None and _damaged(path):
            return None
        raise


def _damaged(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return archive.testzip() is not None
    except BadZipFile:
        return True
    except Exception:  # Unreadable for another reason, which the first error names.
        return False
