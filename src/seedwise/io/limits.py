"""What a file may hold. Each check is made before any of it is kept in memory."""

import math
import zipfile
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.memory import check_memory
from seedwise.io.failures import DamagedFileError, parsing

MOST_TEXT = 4 * 10**9
MOST_LINE = 16 * 2**20
MOST_COLUMNS = 100_000
MOST_CELLS = 500_000_000

_MOST_COMPRESSION, _ALWAYS_ALLOWED = 250, 250 * 10**6
_SMALLER = "Give a sample of the rows, or fewer columns."


def check_text(path: Path, stream: IO[bytes], *, in_lines: bool) -> None:
    """One quick pass over the bytes, since a compressed file does not say how many it holds."""
    size, cells, stored = 0, 0, path.stat().st_size
    while size <= MOST_TEXT >= stored and (block := stream.read(MOST_LINE)):
        size, cells = size + len(block), cells + max(map(block.count, b",;\t|"))
        cells += (lines := max(block.count(b"\n"), block.count(b"\r")))
        if in_lines and len(block) == MOST_LINE and not lines:
            cause = f"{path} has a line of over {MOST_LINE // 2**20} MB."
            raise InputError(cause, "Check that it is a table.")
        _check_compression(path, size, stored)
        check_cells(path, cells)
    if max(size, stored) > MOST_TEXT:
        raise InputError(f"{path} holds over {MOST_TEXT // 10**9} GB of text.", _SMALLER)


def check_cells(path: Path, cells: int, bytes_each: int = 100) -> None:
    """By default a cell is Python text, in a list and in an array."""
    if cells > MOST_CELLS:
        raise InputError(f"{path} holds over {MOST_CELLS:,} cells.", _SMALLER)
    check_memory(cells * bytes_each, f"Reading {path}", _SMALLER)


def check_columns(path: Path, count: int) -> None:
    if count > MOST_COLUMNS:
        cause = f"{path} has {count:,} columns, and the limit is {MOST_COLUMNS:,}."
        raise InputError(cause, "Check that each row is on a line of its own.")


def check_archive(path: Path, what: str, stream: BinaryIO) -> None:
    """Of an npz, xlsx or skops file. Python's zipfile never gives more than an entry claims."""
    with parsing(path, what):
        archive = zipfile.ZipFile(stream)
    with archive:
        entries = archive.infolist()
        size = sum(entry.file_size for entry in entries)
        check_memory(size, f"Unpacking {path}", "Open it on a machine with more memory.")
        for entry in entries:
            if entry.filename.endswith(".npy"):
                with parsing(path, what):
                    array = archive.open(entry)
                with array:
                    check_array(path, what, array, entry.file_size)
            else:
                _check_compression(path, entry.file_size, entry.compress_size)


def check_array(path: Path, what: str, stream: IO[bytes], size: int) -> None:
    """NumPy sets aside whatever memory an npy header asks for."""
    formats = np.lib.format
    with parsing(path, what):
        first = formats.read_magic(stream) == (1, 0)
        read_header = formats.read_array_header_1_0 if first else formats.read_array_header_2_0
        shape, _, dtype = read_header(stream)
    claimed = math.prod(max(1, abs(side)) for side in shape) * max(1, dtype.itemsize)
    if not dtype.hasobject and claimed > (size if all(shape) else 2**16 * size):
        raise DamagedFileError(
            f"{path} claims an array of shape {shape}, but holds only {size:,} bytes.",
            "It is damaged or cut short: save it again.",
        )


def _check_compression(path: Path, size: int, stored: int) -> None:
    if size > max(_ALWAYS_ALLOWED, _MOST_COMPRESSION * stored):
        cause = f"{path} unpacks to over {_MOST_COMPRESSION} times its size."
        raise InputError(cause, "If it really is a table, unpack it first.")
