"""An order of rows that follows from their content, and not from how they arrived."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from seedwise.core.containers import columns_of, is_rows, row_count, take_rows
from seedwise.core.errors import InputError
from seedwise.core.hashing import mix_bits, row_hashes
from seedwise.core.results import Finding
from seedwise.core.types import Array, Features

ORDER_KEPT = Finding(
    "order_kept",
    "The order of the rows was kept, since the model splits them by position or by time.",
    "The same rows in another order give another model.",
)


def canonical_order(X: Features, *more: Features | ArrayLike) -> Array:
    """Find an order of rows that depends on their content, and not on how they arrived.

    The rows are sorted by a hash of their content. A model with a fixed seed that is fitted to
    them in this order is the same bit for bit, however they were shuffled before.

    Args:
        X: The rows.
        *more: ``y``, and anything else with one entry per row, such as weights, so that rows which
            differ only there are told apart.

    Returns:
        The row numbers, in canonical order.

    Raises:
        InputError: If the arguments differ in their number of rows.

    Examples:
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
        raise InputError(f"The tables have {sorted(counts)} rows.", "Give each one entry per row.")
    total = np.zeros(counts.pop(), np.uint64)
    for table in tables:
        for part in _column_hashes(table):
            total = mix_bits(total) + part
    return total


def _column_hashes(table: Any) -> Iterator[Array]:
    if issparse(table):
        rows = table.tocsr()
        cells = mix_bits(rows.data.astype(float).view(np.uint64) + mix_bits(rows.indices + 1))
        sums = np.append(np.uint64(0), np.cumsum(cells))  # Wraps around, as a hash should.
        yield sums[rows.indptr[1:]] - sums[rows.indptr[:-1]]
        return
    if isinstance(table, list | tuple):  # Documents or records, which NumPy would pad or refuse.
        table = np.array(table) if _is_numeric(table) else np.fromiter(table, object, len(table))
    for column in columns_of(table):
        codes: Array | slice = slice(None)
        if column.dtype == object and {*map(type, column)} == {str}:  # Each is hashed only once.
            codes, column = pd.factorize(column)
        if column.dtype == object:
            column = np.fromiter(map(_full_repr, column), object, len(column))
        yield row_hashes({"": column})[codes]


def _is_numeric(rows: list[Any] | tuple[Any, ...]) -> bool:
    cells = [row if isinstance(row, list | tuple) else [row] for row in rows]
    numbers = all(isinstance(cell, int | float) for row in cells for cell in row)
    return numbers and len({*map(len, cells)}) == 1


def _full_repr(cell: Any) -> str:
    """A ``repr`` with all of an array's values, which NumPy's own would abbreviate."""
    return repr(cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell)
