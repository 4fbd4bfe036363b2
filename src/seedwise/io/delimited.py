"""Delimited text, as people and spreadsheets save it."""

import csv
import re
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

import duckdb
import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.core.words import counted
from seedwise.io.cells import is_number, restored
from seedwise.io.headings import SAMPLE_LINES, has_header, title_lines
from seedwise.io.limits import check_columns
from seedwise.io.opening import check_size, open_text

_DECIMAL_COMMAS_ONLY = re.compile(r"(?=.*[;\t])(?:[^,]|(?<=\d),(?=\d))*")


def read_delimited(path: Path) -> tuple[list[str] | None, Array, str]:
    """The header if there is one, rows x columns of stripped text, and the delimiter."""
    check_size(path, in_lines=True)
    delimiter = _delimiter(path)
    with open_text(path) as stream:
        reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
        stripped = ([restored(cell.strip()) for cell in row] for row in reader)
        lines = [(reader.line_num, row) for row in stripped if any(row)]
    if not lines:
        raise InputError(f"{path} is empty.", "Check that it is the right file.")
    lines = _as_one_column(lines, delimiter) or _split_on_spaces(lines) or lines
    width = Counter(len(row) for _, row in reversed(lines[:SAMPLE_LINES])).most_common(1)[0][0]
    lines = lines[title_lines([row for _, row in lines[:SAMPLE_LINES]], width) :]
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
    return (list(cells[0]), cells[1:], delimiter) if has_header(cells) else (None, cells, delimiter)


def _delimiter(path: Path) -> str:
    """DuckDB recognises the dialect. It is not left to read the rows: it skips ragged ones."""
    with open_text(path) as stream, tempfile.TemporaryDirectory() as scratch:
        lines = [line.rstrip("\r\n") for line in islice(stream, SAMPLE_LINES) if line.strip()]
        check_columns(
            path, max((line.count(mark) for line in lines[-1:] for mark in ",;\t"), default=0)
        )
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
