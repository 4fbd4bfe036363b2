"""An order of rows that follows from their content, and not from how they arrived."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse

from seedwise.core.containers import columns_of, is_rows, row_count, take_rows
from seedwise.core.errors import InputError
from seedwise.core.hashing import mixed, row_hashes
from seedwise.core.results import Finding
from seedwise.core.types import Array

ORDER_KEPT = Finding(
    "order_kept",
    "The model splits its rows by position or takes their order for time, so it was kept.",
    "The same rows in another order give another model.",
)


def canonical_order(X: Any, *more: Any) -> Array:
    """The row numbers that sort ``X`` by a hash of each row's content.

    The same rows in any order come out in one order, so a model with a fixed seed that is fitted to
    them is the same bit for bit. Give ``y``, and anything else with one entry a row, such as
    weights, so that rows which differ only there are told apart.

    >>> X, y = np.array([[3.0], [1.0], [2.0]]), np.array([0, 1, 0])
    >>> np.array_equal(X[canonical_order(X, y)], X[::-1][canonical_order(X[::-1], y[::-1])])
    True
    """
    return np.argsort(content_hashes(X, *more), kind="stable")


def in_canonical_order(X: Any) -> Any:
    return take_rows(X, canonical_order(X)) if is_rows(X) else X


def content_hashes(*tables: Any) -> Array:
    """One hash for each row of several tables side by side. Columns count by position."""
    if len(counts := {row_count(table) for table in tables}) > 1:
        raise InputError(f"The tables have {sorted(counts)} rows.", "Give each one entry a row.")
    total = np.zeros(counts.pop(), np.uint64)
    for table in tables:
        for part in _column_hashes(table):
            total = mixed(total) + part
    return total


def _column_hashes(table: Any) -> Iterator[Array]:
    if issparse(table):
        rows = table.tocsr()
        cells = mixed(rows.data.astype(float).view(np.uint64) + mixed(rows.indices + 1))
        sums = np.append(np.uint64(0), np.cumsum(cells))  # Wraps around, as a hash should.
        yield sums[rows.indptr[1:]] - sums[rows.indptr[:-1]]
        return
    if isinstance(table, list | tuple):  # Documents or records, which NumPy would pad or refuse.
        table = np.array(table) if _is_numeric(table) else np.fromiter(table, object, len(table))
    for column in columns_of(table):
        if column.dtype == object:
            column = np.fromiter(map(_spelled, column), object, len(column))
        yield row_hashes({"": column})


def _is_numeric(rows: list[Any] | tuple[Any, ...]) -> bool:
    cells = [row if isinstance(row, list | tuple) else [row] for row in rows]
    numbers = all(isinstance(cell, int | float) for row in cells for cell in row)
    return numbers and len({*map(len, cells)}) == 1


def _spelled(cell: Any) -> str:
    """In full: an array's own text leaves most of it out."""
    return repr(cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell)
