"""Read and write tables."""

import csv
import glob
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TypeAlias

import duckdb
import numpy as np
import pandas as pd

from seedwise.core.errors import InputError, check_choice, first_line
from seedwise.core.types import Array, Location
from seedwise.io.atomic import replacing
from seedwise.io.failures import damaged_file
from seedwise.io.limits import check_cells, check_columns
from seedwise.io.opening import TEXT_ERRORS, format_of, reading
from seedwise.io.tables.cells import escape_formula, is_number
from seedwise.io.tables.delimited import read_delimited
from seedwise.io.tables.raw import RawTable

PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm")
DELIMITED = (".csv", ".tsv", ".txt")

_LONG_INTEGER = re.compile(r"UBIGINT|U?HUGEINT|DECIMAL\((1[6-9]|[23]\d),0\)")
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
_NOT_WRITTEN = (*WORKBOOK, *_OTHER_SPREADSHEETS, ".json", ".jsonl", ".npy", ".npz", ".zst")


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
    check_choice("decimal mark", decimal or ".", (".", ","))
    if format_of(path) in _OTHER_SPREADSHEETS:
        cause = f"{path} is a spreadsheet in a format that seedwise does not read."
        raise InputError(cause, "Save it as xlsx, or as 'CSV UTF-8'.")
    if format_of(path) in PARQUET:
        with _reading_with_duckdb(path, "Parquet"), duckdb.connect() as connection:
            table = connection.read_parquet(glob.escape(str(path.resolve())))
            check_cells(path, math.prod(table.shape), bytes_each=24)
            frame = table.project(", ".join(map(_exact_column, table.columns, table.types))).df()
        return table_from_frame(path, frame)
    if format_of(path) in WORKBOOK:
        from seedwise.io.tables.workbooks import read_workbook

        (header, cells), delimiter = read_workbook(path, sheet), "\t"
    else:
        with _reading_with_duckdb(path, "CSV", csv.Error, *TEXT_ERRORS):
            header, rows, delimiter = read_delimited(path, decimal, encoding)
        cells = [*rows.T]
    names = header or [f"column {i + 1}" for i in range(len(cells))]
    used = [i for i, name in enumerate(names) if (header and name) or any(cells[i] != "")]
    names = [names[i] or _default_name(i, names) for i in used]
    columns = _by_name(path, names, [cells[i] for i in used])
    # Semicolons, or commas within numbers, suggest a locale whose decimal mark may be a comma.
    unsure = delimiter == ";" or (delimiter != "," and _has_number_commas(columns.values()))
    return RawTable(path, columns, header is not None, decimal, None if unsure else ".")


def _exact_column(name: str, kind: object) -> str:
    """SQL for a column, as text if it has whole numbers that may not fit 64 bits with a sign."""
    column = '"{}"'.format(name.replace('"', '""'))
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


def write_table(frame: pd.DataFrame, location: Location) -> None:
    """Write Parquet if the suffix says so, or else CSV that is safe to open in a spreadsheet."""
    with replacing(location) as scratch:
        if format_of(scratch) in PARQUET:
            try:
                with duckdb.connect() as connection:
                    connection.from_df(frame).write_parquet(str(scratch))
            except duckdb.IOException as error:  # Such as a full disk.
                raise OSError(first_line(error)) from error
            except duckdb.OutOfMemoryException as error:
                raise MemoryError(f"while writing {location}") from error
        elif format_of(scratch) in _NOT_WRITTEN:
            cause = f"seedwise does not write {format_of(scratch)} files."
            raise InputError(cause, "Write a .csv or .parquet file.")
        else:
            safe = frame.rename(columns=escape_formula)
            for name in safe.select_dtypes(exclude=["number", "bool"]):
                safe[name] = safe[name].map(
                    lambda cell: escape_formula(cell) if isinstance(cell, str) else cell
                )
            safe.to_csv(scratch, index=False, sep="\t" if format_of(scratch) == ".tsv" else ",")
