"""The labelled rows of a table, with what tells them apart and puts them in order."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from seedwise.core.hashing import row_hashes
from seedwise.core.order import content_hashes
from seedwise.core.types import Array
from seedwise.io.tables.raw import RawTable
from seedwise.tabular.features import Columns, content_keys, feature_frame


@dataclass(frozen=True)
class Rows:
    """Labelled rows.

    Attributes:
        keys: A hash of each row's group, id or content. Rows with one key are not independent.
        times: Each row's place in time, if the table has one.
    """

    X: pd.DataFrame
    y: Array
    ids: Array
    keys: Array
    times: Array | None = None

    def take(self, which: Array) -> "Rows":
        times = None if self.times is None else self.times[which]
        return Rows(self.X.iloc[which], self.y[which], self.ids[which], self.keys[which], times)

    def followed_by(self, other: "Rows") -> "Rows":
        y, ids, keys = (
            np.append(getattr(self, n), getattr(other, n)) for n in ("y", "ids", "keys")
        )
        return Rows(pd.concat([self.X, other.X]), y, ids, keys)

    def in_canonical_order(self) -> "Rows":
        """By time, then by content in any column order and letter case, and last by spelling."""
        content = content_hashes(content_keys(self.X), self.keys, self.y)
        times = np.zeros(len(content)) if self.times is None else self.times
        return self.take(np.lexsort((content_hashes(self.X), content, times)))

    @property
    def groups(self) -> Array | None:
        return self.keys if len(np.unique(self.keys)) < len(self.keys) else None


def rows_of(
    sheet: RawTable, known: Array, y: Array, columns: Columns, id_name: str | None, key: str | None
) -> Rows:
    X = feature_frame(sheet, columns.numeric, columns.text)
    id_name = id_name and sheet.match(id_name)
    ids = sheet.text(id_name) if id_name else np.arange(1, len(sheet) + 1)
    if key is None:
        # Free text counts, because in a larger table the same column may be read as categories.
        keys = content_keys(X.join(feature_frame(sheet, [], columns.free_text)))
    else:
        key = sheet.find(key)
        if (gaps := sheet.gaps(key) & known).any():
            raise sheet.bad_cell(key, gaps, "is a gap", "Every row needs its id or group.")
        keys = row_hashes({"": sheet.text(key)})
    return Rows(X[known], y, ids[known], keys[known])
