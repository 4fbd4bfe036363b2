"""Write a table as Parquet, or as CSV that is safe to open in a spreadsheet."""

import csv
import glob
import gzip
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from seedwise.core.errors import InputError, first_line
from seedwise.core.types import Location
from seedwise.io.atomic import replacing
from seedwise.io.opening import format_of
from seedwise.io.tables.cells import escape_formula
from seedwise.io.tables.files import OTHER_SPREADSHEETS, PARQUET, WORKBOOK

_NOT_WRITTEN = (
    *(*WORKBOOK, *OTHER_SPREADSHEETS, ".json", ".jsonl", ".npy", ".npz"),
    *(".zst", ".zip", ".bz2", ".xz"),
)


def write_table(frame: pd.DataFrame, location: Location) -> None:
    write_blocks([frame], location)


def write_blocks(frames: Iterable[pd.DataFrame], location: Location) -> None:
    """Write frames with the same columns as one table. Only one is in memory at a time."""
    if (suffix := format_of(Path(location))) in _NOT_WRITTEN:
        cause = f"seedwise does not write {suffix} files."
        raise InputError(cause, "Write a .csv or .parquet file.")
    with replacing(location) as scratch, duckdb.connect() as connection:
        write = _write_parquet if suffix in PARQUET else _write_text
        write(frames, scratch, connection)


def _write_parquet(
    frames: Iterable[pd.DataFrame], path: Path, connection: duckdb.DuckDBPyConnection
) -> None:
    parts = list[Path]()
    for frame in frames:
        parts.append(path.with_name(f"part_{len(parts)}_of_{path.name}"))
        with _disk_errors():
            connection.from_df(frame).write_parquet(str(parts[-1]))
    with _disk_errors():
        names = [glob.escape(str(part)) for part in parts]
        connection.read_parquet(names, hive_partitioning=False).write_parquet(str(path))


def _write_text(
    frames: Iterable[pd.DataFrame], path: Path, connection: duckdb.DuckDBPyConnection
) -> None:
    """DuckDB formats numbers several times faster than pandas, but cannot add to a file."""
    delimiter, part = (
        "\t" if format_of(path) == ".tsv" else ",",
        path.with_name(f"{path.name}.part"),
    )
    with gzip.open(path, "wb", 6) if path.suffix.lower() == ".gz" else path.open("wb") as stream:
        for place, frame in enumerate(frames):
            if place == 0:
                writer = csv.writer(
                    header := io.StringIO(), delimiter=delimiter, lineterminator="\n"
                )
                writer.writerow(escape_formula(str(name)) for name in frame)
                stream.write(header.getvalue().encode())
            columns = {f"c{i}": _as_written(column) for i, (_, column) in enumerate(frame.items())}
            with _disk_errors():
                rows = connection.from_df(pd.DataFrame(columns))
                rows.write_csv(str(part), sep=delimiter, header=False)
            stream.write(part.read_bytes())


def _as_written(column: pd.Series) -> pd.Series:
    """Numbers as they are, and anything else as text that no spreadsheet will run."""
    if column.dtype.kind in "iuf":
        return column
    codes, cells = pd.factorize(column.to_numpy(object))
    texts = [escape_formula(str(cell)) or None for cell in cells]
    return pd.Series(np.array([*texts, None], object)[codes], column.index, object)


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.IOException as error:  # Such as a full disk.
        raise OSError(first_line(error)) from error
    except duckdb.OutOfMemoryException as error:
        raise MemoryError("while writing the table") from error
