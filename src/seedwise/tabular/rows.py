"""The labelled rows of a table as ``Samples``.

Their ``groups`` are a hash of each row's group, id or content, by which the table is split.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.hashing import row_hashes
from seedwise.core.order import content_hashes
from seedwise.core.samples import Samples
from seedwise.core.types import Array
from seedwise.io.tables.raw import RawTable
from seedwise.tabular.columns import ColumnTypes
from seedwise.tabular.features import content_keys, feature_frame, finite_numbers

WEIGHT, OFFSET = "sample_weight", "offset"


def read_samples(
    table: RawTable,
    labelled: Array,
    y: Array,
    columns: ColumnTypes,
    id_name: str | None,
    key: str | None,
    extras: Mapping[str, str | None],
) -> Samples:
    """``extras`` names the columns of ``WEIGHT`` and ``OFFSET``, which become fit parameters."""
    X = feature_frame(table, columns.numeric, columns.text, columns.with_na)
    params = {
        role: read_extra(table, role, name, labelled)[labelled]
        for role, name in extras.items()
        if name
    }
    id_name = id_name and table.match(id_name)
    ids = table.text(id_name) if id_name else np.arange(1, len(table) + 1)
    if key is None:
        # Free text counts, because in a larger table the same column may be read as categories.
        hashes = content_keys(X.join(feature_frame(table, [], columns.free_text)))
    else:
        key = table.find(key)
        if (missing := table.missing(key) & labelled).any():
            raise table.bad_cell(key, missing, "is missing", "Every row needs its id or group.")
        hashes = row_hashes({"": table.text(key)})
    return Samples(X[labelled], y, params, ids=ids[labelled], groups=hashes[labelled])


def read_extra(table: RawTable, role: str, name: str, used: Array | bool = True) -> Array:
    """A column of weights or offsets, which every row that is ``used`` must have."""
    values = finite_numbers(table, name := table.find(name))
    what = "weight" if role == WEIGHT else "offset"
    if (missing := np.isnan(values) & used).any():
        raise table.bad_cell(name, missing, "is missing", f"Every row needs its {what}.")
    if role == WEIGHT and (negative := (values < 0) & used).any():
        raise table.bad_cell(name, negative, "is negative", "A weight is 0 or more.")
    if role == WEIGHT and not values[used].any():
        raise InputError(f"Every weight in {name!r} is 0.", "Choose another --weight.")
    return values


def in_table_order(rows: Samples) -> Samples:
    """Sort by time, and then by content.

    This is the canonical order for a file. Unlike that of ``Samples``, it ignores the order of the
    columns and the letter case of the cells, except to break ties.
    """
    content = content_hashes(content_keys(rows.X), rows.groups, rows.y, *rows.fit_params.values())
    times = np.zeros(len(content)) if rows.times is None else rows.times
    return rows.take(np.lexsort((content_hashes(rows.X), content, times)))


def drop_trivial_groups(rows: Samples) -> Samples:
    """If each row is alone in its group, the rows are independent and need no groups."""
    return rows if len(np.unique(rows.groups)) < rows.size else replace(rows, groups=None)
