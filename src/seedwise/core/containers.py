"""Rows and cells of whatever a model takes: an array, a sparse matrix, a list or a data frame."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from seedwise.core.offsets import OffsetRows
from seedwise.core.types import Array


def is_rows(value: Any) -> bool:
    """Whether the value is a collection of rows, as opposed to a scalar or another object."""
    return bool(value.shape) if hasattr(value, "shape") else isinstance(value, list | tuple)


def is_table(X: Any) -> bool:
    """Whether ``X`` has columns. A list of documents or of records has none."""
    return len(getattr(X, "shape", ())) > 1


def row_count(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: Array) -> Any:
    if isinstance(X, OffsetRows):
        return OffsetRows(take_rows(X.X, rows), X.offset[rows])
    rows = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else rows
    if isinstance(X, list | tuple | range):
        return [X[row] for row in rows]
    if hasattr(X, "iloc") or hasattr(X, "to_batches"):  # A pandas object, or an Arrow table.
        return X.take(rows)
    return (X.tocsr() if sparse.issparse(X) else X)[rows]


def concat(parts: Sequence[Any]) -> Any:
    """Several sets of rows as one, of the first one's type."""
    if isinstance(parts[0], OffsetRows):
        return OffsetRows(concat([p.X for p in parts]), np.concatenate([p.offset for p in parts]))
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format="csr")
    if nw.dependencies.is_into_dataframe(parts[0]):
        first, *rest = (nw.from_native(part, eager_only=True) for part in parts)
        names = first.columns
        whole = nw.concat([first, *(p if p.columns == names else p.select(names) for p in rest)])
        return nw.maybe_reset_index(whole).to_native()
    if isinstance(parts[0], list):
        return [row for part in parts for row in part]
    return np.concatenate(parts)


def column_names(X: Any) -> list[Any] | None:
    return list(X.columns) if nw.dependencies.is_into_dataframe(X) else None


def columns_of(X: Any) -> list[Array]:
    """Numeric columns as floats, with NaN for missing values, and the others as objects."""
    if column_names(X) is None:
        return [_floats_or_objects(column) for column in np.asarray(X).reshape(len(X), -1).T]
    return [
        column.cast(nw.Float64).to_numpy() if column.dtype.is_numeric() else _objects(column)
        for column in nw.from_native(X, eager_only=True).iter_columns()
    ]


def recombine_cells(X: Any, donors: Array) -> Any:
    """Build new rows from cells of ``X``. Cell j of new row i comes from row ``donors[j, i]``."""
    if column_names(X) is None:
        array = np.asarray(X)
        cells = array.reshape(len(array), -1)[donors.T, np.arange(len(donors))]
        return np.ascontiguousarray(cells).reshape(-1, *array.shape[1:])
    frame = nw.from_native(X, eager_only=True)
    pairs = zip(frame.iter_columns(), donors, strict=True)
    columns = [nw.maybe_reset_index(column[rows]).to_frame() for column, rows in pairs]
    return nw.concat(columns, how="horizontal").to_native()


def _floats_or_objects(column: Array) -> Array:
    numbers = column.dtype.kind in "biuf" or all(isinstance(v, int | float) for v in column)
    return column.astype(float if numbers else object)


def _objects(column: Any) -> Array:
    return np.fromiter(map(str, column.to_list()), object, len(column))
