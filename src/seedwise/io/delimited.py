"""Delimited text, as people and spreadsheets save it."""

import csv
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise
from pathlib import Path

import duckdb
import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.core.words import counted
from seedwise.io.cells import GAPS, is_number, restored
from seedwise.io.opening import open_text

_SAMPLE_LINES = 200
_DECIMAL_COMMAS_ONLY = re.compile(r"(?=.*[;\t])(?:[^,]|(?<=\d),(?=\d))*")


def read_delimited(path: Path) -> tuple[list[str] | None, Array, str]:
    """The header if there is one, rows x columns of stripped text, and the delimiter."""
    delimiter = _delimiter(path)
    with open_text(path) as stream:
        reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
        stripped = ([restored(cell.strip()) for cell in row] for row in reader)
        lines = [(reader.line_num, row) for row in stripped if any(row)]
    if not lines:
        raise InputError(f"{path} is empty.", "Check that it is the right file.")
    lines = _as_one_column(lines, delimiter) or _split_on_spaces(lines) or lines
    width = Counter(len(row) for _, row in reversed(lines[:_SAMPLE_LINES])).most_common(1)[0][0]
    lines = lines[_title_lines([row for _, row in lines[:_SAMPLE_LINES]], width) :]
    first = lines[0][1]
    if len(first) == width - 1:  # R gives the column of row names no header cell.
        first.insert(0 if any(row[-1] for _, row in lines[1:]) else width, "")
    for line, row in lines:
        if len(row) < width or any(row[width:]):
            raise InputError(
                f"{path}, line {line}, has {counted(len(row), 'cell')}, but the table has {width}.",
                f"Complete or remove that line, and quote any text that holds {delimiter!r}.",
            )
    cells = np.array([row[:width] for _, row in lines], dtype=object)
    return (
        (list(cells[0]), cells[1:], delimiter) if _has_header(cells) else (None, cells, delimiter)
    )


def _delimiter(path: Path) -> str:
    """DuckDB recognises the dialect. It is not left to read the rows: it skips ragged ones."""
    with open_text(path) as stream, tempfile.TemporaryDirectory() as scratch:
        lines = [line.rstrip("\r\n") for line in islice(stream, _SAMPLE_LINES) if line.strip()]
        # Decimal commas can outnumber the semicolons or tabs between them, and win.
        if lines and all(_DECIMAL_COMMAS_ONLY.fullmatch(line) for line in lines[len(lines) // 2 :]):
            lines = [line.replace(",", ".") for line in lines]
        sample = Path(scratch, "sample.csv")
        sample.write_text("\n".join(lines), encoding="utf-8")
        query = """SELECT Delimiter FROM sniff_csv(?, quote='"', escape='"', comment='',
            header=false, all_varchar=true, null_padding=true, strict_mode=false, parallel=false)"""
        with duckdb.connect() as connection:
            found = str(connection.execute(query, [str(sample)]).fetchall()[0][0])
    return found if any(found in line for line in lines) else ","


_Lines = list[tuple[int, list[str]]]


def _as_one_column(lines: _Lines, delimiter: str) -> _Lines | None:
    """A single column needs no quotes, so its decimal commas look like delimiters."""
    body = [row for _, row in lines[1:]]
    halves = all(len(row) <= 2 and row[-1].lstrip("-").isdigit() for row in body)
    if delimiter == "," and len(lines[0][1]) == 1 and halves:
        return [(line, [",".join(row)]) for line, row in lines]
    return None


def _split_on_spaces(lines: _Lines) -> _Lines | None:
    """What ``numpy.savetxt`` writes."""
    last = lines[-1][1]
    numbers = last[0].split()
    if (
        len(last) == 1
        and len(numbers) > 1
        and all(map(is_number, numbers))
        and not is_number(last[0])
    ):
        return [(line, " ".join(row).removeprefix("#").split()) for line, row in lines]
    return None


def _title_lines(rows: Sequence[list[str]], width: int) -> int:
    """How many lines stand above the header: those that are too short, or nearly empty."""
    for count, (row, below) in enumerate(pairwise(rows)):
        filled = sum(map(bool, row))
        title = len(row) < width - 1 or 2 * filled < width or (width > 1 and not any(row[1:]))
        heads_data = len(row) == width - 1 and any(map(is_number, below[1:]))
        if not title or heads_data or all(is_number(cell) for cell in row if cell):
            return count
    return 0


def _has_header(cells: Array) -> bool:
    """Files of predictions often have none, and pandas heads unnamed columns 0, 1, 2."""
    first, body = [cell for cell in cells[0] if cell], cells[1:]
    if not len(body):
        return True
    words = [cell for cell in first if not is_number(cell) and cell.lower() not in GAPS]
    if words:
        repeated = (cell in body[:, i] for i, cell in enumerate(cells[0]) if cell in words)
        return len(first) > 2 or not any(repeated)
    if len(set(first)) < len(first) or not all(cell.isdigit() for cell in first):
        return False
    if not cells[0, 0]:
        return True
    plain = np.array([[cell.isdigit() for cell in row] for row in body[:_SAMPLE_LINES]])
    return not plain.all(axis=1).any() and (len(first) > 1 or first == ["0"])
