"""Read one sheet of an xlsx workbook."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np
from openpyxl import load_workbook

from seedwise.core.errors import InputError, unknown_choice
from seedwise.core.labels import label_key, normalise_name
from seedwise.core.types import Array
from seedwise.display.options import option
from seedwise.display.text import format_list
from seedwise.io.failures import damaged_file, parsing
from seedwise.io.limits import check_archive, check_cells
from seedwise.io.opening import reading
from seedwise.io.tables.cells import marks_nan
from seedwise.io.tables.headings import count_title_lines, has_header

_Row = dict[int, str | float]
_WHAT = "an xlsx workbook"


def read_workbook(path: Path, name: str | None) -> tuple[list[str] | None, list[Array]]:
    """The header if there is one, and the columns, as floats if numeric and otherwise as text."""
    with reading(path, _WHAT, OSError), path.open("rb") as file:
        check_archive(path, _WHAT, file)
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles that it drops.
            rows = _read_rows(path, file, name)
    columns = sorted({column for row in rows for column in row})
    if not columns:
        raise InputError(f"{path} is empty.", "Check that it is the right file.")
    check_cells(path, len(rows) * len(columns))
    values = np.array([[row.get(column, "") for column in columns] for row in rows], dtype=object)
    to_text = np.frompyfunc(lambda cell: cell if isinstance(cell, str) else label_key(cell), 1, 1)
    text = to_text(values)
    start = count_title_lines(text, len(columns))
    header = text[start].tolist() if has_header(text[start:]) else None
    start = start if header is None else start + 1
    return header, [*map(_to_column, values[start:].T, text[start:].T)]


def _read_rows(path: Path, file: BinaryIO, name: str | None) -> list[_Row]:
    """Read the rows that are not empty.

    openpyxl gives either formulas or their stored results, so a sheet with formulas is read twice.
    """

    def read(results: bool) -> tuple[list[_Row], dict[str, Any]]:
        rows, seen = [], dict[str, Any]()
        with parsing(path, _WHAT):
            book = load_workbook(file, True, data_only=results)
        with closing(book):
            for cells in _filled_cells(path, book[_choose_sheet(path, book, name)]):
                values = {cell.column: _cell_value(path, cell) for cell in cells}
                rows.append({column: value for column, value in values.items() if value != ""})
                seen |= {c.coordinate: c.value for c in cells if results or c.data_type == "f"}
        return [*filter(None, rows)], seen

    rows, formulas = read(results=False)
    if formulas:
        rows, stored = read(results=True)
        unknown = [cell for cell in formulas if cell not in stored]
        zeros = [cell for cell in formulas if stored.get(cell) == 0]
        if len(zeros) == len(formulas) and _asks_to_be_calculated(path, file):
            unknown = zeros
        if unknown:
            raise InputError(
                f"{path}, cell {unknown[0]}, holds a formula without its result.",
                "Open the workbook in a spreadsheet, recalculate it and save it again.",
            )
    return rows


def _asks_to_be_calculated(path: Path, file: BinaryIO) -> bool:
    """XlsxWriter stores 0 for every formula, and sets a flag. openpyxl gives it as always set."""
    with parsing(path, _WHAT), ZipFile(file) as archive:
        parts = (name for name in archive.namelist() if name.endswith("workbook.xml"))
        return any(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(name)) for name in parts)


def _choose_sheet(path: Path, book: Any, name: str | None) -> str:
    """The title of the named sheet, or of the only visible one with more than a line or two."""
    titles = [sheet.title for sheet in book.worksheets]
    if name is not None and len(titles) > 1:
        found = [title for title in titles if normalise_name(title) == normalise_name(name)]
        if not found:
            raise unknown_choice(f"{path} has no sheet {name!r}.", name, titles)
        return str(found[0])
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if not visible:
        raise InputError(f"{path} has no visible sheet.", "Unhide the one that holds the table.")
    lines = {sheet.title: len([*islice(_filled_cells(path, sheet), 3)]) for sheet in visible}
    tables = [title for title, count in lines.items() if count == max(lines.values())]
    if len(tables) > 1 and lines[tables[0]]:
        remedy = f"Name one with {option('sheet')}."
        raise InputError(f"{path} has the sheets {format_list(tables, 8)}.", remedy)
    return str(tables[0])


def _filled_cells(path: Path, sheet: Any) -> Iterator[list[Any]]:
    """Yield each row's filled cells. A formula that gave empty text has the type ``"str"``."""
    sheet.reset_dimensions()  # Some programs write wrong ones.
    with parsing(path, _WHAT):  # openpyxl parses each row only when it is reached.
        for row in sheet.iter_rows():
            if cells := [c for c in row if c.value is not None or c.data_type == "str"]:
                yield cells


def _cell_value(path: Path, cell: Any) -> str | float:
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
        detail = f"the style of cell {cell.coordinate} is missing"
        raise damaged_file(path, _WHAT, detail) from error
    if re.fullmatch("00+", number_format):
        return str(value).zfill(len(number_format))  # An id that is shown as 007.
    return str(value) if abs(value) >= 2**53 else value


def _to_column(values: Array, text: Array) -> Array:
    """A column as floats if its only text marks missing values, and otherwise as text."""
    words = np.array([isinstance(value, str) for value in values], bool)
    if words.all() or not all(map(marks_nan, text[words])):
        return text
    return np.where(words, np.nan, values).astype(float)
