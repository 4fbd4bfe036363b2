"""Read a table in blocks of rows, so that memory does not grow with the file."""

import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from seedwise.core.types import Array
from seedwise.io.opening import format_of, open_text
from seedwise.io.tables import delimited, files
from seedwise.io.tables.raw import RawTable

_FIRST_CHARACTERS, _BLOCK_CHARACTERS = 2**18, 2**23
_FIRST_ROWS, _BLOCK_CELLS, _ROWS_IN_A_VECTOR = 2048, 2**21, 2048


@dataclass(frozen=True)
class TableFile:
    """A table's file, with the options of ``read_table``. A workbook is read as a single block."""

    path: Path
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    @cached_property
    def head(self) -> RawTable:
        """The first rows, with every column."""
        files.check_format(self.path, self.decimal)
        if format_of(self.path) in files.PARQUET:
            with files.open_parquet(self.path) as connection:
                frame = connection.view(files.ROWS).limit(_FIRST_ROWS).df()
            return files.table_from_frame(self.path, frame)
        return next(self.blocks((), ()))

    def blocks(self, numeric: Collection[str], text: Collection[str]) -> Iterator[RawTable]:
        """Every row, with at least these columns. Those in ``text`` keep their cells as written."""
        if format_of(self.path) in files.PARQUET:
            blocks = self._parquet_blocks({*numeric, *text})
        elif format_of(self.path) in files.WORKBOOK:
            blocks = iter([self._whole])
        else:
            blocks = self._delimited_blocks(numeric, text)
        rows = 0
        for block in blocks:
            block.rows_before = rows
            yield block
            rows += len(block)

    @cached_property
    def _whole(self) -> RawTable:
        return files.read_table(self.path, self.decimal, self.sheet, self.encoding)

    def _parquet_blocks(self, wanted: set[str]) -> Iterator[RawTable]:
        unwanted = set(self.head.names) - wanted
        with files.open_parquet(self.path) as connection:
            every = connection.view(files.ROWS).columns
            names = [files.quote_name(name) for name in every if name not in unwanted]
            rows = connection.execute(f"SELECT {', '.join(names)} FROM {files.ROWS}")
            vectors = max(1, _BLOCK_CELLS // (len(names) * _ROWS_IN_A_VECTOR))
            while len(frame := rows.fetch_df_chunk(vectors)):
                yield files.table_from_frame(self.path, frame)

    def _delimited_blocks(
        self, numeric: Collection[str], text: Collection[str]
    ) -> Iterator[RawTable]:
        """The first lines give the layout. pandas reads the others, if they are regular."""
        path = self.path
        with files.reading_delimited(path), open_text(path, self.encoding) as stream:
            start = delimited.read_delimited(path, stream, self.decimal, _FIRST_CHARACTERS)
            if not start.is_regular:
                yield self._whole
                return
            columns, delimiter, lines = [*start.cells.T], start.delimiter, start.lines
            first, used = files.table_from_cells(
                path, start.header, columns, delimiter, self.decimal
            )
            yield first
            places = {
                n: i for n, i in zip(first.names, used, strict=True) if n in {*numeric, *text}
            }
            table = first
            while block := delimited.read_lines(path, stream, _BLOCK_CHARACTERS):
                marks = {n: own for n in places if n in numeric and (own := table.mark_of(n))}
                mark = max(".,", key=[*marks.values()].count)
                as_text = [i for n, i in places.items() if n in text or marks.get(n) != mark]
                layout = _Layout(delimiter, len(columns), mark, [*places.values()], as_text)
                if (found := layout.parse(block)) is not None:
                    lines += block.count("\n")
                else:
                    texts = [*io.StringIO(block, newline="")]
                    rows = delimited.split_lines(texts, stream, delimiter, lines)
                    lines, rows = rows[-1][0], [(line, row) for line, row in rows if any(row)]
                    cells = delimited.to_cells(path, rows, len(columns), delimiter)
                    found = {place: cells[:, place] for place in places.values()}
                named = {name: found[place] for name, place in places.items()}
                if all(map(len, named.values())):
                    table = replace(first, columns=named, column_marks=marks)
                    yield table


@dataclass(frozen=True)
class _Layout:
    """How to parse lines with pandas. Columns are given by position."""

    delimiter: str
    width: int
    decimal: str
    wanted: list[int]
    as_text: list[int]

    def parse(self, block: str) -> dict[int, Array] | None:
        """The wanted columns. None for anything that pandas might read in its own way."""
        data = block.encode().rstrip(b"\r\n")
        if (rows := self._count_rows(data)) is None:
            return None
        decimal = "." if self.delimiter == "," else self.decimal
        as_text = self.as_text if decimal == self.decimal else self.wanted
        frame = pd.read_csv(
            io.BytesIO(data),
            sep=self.delimiter,
            names=range(self.width),
            usecols=self.wanted,
            dtype=dict.fromkeys(as_text, object),
            decimal=decimal,
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            low_memory=False,
        )
        columns = {place: _to_cells(frame[place]) for place in self.wanted}
        blank = np.ones(len(frame), bool)
        for column in columns.values():
            blank[blank] = (
                column[blank] == "" if column.dtype == object else np.isnan(column[blank])
            )
        return columns if len(frame) == rows and not blank.any() else None

    def _count_rows(self, data: bytes) -> int | None:
        """The number of rows, unless one has another number of cells or a stray quote."""
        codes, delimiter = np.frombuffer(data, np.uint8), ord(self.delimiter)
        marks = np.flatnonzero((codes == delimiter) | (codes == ord("\n")))
        if b"\0" in data:
            return None
        if b'"' in data:
            quotes = np.flatnonzero(codes == ord('"'))
            padded, edges = np.pad(codes, 1, constant_values=delimiter), [*b'"\r\n', delimiter]
            outside = np.append(padded[quotes[::2]], padded[quotes[1::2] + 2])
            if len(quotes) % 2 or not np.isin(outside, edges).all():
                return None
            marks = marks[np.searchsorted(quotes, marks) % 2 == 0]
        ends = np.append(np.flatnonzero(codes[marks] != delimiter), len(marks))
        return len(ends) if (np.diff(ends, prepend=-1) == self.width).all() else None


def _to_cells(column: pd.Series) -> Array:
    if column.dtype.kind in "iuf":
        return np.asarray(column.to_numpy())
    codes, cells = pd.factorize(column.to_numpy(object))
    return np.asarray(np.array([*(delimited.clean_cell(str(c)) for c in cells), ""], object)[codes])
