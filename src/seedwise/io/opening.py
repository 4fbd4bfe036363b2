"""Open users' files, and turn a reader's failure into an error that names the file."""

import gzip
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from seedwise.core.errors import InputError, first_line
from seedwise.core.types import Array
from seedwise.io.limits import check_archive, check_array, check_text


def format_of(path: Path) -> str:
    """The suffix in lower case, looking past ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_text(path: Path) -> TextIO:
    return io.TextIOWrapper(_open_bytes(path), "utf-8-sig", newline="")


def check_size(path: Path, *, in_lines: bool) -> None:
    with _open_bytes(path) as stream:
        check_text(path, stream, in_lines=in_lines)


def _open_bytes(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def inside(folder: Path, name: str) -> Path:
    """A folder's file, refused if it is a link that leads out of it."""
    root = folder.resolve()
    # Hugging Face's cache links each snapshot's files to the blobs beside it.
    root = (
        root.parents[1]
        if root.parent.name == "snapshots" and (root.parents[1] / "blobs").is_dir()
        else root
    )
    if not Path(os.path.realpath(folder / name)).is_relative_to(root):
        raise InputError(
            f"{folder / name} is a link to a file outside {folder}, so it was not opened.",
            "Put a copy of the file in its place.",
        )
    return folder / name


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Damaged files fail inside parsers in too many ways to list, so every failure is caught."""
    if not path.is_file():
        problem = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}.", "Check the path.")
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        remedy = "Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')."
        raise InputError(f"{path} is not UTF-8 text.", remedy) from error
    except Exception as error:
        cause = f"{path} cannot be read as {what}: {first_line(error)}."
        raise InputError(cause, "Check that the file is whole, and of that format.") from error


def load_numpy(path: Path) -> Array | dict[str, Array]:
    """An npy file, mapped and not yet read, or the arrays of an npz file."""
    with reading(path, "NumPy arrays without pickled objects"), path.open("rb") as stream:
        if stream.read(2) == b"PK":
            return load_archive(path)
        stream.seek(0)
        check_array(path, stream, path.stat().st_size)
        return np.lib.format.open_memmap(path, "r")


def load_archive(path: Path) -> dict[str, Array]:
    """An npz file's arrays. Its failures are for ``reading`` to name."""
    check_archive(path)
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
        return {name: np.asarray(archive[name]) for name in archive}


def check_version(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise InputError(
            f"{path} has format version {version}, and this seedwise reads up to {newest}.",
            "Upgrade seedwise.",
        )
