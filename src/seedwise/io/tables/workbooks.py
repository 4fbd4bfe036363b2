"""One sheet of an xlsx workbook."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from openpyxl import load_workbook

from seedwise.core.errors import InputError, unknown_choice
from seedwise.core.labels import label_key
from seedwise.core.types import Array
from seedwise.display.text import format_list
from seedwise.io.failures import damaged_file, parsing
from seedwise.io.limits import check_archive, check_cells
from seedwise.io.opening import reading
from seedwise.io.tables.cells import NUMBER_GAPS
from seedwise.io.tables.headings import has_header, title_lines
from seedwise.io.tables.raw import normalise_name

_Row = dict[int, str | float]
_WHAT = "an xlsx workbook"


def read_workbook(path: Path, name: str | None) -> tuple[list[str] | None, list[Array]]:
    """The header if there is one, and the columns: numbers where the cells are, or else text."""
    with reading(path, _WHAT, OSError), path.open("rb") as file:
        check_archive(path, _WHAT, file)
        with warnings.catch_warnings(action="ignore"):  # About styles and other things it drops.
            rows = _rows(path, file, name)
    places = sorted({place for row in rows for place in row})
    if not places:
        raise InputError(f"{path} is empty.", "Check that it is the right file.")
    check_cells(path, len(rows) * len(places))
    values = np.array([[row.get(place, "") for place in places] for row in rows], dtype=object)
    text = np.frompyfunc(lambda cell: cell if isinstance(cell, str) else label_key(cell), 1, 1)(
        values
    )
    start = title_lines(text, len(places))
    header = text[start].tolist() if has_header(text[start:]) else None
    start += header is not None
    return header, [*map(_typed, values[start:].T, text[start:].T)]


def _rows(path: Path, file: BinaryIO, name: str | None) -> list[_Row]:
    """A formula's result is kept apart from it, so a sheet with formulas is read twice."""

    def read(results: bool) -> tuple[list[_Row], set[str]]:
        rows, seen = [], set()
        with parsing(path, _WHAT):
            book = load_workbook(file, True, data_only=results)
        with closing(book):
            for cells in _filled(path, book[_chosen(path, book, name)]):
                rows.append({c.column: value for c in cells if (value := _value(path, c)) != ""})
                seen |= {c.coordinate for c in cells if results or c.data_type == "f"}
        return [*filter(None, rows)], seen

    rows, formulas = read(results=False)
    if formulas:
        rows, present = read(results=True)
        if unknown_results := formulas - present:
            raise InputError(
                f"{path}, cell {min(unknown_results)}, holds a formula without its result.",
                "Open the workbook in a spreadsheet and save it again.",
            )
    return rows


def _chosen(path: Path, book: Any, name: str | None) -> str:
    """The sheet of that name, or the only visible one with more than a line or two on it."""
    titles = [sheet.title for sheet in book.worksheets]
    if name is not None and len(titles) > 1:
        if not (
            found := [title for title in titles if normalise_name(title) == normalise_name(name)]
        ):
            raise unknown_choice(f"{path} has no sheet {name!r}.", name, titles)
        return str(found[0])
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if not visible:
        raise InputError(f"{path} has no visible sheet.", "Unhide the one that holds the table.")
    lines = {sheet.title: len([*islice(_filled(path, sheet), 3)]) for sheet in visible}
    tables = [title for title, count in lines.items() if count == max(lines.values())]
    if len(tables) > 1 and lines[tables[0]]:
        raise InputError(
            f"{path} has the sheets {format_list(tables, 8)}.", "Name one with --sheet."
        )
    return str(tables[0])


def _filled(path: Path, sheet: Any) -> Iterator[list[Any]]:
    """Each row's cells that hold something. A formula's empty text has a type of its own."""
    sheet.reset_dimensions()  # Some programs write wrong ones.
    with parsing(path, _WHAT):  # openpyxl parses each row only when it is asked for.
        for row in sheet.iter_rows():
            if cells := [c for c in row if c.value is not None or c.data_type == "str"]:
                yield cells


def _value(path: Path, cell: Any) -> str | float:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value).strip()
    if isinstance(value, float):
        return value
    try:
        number_format = cell.number_format
    except IndexError as error:
        raise damaged_file(
            path, _WHAT, f"the style of cell {cell.coordinate} is missing"
        ) from error
    if re.fullmatch("00+", number_format):
        return str(value).zfill(len(number_format))  # An id that is shown as 007.
    return str(value) if abs(value) >= 2**53 else value


def _typed(values: Array, text: Array) -> Array:
    words = np.array([isinstance(value, str) for value in values], bool)
    if words.all() or not {cell.lower() for cell in text[words]} <= NUMBER_GAPS:
        return text
    return np.where(words, np.nan, values).astype(float)
