"""Read delimited text, in the forms in which people and spreadsheets save it."""

import csv
import io
import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

import duckdb
import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.display.options import option
from seedwise.display.text import pluralise
from seedwise.io.failures import writing
from seedwise.io.limits import MAX_LINE, check_columns, check_line
from seedwise.io.tables.cells import is_number, unescape_formula
from seedwise.io.tables.headings import SAMPLE_LINES, count_title_lines, has_header

_DECIMAL_COMMAS_ONLY = re.compile(r"(?:[^,]|(?<=\d),(?=\d))*")
_DECIMAL_COMMA_NUMBER = re.compile(r"-?[\d.]*\d(,\d+)?")

_Lines = list[tuple[int, list[str]]]
"""Each line's number in the file, and its cells."""


class Delimited(NamedTuple):
    """The rows that a delimited file begins with, or all of them.

    Attributes:
        cells: Rows x columns of stripped text.
        lines: How many of the file's lines were read.
        is_regular: Whether any further lines are split at the delimiter, just as these were.
    """

    header: list[str] | None
    cells: Array
    delimiter: str
    lines: int
    is_regular: bool


def read_lines(path: Path, stream: TextIO, size: int) -> str:
    """About ``size`` characters, up to the end of a line."""
    text, rest = stream.read(size), stream.readline(MAX_LINE)
    check_line(path, len(rest))
    return text + rest


def split_lines(text: list[str], more: Iterable[str], delimiter: str, before: int = 0) -> _Lines:
    """Split lines into cells. If a quoted cell runs on past them, it is completed from ``more``."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(chain(text, more), delimiter=delimiter, skipinitialspace=True, strict=True)
    lines = []
    while reader.line_num < len(text):
        row = [*map(clean_cell, next(reader))]
        lines.append((before + reader.line_num, row))
    return lines


def clean_cell(cell: str) -> str:
    return unescape_formula(cell.strip())


def to_cells(path: Path, lines: _Lines, width: int, delimiter: str) -> Array:
    """Rows x columns. A line with too few or too many cells is an error."""
    for line, row in lines:
        if len(row) < width or any(row[width:]):
            raise InputError(
                f"{path}, line {line}, has {pluralise(len(row), 'cell')}, but the table "
                f"has {width}.",
                f"Complete or remove that line, and quote any text that holds {delimiter!r}.",
            )
    return np.array([row[:width] for _, row in lines], dtype=object).reshape(-1, width)


def read_delimited(path: Path, stream: TextIO, decimal: str | None, size: int = -1) -> Delimited:
    """Read the rows in about the first ``size`` characters, or by default all of them."""
    text = [*io.StringIO(read_lines(path, stream, size).removeprefix("\N{BOM}"), newline="")]
    text += islice(stream, max(0, SAMPLE_LINES - len(text)))
    delimiter = _detect_delimiter(path, text[:SAMPLE_LINES])
    every = split_lines(text, stream, delimiter)
    lines = [(line, row) for line, row in every if any(row)]
    if not lines:
        raise InputError(f"{path} is empty.", "Check that it is the right file.")
    irregular = _as_one_column(path, lines, delimiter, decimal) or _split_on_spaces(lines)
    lines = irregular or lines
    width = Counter(len(row) for _, row in reversed(lines[:SAMPLE_LINES])).most_common(1)[0][0]
    lines = lines[count_title_lines([row for _, row in lines[:SAMPLE_LINES]], width) :]
    if len(lines[0][1]) == width - 1:
        if _has_row_names([row for _, row in lines[1:]]):
            lines[0][1].insert(0, "")
        else:  # Each line but the header ends in a delimiter.
            width -= 1
    cells = to_cells(path, lines, width, delimiter)
    header = list(cells[0]) if has_header(cells) else None
    if width == 1:
        lines_and_missing = sorted(lines + _quoted_empty_lines(text, every))
        start = lines[0][0] if header else 0
        cells = np.array([row[:1] for line, row in lines_and_missing if line >= start], object)
    body = cells if header is None else cells[1:]
    return Delimited(header, body, delimiter, every[-1][0], width > 1 and not irregular)


def _detect_delimiter(path: Path, first_lines: list[str]) -> str:
    """Detect the delimiter with DuckDB. It does not read the rows, since it skips ragged ones."""
    with tempfile.TemporaryDirectory() as scratch:
        lines = [line.rstrip("\r\n") for line in first_lines if line.strip()]
        widths = [line.count(mark) for line in lines[-1:] for mark in ",;\t"]
        check_columns(path, max(widths, default=0))
        if _commas_are_in_cells(lines):  # DuckDB would mistake them for the delimiter.
            lines = [line.replace(",", ".") for line in lines]
        sample = Path(scratch, "sample.csv")
        with writing(sample):
            sample.write_text("\n".join(lines), encoding="utf-8")
        query = """SELECT Delimiter FROM sniff_csv(?, quote='"', escape='"', comment='',
            header=false, all_varchar=true, null_padding=true, strict_mode=false, parallel=false,
            max_line_size=?)"""
        with duckdb.connect() as connection:
            found = str(connection.execute(query, [str(sample), MAX_LINE]).fetchall()[0][0])
    return found if any(found in line for line in lines) else ","


def _commas_are_in_cells(lines: list[str]) -> bool:
    """Whether the lines are delimited by semicolons, tabs or bars, although they may hold commas.

    That is so if every comma is a decimal comma, or if a line such as the header has none.
    """
    body = lines[len(lines) // 2 :]
    # A bar is also common within cells, so the first line must have one too.
    marks = ";\t|" if lines and "|" in lines[0] else ";\t"
    marked = all(any(mark in line for mark in marks) for line in body)
    return (marked and all(map(_DECIMAL_COMMAS_ONLY.fullmatch, body))) or any(
        all(mark in line for line in body) and any(mark in top and "," not in top for top in lines)
        for mark in ";\t|"
    )


def _has_row_names(body: list[list[str]]) -> bool:
    """Whether the first column holds row names, for which R writes no header cell."""
    return _first_cells_differ(body) and 2 * sum(bool(row[-1]) for row in body) > len(body)


def _first_cells_differ(rows: list[list[str]]) -> bool:
    return len({row[0] for row in rows}) == len(rows)


def _quoted_empty_lines(text: list[str], lines: _Lines) -> _Lines:
    """The lines that hold only ``""``. In a single column they are missing values, not blank."""
    return [(line, row) for line, row in lines if text[line - 1].strip() == '""' and not any(row)]


def _as_one_column(path: Path, lines: _Lines, delimiter: str, decimal: str | None) -> _Lines | None:
    """Rejoin a single column of numbers that was split at its decimal commas, if this is one."""
    rows = [row for _, row in lines]
    body = rows[1:] if len(rows[0]) == 1 else rows
    if delimiter != "," or not all(_DECIMAL_COMMA_NUMBER.fullmatch(",".join(row)) for row in body):
        return None
    numbered = _first_cells_differ(rows)
    if len(rows[0]) == 1 or (decimal == "," and not numbered):
        return [(line, [",".join(row)]) for line, row in lines]
    if decimal is None and not numbered and any(len(row[-1]) > 1 for row in rows):
        raise InputError(
            f"{path} has no header, and {','.join(rows[0])!r} may be one number or two.",
            f"Give {option('decimal', ',')} for one, or {option('decimal', '.')} for two.",
        )
    return None


def _split_on_spaces(lines: _Lines) -> _Lines | None:
    """Split lines of numbers at their spaces, if they are as ``numpy.savetxt`` writes them."""
    last = lines[-1][1]
    words = last[0].split()
    if len(last) == 1 and len(words) > 1 and all(map(is_number, words)) and not is_number(last[0]):
        return [(line, " ".join(row).removeprefix("#").split()) for line, row in lines]
    return None
