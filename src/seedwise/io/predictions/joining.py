"""Line rows up by id, and columns by class."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from seedwise.core.errors import InputError
from seedwise.core.labels import label_key
from seedwise.core.types import Array
from seedwise.display.text import format_list, pluralise
from seedwise.io.predictions import layout
from seedwise.io.tables.raw import RawTable, is_unnamed, normalise_name

_BY_POSITION = "To join by position, set id=False (--by-position)."


@dataclass(frozen=True)
class RowIndex:
    """The rows of one file: how many, and if it has ids, those and the column that holds them."""

    path: Path
    count: int
    ids: Array | None
    column: str | None = None

    @classmethod
    def of(cls, sheet: RawTable, column: str | None) -> "RowIndex":
        return cls(sheet.path, len(sheet), sheet.text(column) if column else None, column)

    def __post_init__(self) -> None:
        if self.ids is not None and self.ids.shape != (self.count,):
            raise InputError(
                f"{self.path} has {self.ids.size:,} ids for {pluralise(self.count, 'row')}.",
                "Save one id a row.",
            )

    @property
    def named(self) -> bool:
        """By more than a data frame's index, which may only count the file's own lines."""
        return self.ids is not None and not is_unnamed(self.column or "")

    def among(self, other: "RowIndex") -> bool:
        return bool(self.index().isin(other.index()).all())

    def index(self) -> pd.Index:
        assert self.ids is not None
        index = pd.Index([label_key(value) for value in self.ids.tolist()], dtype=object)
        if not index.is_unique:
            raise InputError(
                f"{self.path} has the id {index[index.duplicated()][0]!r} more than once.",
                f"Name the column that tells rows apart with id (--id). {_BY_POSITION}",
            )
        return index


def row_orders(files: Sequence[RowIndex]) -> list[Array | None]:
    """For each file, the order that gives the first one's rows. None where it already does."""
    first = files[0]
    if first.ids is not None:
        first.index()
    for other in files:
        if (other.ids is None) != (first.ids is None):
            has, lacks = (first, other) if other.ids is None else (other, first)
            raise InputError(
                f"{has.path} has row ids, but {lacks.path} has none.",
                f"Save the ids in every file. {_BY_POSITION}",
            )
    return [row_order(other, first) for other in files]


def shuffled_column(
    sheets: Sequence[RawTable], orders: Sequence[Array | None], skip: Sequence[str]
) -> str | None:
    """For files without named ids: a column of ids that shows their lines to be in other orders."""
    first = sheets[0]
    for name in layout.possible_ids(first, skip):
        found = [sheet.match(name) for sheet in sheets]
        if not all(own and sheet.is_unique(own) for sheet, own in zip(sheets, found, strict=True)):
            continue
        ids = [RowIndex.of(sheet, own).index() for sheet, own in zip(sheets, found, strict=True)]
        joined = (own if o is None else own[o] for own, o in zip(ids, orders, strict=True))
        if all(own.isin(ids[0]).all() for own in ids) and not all(map(ids[0].equals, joined)):
            if name == layout.other_columns(first, skip)[0]:
                return name
            raise InputError(
                f"Every file has the same values of {name!r}, but in another order.",
                f"If it names the rows, give it as id (--id). {_BY_POSITION}",
            )
    return None


def paired(
    sheet: RawTable, wanted: Sequence[RowIndex], id: str | bool | None, skip: Sequence[str]
) -> tuple[RowIndex, RowIndex]:
    """A table's rows, and the one of the ``wanted`` ways to name rows that they are joined to.

    Columns of one name come first, then the table's own ids, then a column that holds the first
    way's ids, and last an index or the position.
    """
    first = wanted[0]
    if first.column and sheet.path == first.path:
        return first, first
    if id is False or (isinstance(id, str) and sheet.match(id)):
        return RowIndex.of(sheet, layout.id_column(sheet, id, skip, alone=False)), first
    possible = [name for name in layout.possible_ids(sheet, []) if name not in skip]
    for rows in wanted:
        if (name := rows.column and sheet.match(rows.column)) in possible:
            return RowIndex.of(sheet, name), rows
    name = layout.id_column(sheet, None, [], alone=False)
    own = RowIndex.of(sheet, None if name in skip else name)
    if own.named or not first.named:
        return own, first
    return next(filter(first.among, (RowIndex.of(sheet, name) for name in possible)), own), first


def row_order(source: RowIndex, wanted: RowIndex, *, may_have_more: bool = False) -> Array | None:
    if source.ids is None or wanted.ids is None:
        if source.count != wanted.count:
            raise InputError(
                f"{source.path} has {pluralise(source.count, 'row')}, but {wanted.path} has "
                f"{wanted.count:,}.",
                "Every file must cover the same rows. Give each a header line, or none.",
            )
        return None
    if np.array_equal(source.ids, wanted.ids):
        return None
    have, want = source.index(), wanted.index()
    checks = [(source, wanted, want.difference(have))]
    checks += [] if may_have_more else [(wanted, source, have.difference(want))]
    for lacking, holding, absent in checks:
        if len(absent):
            raise InputError(
                f"The ids do not match: {lacking.path} lacks {pluralise(len(absent), 'id')} that "
                f"{holding.path} has ({format_list(absent, 3)}).",
                f"Every file must cover the same rows. {_BY_POSITION}",
            )
    return np.asarray(have.get_indexer(want))


def by_class(values: Array, names: Sequence[str], classes: Sequence[str], path: Path) -> Array:
    """Columns in the order of ``classes``. A class that the file lacks gets probability zero."""
    if list(names) == list(classes):
        return values
    column = {label_key(name): i for i, name in enumerate(names)}
    near = {normalise_name(name): i for i, name in enumerate(names)}
    found = np.array([column.get(label_key(c), near.get(normalise_name(c), -1)) for c in classes])
    complete = values.min() >= 0 and (np.abs(values.sum(axis=1) - 1) < 0.05).all()
    if len({*found} - {-1}) < len(names) or ((found < 0).any() and not complete):
        raise InputError(
            f"{path} has the classes {format_list(names)}, but other files have "
            f"{format_list(classes)}.",
            "Give every file the same columns.",
        )
    return np.where(found >= 0, values[:, found], 0)
