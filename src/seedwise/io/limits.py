"""Limits on the size of input files, which are checked before a file is read into memory."""

import math
import os
import struct
import zipfile
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.memory import check_memory
from seedwise.io.failures import DamagedFileError, damaged_file, parsing

MAX_TEXT = 4 * 10**9
MAX_LINE = 16 * 2**20
MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000

_MAX_COMPRESSION, _ALWAYS_ALLOWED = 250, 250 * 10**6
_ZIP_END = struct.Struct("<4s6xH10x")
_SMALLER = "Give a sample of the rows, or fewer columns."


def check_text(path: Path, stream: IO[bytes], *, in_lines: bool) -> None:
    """Check the size of a text file in one quick pass, since a gzip file does not reliably give it.

    With ``in_lines``, the length of a line is limited too.
    """
    size, cells, stored = 0, 0, path.stat().st_size
    while max(size, stored) <= MAX_TEXT and (block := stream.read(MAX_LINE)):
        lines = max(block.count(b"\n"), block.count(b"\r"))
        cells += lines + max(map(block.count, b",;\t|"))
        size += len(block)
        if in_lines and not lines:
            check_line(path, len(block))
        _check_compression(path, size, stored)
        check_cells(path, cells)
    if max(size, stored) > MAX_TEXT:
        raise InputError(f"{path} holds over {MAX_TEXT // 10**9} GB of text.", _SMALLER)


def check_line(path: Path, length: int) -> None:
    if length >= MAX_LINE:
        cause = f"{path} has a line of over {MAX_LINE // 2**20} MB."
        raise InputError(cause, "Check that it is a table.")


def check_cells(path: Path, cells: int, bytes_each: int = 100) -> None:
    """Refuse too many cells. The default size is that of a string held in a list and an array."""
    if cells > MAX_CELLS:
        raise InputError(f"{path} holds over {MAX_CELLS:,} cells.", _SMALLER)
    check_memory(cells * bytes_each, f"Reading {path}", _SMALLER)


def check_columns(path: Path, count: int) -> None:
    if count > MAX_COLUMNS:
        cause = f"{path} has {count:,} columns, and the limit is {MAX_COLUMNS:,}."
        raise InputError(cause, "Check that each row is on a line of its own.")


def check_archive(path: Path, what: str, stream: BinaryIO) -> None:
    """Check the sizes that an npz, xlsx or skops file declares. zipfile never unpacks more."""
    with parsing(path, what):
        archive = zipfile.ZipFile(stream)
    with archive:
        entries = archive.infolist()
        _check_entry_count(path, what, stream, len(entries))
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


def _check_entry_count(path: Path, what: str, stream: BinaryIO, found: int) -> None:
    """Compare with the count in the zip's end record: zipfile can skip entries after damage."""
    stream.seek(-_ZIP_END.size, os.SEEK_END)
    signature, declared = _ZIP_END.unpack(stream.read())
    if signature == b"PK\5\6" and found < declared < 0xFFFF:  # 0xFFFF stands for a ZIP64 count.
        raise damaged_file(path, what, f"only {found} of its {declared} entries can be found")


def check_array(path: Path, what: str, stream: IO[bytes], size: int) -> None:
    """Check an npy header against the file's ``size``.

    NumPy allocates whatever the header declares. It also ignores any further bytes, so it would
    misread an array into which bytes were inserted, and never reach a zip entry's checksum.
    """
    formats = np.lib.format
    with parsing(path, what):
        is_v1 = formats.read_magic(stream) == (1, 0)
        read_header = formats.read_array_header_1_0 if is_v1 else formats.read_array_header_2_0
        shape, _, dtype = read_header(stream)
    claimed = math.prod(max(1, abs(side)) for side in shape) * max(1, dtype.itemsize)
    if not dtype.hasobject and claimed > (size if all(shape) else 2**16 * size):
        raise DamagedFileError(
            f"{path} claims an array of shape {shape}, but holds only {size:,} bytes.",
            "It is damaged or cut short: save it again.",
        )
    if not dtype.hasobject and stream.tell() + math.prod(shape) * dtype.itemsize < size:
        cause = f"{path} is longer than its array of shape {shape}."
        raise DamagedFileError(cause, "It is damaged, or holds several arrays: save it again.")


def _check_compression(path: Path, size: int, stored: int) -> None:
    if size > max(_ALWAYS_ALLOWED, _MAX_COMPRESSION * stored):
        cause = f"{path} unpacks to over {_MAX_COMPRESSION} times its size."
        raise InputError(cause, "If it really is a table, unpack it first.")
