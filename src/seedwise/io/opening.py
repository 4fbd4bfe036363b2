"""Open users' files, and turn a reader's failure into an error that names the file."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from seedwise.core.errors import InputError, first_line
from seedwise.core.types import Array


def format_of(path: Path) -> str:
    """The suffix in lower case, looking past ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_text(path: Path) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    stream: TextIO = opener(path, "rt", encoding="utf-8-sig", newline="")
    return stream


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
    with reading(path, "NumPy arrays without pickled objects"):
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            return dict(loaded)


def check_version(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise InputError(
            f"{path} has format version {version}, and this seedwise reads up to {newest}.",
            "Upgrade seedwise.",
        )
