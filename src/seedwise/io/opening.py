"""Open users' files, and turn a reader's failure into an error that names the file."""

import gzip
import io
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.display.options import option
from seedwise.io.failures import parsing
from seedwise.io.limits import MAX_LINE, check_archive, check_array, check_text

TEXT_ERRORS = (EOFError, zlib.error)
"""The exceptions, apart from OSError, by which gzip rejects a damaged file."""

_USUAL_ENCODINGS = ("utf-8", "utf-16le", "utf-16be", "windows-1252")
_NUMPY = "NumPy arrays without pickled objects"


def format_of(path: Path) -> str:
    """The suffix in lower case, looking past ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    """Open a table's file. By default it is UTF-8, or one of Excel's two other exports."""
    remedy = f"Name its encoding with {option('encoding')}, or save it as 'CSV UTF-8'."
    if (encoding := encoding or _usual_encoding(path)) is None:
        raise InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text.", remedy)
    with _open_bytes(path) as data:
        try:
            stream = io.TextIOWrapper(data, encoding, newline="")
        except LookupError as error:
            raise InputError(f"{path} cannot be read as {encoding}: {error}.", remedy) from error
        with stream:
            try:
                yield stream
            except UnicodeError as error:
                cause = f"{path} cannot be read as {encoding}: {error}."
                raise InputError(cause, remedy) from error


def _usual_encoding(path: Path) -> str | None:
    """The encoding of the first block of a file that is not plain ASCII."""
    with _open_bytes(path) as stream:
        blocks = iter(partial(stream.read, MAX_LINE), b"")
        if (data := next((block for block in blocks if not block.isascii()), None)) is None:
            return "utf-8"
        data += b"" if b"\0" in data else stream.readline(MAX_LINE)  # End at a whole character.
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    found = None if text.contains_replacement_characters else text.original_encoding
    # Windows-1252 takes nearly any bytes, and would garble UTF-8 that has a single bad one.
    garbles = found == "windows-1252" and not data.decode(errors="ignore").isascii()
    return found if found in _USUAL_ENCODINGS and not garbles else None


def check_text_size(path: Path, *, in_lines: bool) -> None:
    with _open_bytes(path) as stream:
        check_text(path, stream, in_lines=in_lines)


def _open_bytes(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def file_inside(folder: Path, name: str) -> Path:
    """A folder's file, refused if it is a link that leads out of it."""
    root = folder.resolve()
    # Hugging Face's cache links each snapshot's files to the blobs beside it.
    if root.parent.name == "snapshots" and (root.parents[1] / "blobs").is_dir():
        root = root.parents[1]
    if not Path(os.path.realpath(folder / name)).is_relative_to(root):
        raise InputError(
            f"{folder / name} is a link to a file outside {folder}, so it was not opened.",
            "Put a copy of the file in its place.",
        )
    return folder / name


@contextmanager
def reading(path: Path, what: str, *errors: type[Exception]) -> Iterator[None]:
    """Check that a file exists, and then report failures as ``parsing`` does."""
    if not path.is_file():
        problem = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}.", "Check the path.")
    with parsing(path, what, *errors):
        yield


def load_json(path: Path, what: str) -> Any:
    """Read a JSON file, or a JSON Lines file as a list. Either may be compressed."""
    with reading(path, what, *TEXT_ERRORS):
        check_text_size(path, in_lines=False)
    with parsing(path, what), io.TextIOWrapper(_open_bytes(path), "utf-8-sig") as stream:
        if format_of(path) == ".jsonl":
            return [json.loads(line) for line in stream if line.strip()]
        return json.load(stream)


def load_numpy(path: Path) -> Array | dict[str, Array]:
    """Memory-map an npy file, or read the arrays of an npz file."""
    with reading(path, _NUMPY, OSError), path.open("rb") as stream:
        if stream.read(2) == b"PK":
            return load_archive(path, _NUMPY)
        stream.seek(0)
        check_array(path, _NUMPY, stream, path.stat().st_size)
    with parsing(path, _NUMPY):
        return np.lib.format.open_memmap(path, "r")


def load_archive(path: Path, what: str) -> dict[str, Array]:
    """Read the arrays of an npz file."""
    with reading(path, what, OSError), path.open("rb") as stream:
        check_archive(path, what, stream)
        with parsing(path, what), np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            return {name: np.asarray(archive[name]) for name in archive}
