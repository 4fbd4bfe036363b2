"""Read a whole table."""

import csv
import glob
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path
from typing import TypeAlias

import duckdb
import numpy as np
import pandas as pd

from seedwise.core.errors import InputError, check_choice
from seedwise.core.types import Array, Location
from seedwise.io.failures import damaged_file
from seedwise.io.limits import check_cells, check_columns
from seedwise.io.opening import TEXT_ERRORS, check_text_size, format_of, open_text, reading
from seedwise.io.tables.cells import is_number
from seedwise.io.tables.delimited import read_delimited
from seedwise.io.tables.raw import RawTable

PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm")
DELIMITED = (".csv", ".tsv", ".txt")
ROWS = "file_rows"

_LONG_INTEGER = re.compile(r"UBIGINT|U?HUGEINT|DECIMAL\((1[6-9]|[23]\d),0\)")
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")


Reader: TypeAlias = Callable[[Path], RawTable]
"""``read_table``, with the user's options."""


def read_table(
    location: Location,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> RawTable:
    """Read a CSV, xlsx or Parquet file.

    Args:
        location: The file's path.
        decimal: The decimal mark of ambiguous numbers, such as 1,234.
        sheet: The sheet to read, if a workbook has several.
        encoding: That of a text file which is not UTF-8, UTF-16 or Windows-1252.
    """
    path = Path(location)
    check_format(path, decimal)
    if format_of(path) in PARQUET:
        with open_parquet(path) as connection:
            table = connection.view(ROWS)
            check_cells(path, math.prod(table.shape), bytes_each=24)
            frame = table.df()
        return table_from_frame(path, frame)
    if format_of(path) in WORKBOOK:
        from seedwise.io.tables.workbooks import read_workbook

        return table_from_cells(path, *read_workbook(path, sheet), "\t", decimal)[0]
    with reading_delimited(path):
        check_text_size(path, in_lines=True)
        with open_text(path, encoding) as stream:
            found = read_delimited(path, stream, decimal)
    return table_from_cells(path, found.header, [*found.cells.T], found.delimiter, decimal)[0]


def check_format(path: Path, decimal: str | None) -> None:
    check_choice("decimal mark", decimal or ".", (".", ","))
    if format_of(path) in OTHER_SPREADSHEETS:
        cause = f"{path} is a spreadsheet in a format that seedwise does not read."
        raise InputError(cause, "Save it as xlsx, or as 'CSV UTF-8'.")


def table_from_cells(
    path: Path,
    header: list[str] | None,
    cells: Sequence[Array],
    delimiter: str,
    decimal: str | None,
) -> tuple[RawTable, list[int]]:
    """A table of those columns that have a name or any content, and the positions of those."""
    names = header or [f"column {i + 1}" for i in range(len(cells))]
    used = [i for i, name in enumerate(names) if (header and name) or any(cells[i] != "")]
    names = [names[i] or _default_name(i, names) for i in used]
    columns = _by_name(path, names, [cells[i] for i in used])
    # Semicolons, or commas within numbers, suggest a locale whose decimal mark may be a comma.
    unsure = delimiter == ";" or (delimiter != "," and _has_number_commas(columns.values()))
    return RawTable(path, columns, header is not None, decimal, None if unsure else "."), used


@contextmanager
def open_parquet(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection in which the file is the view ``ROWS``."""
    with _reading_with_duckdb(path, "Parquet"), duckdb.connect() as connection:
        table = connection.read_parquet(glob.escape(str(path.resolve())))
        table.project(", ".join(map(_exact_column, table.columns, table.types))).create_view(ROWS)
        yield connection


def reading_delimited(path: Path) -> AbstractContextManager[None]:
    return _reading_with_duckdb(path, "CSV", csv.Error, *TEXT_ERRORS)


def quote_name(name: str) -> str:
    """A column's name in SQL."""
    return '"{}"'.format(name.replace('"', '""'))


def _exact_column(name: str, kind: object) -> str:
    """SQL for a column, as text if it has whole numbers that may not fit 64 bits with a sign."""
    column = quote_name(name)
    return f"{column}::VARCHAR AS {column}" if _LONG_INTEGER.fullmatch(str(kind)) else column


@contextmanager
def _reading_with_duckdb(path: Path, what: str, *errors: type[Exception]) -> Iterator[None]:
    with reading(path, what, duckdb.Error, *errors):
        try:
            yield
        except duckdb.OutOfMemoryException as error:
            raise MemoryError(f"while reading {path}") from error


def _default_name(position: int, taken: Sequence[str]) -> str:
    """The name that pandas gives to a column with an empty header cell."""
    names = (f"Unnamed: {position}" + (f".{copy}" if copy else "") for copy in count())
    return next(name for name in names if name not in taken)


def _has_number_commas(columns: Iterable[Array]) -> bool:
    return any("," in cell and is_number(cell) for c in columns if c.dtype == object for cell in c)


def table_from_frame(path: Path, frame: pd.DataFrame) -> RawTable:
    """Make a table from a data frame. A column of lists becomes one column for each entry."""
    names, columns = [], []
    for name, series in frame.items():
        name = "Unnamed: 0" if name == "__index_level_0__" else str(name).strip()
        if len(series) and isinstance(series.iloc[0], list | np.ndarray):
            try:
                entries = np.array(series.tolist(), dtype=float).T
            except (TypeError, ValueError, OverflowError) as error:
                detail = f"the lists in {name!r} are not numbers of one length"
                raise damaged_file(path, "a table", detail) from error
            names += [f"{name}[{i}]" for i in range(len(entries))]
            columns += list(entries)
        else:
            names.append(name)
            columns.append(_to_array(series))
    return RawTable(path, _by_name(path, names, columns))


def _to_array(series: pd.Series) -> Array:
    whole = pd.api.types.is_integer_dtype(series)
    if whole and not series.hasnans and (series < 2**63).all():
        return np.asarray(series.to_numpy(np.int64))
    numeric = pd.api.types.is_numeric_dtype(series) and not pd.api.types.is_bool_dtype(series)
    if numeric and not (whole and (series.abs() >= 2**53).any()):  # Floats would round long ids.
        return np.asarray(series.to_numpy(float, na_value=np.nan))
    if pd.api.types.infer_dtype(series) in ("string", "boolean"):
        codes, cells = pd.factorize(series)
        return np.asarray(np.array([*(str(cell).strip() for cell in cells), ""], object)[codes])
    pairs = zip(series.tolist(), series.isna(), strict=True)
    return np.array(["" if absent else str(value).strip() for value, absent in pairs], dtype=object)


def _by_name(path: Path, names: Sequence[str], columns: Sequence[Array]) -> dict[str, Array]:
    check_columns(path, len(names))
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(
            f"{path} has two columns named {repeated[0]!r}.",
            "Give the file a header line in which each column has its own name.",
        )
    return dict(zip(names, columns, strict=True))
