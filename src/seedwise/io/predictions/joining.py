"""Align the rows of several files by id, and their columns by class."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from seedwise.core.errors import InputError
from seedwise.core.labels import label_key, normalise_name
from seedwise.core.types import Array
from seedwise.display.options import option
from seedwise.display.text import format_list, pluralise
from seedwise.io.predictions import layout
from seedwise.io.tables.raw import RawTable, is_unnamed


@dataclass(frozen=True)
class RowIndex:
    """The number of rows in a file and, if it has ids, those ids and the name of their column."""

    path: Path
    count: int
    ids: Array | None
    column: str | None = None

    @classmethod
    def of(cls, table: RawTable, column: str | None) -> "RowIndex":
        return cls(table.path, len(table), table.text(column) if column else None, column)

    def __post_init__(self) -> None:
        if self.ids is not None and self.ids.shape != (self.count,):
            cause = f"{self.path} has {self.ids.size:,} ids for {pluralise(self.count, 'row')}."
            raise InputError(cause, "Save one id for each row.")

    @property
    def named(self) -> bool:
        """Whether there are real ids. A data frame's index may only number the file's lines."""
        return self.ids is not None and not is_unnamed(self.column or "")

    def is_subset(self, other: "RowIndex") -> bool:
        return bool(self.index().isin(other.index()).all())

    def index(self) -> pd.Index:
        """The ids in canonical form. A repeated id is an error."""
        assert self.ids is not None
        index = pd.Index([label_key(value) for value in self.ids.tolist()], dtype=object)
        if not index.is_unique:
            raise _join_error(
                f"{self.path} has the id {index[index.duplicated()][0]!r} more than once.",
                f"Name the column that tells rows apart with {option('id')}.",
            )
        return index


def _join_error(cause: str, remedy: str) -> InputError:
    by_position = option("id", False, flag="by-position")
    return InputError(cause, f"{remedy} To join by position, use {by_position}.")


def reorder(values: Array, order: Array | None) -> Array:
    """Apply the result of ``row_order``."""
    return values if order is None else values[order]


def row_orders(files: Sequence[RowIndex]) -> list[Array | None]:
    """For each file, the ``row_order`` that aligns it with the first file."""
    first = files[0]
    if first.ids is not None:
        first.index()  # Refuse repeated ids, even if every file has the same ones.
    for other in files:
        if (other.ids is None) != (first.ids is None):
            has, lacks = (first, other) if other.ids is None else (other, first)
            cause = f"{has.path} has row ids, but {lacks.path} has none."
            raise _join_error(cause, "Save the ids in every file.")
    return [row_order(other, first) for other in files]


def find_shuffled_ids(
    tables: Sequence[RawTable], orders: Sequence[Array | None], skip: Sequence[str]
) -> str | None:
    """Find a column that has the same unique values in every file, but in different orders.

    It is taken for the ids if it comes first. A later one is an error, since it may hold ranks.
    """
    first = tables[0]
    for name in layout.possible_ids(first, skip):
        found = [table.match(name) for table in tables]
        if not all(own and table.is_unique(own) for table, own in zip(tables, found, strict=True)):
            continue
        ids = [RowIndex.of(table, own).index() for table, own in zip(tables, found, strict=True)]
        joined = map(reorder, ids, orders)
        if all(own.isin(ids[0]).all() for own in ids) and not all(map(ids[0].equals, joined)):
            if name == layout.other_columns(first, skip)[0]:
                return name
            raise _join_error(
                f"Every file has the same values of {name!r}, but in another order.",
                f"If it names the rows, give it as {option('id')}.",
            )
    return None


def match_id_columns(
    table: RawTable, wanted: Sequence[RowIndex], id: str | bool | None, skip: Sequence[str]
) -> tuple[RowIndex, RowIndex]:
    """Choose the ids by which to join a table to the predictions. Return those of both sides.

    ``wanted`` lists the candidate ids of the predictions, the best first. The choice is, in order:
    a column with the same name on both sides, the table's own id column, a column that holds all of
    the best candidate's ids, and finally a data frame's index or the rows' positions.
    """
    first = wanted[0]
    if first.column and table.path == first.path:
        return first, first
    if id is False or (isinstance(id, str) and table.match(id)):
        return RowIndex.of(table, layout.id_column(table, id, skip, alone=False)), first
    possible = [name for name in layout.possible_ids(table, []) if name not in skip]
    for rows in wanted:
        if (name := rows.column and table.match(rows.column)) in possible:
            return RowIndex.of(table, name), rows
    name = layout.id_column(table, None, [], alone=False)
    own = RowIndex.of(table, None if name in skip else name)
    if own.named or not first.named:
        return own, first
    others = (RowIndex.of(table, name) for name in possible)
    return next(filter(first.is_subset, others), own), first


def row_order(source: RowIndex, wanted: RowIndex, *, may_have_more: bool = False) -> Array | None:
    """The positions in ``source`` of the ``wanted`` rows. None if no reordering is needed."""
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
    if not may_have_more:
        checks.append((wanted, source, have.difference(want)))
    for lacking, holding, absent in checks:
        if len(absent):
            raise _join_error(
                f"The ids do not match: {lacking.path} lacks {pluralise(len(absent), 'id')} that "
                f"{holding.path} has ({format_list(absent, 3)}).",
                "Every file must cover the same rows.",
            )
    return np.asarray(have.get_indexer(want))


def align_classes(values: Array, names: Sequence[str], classes: Sequence[str], path: Path) -> Array:
    """Put columns in the order of ``classes``. A class that the file lacks gets probability 0."""
    if list(names) == list(classes):
        return values
    column = {label_key(name): i for i, name in enumerate(names)}
    near = {normalise_name(name): i for i, name in enumerate(names)}
    found = np.array([column.get(label_key(c), near.get(normalise_name(c), -1)) for c in classes])
    complete = values.min() >= 0 and (np.abs(values.sum(axis=1) - 1) < 0.05).all()
    if len({*found} - {-1}) < len(names) or ((found < 0).any() and not complete):
        raise class_mismatch(path, names, classes)
    return np.where(found >= 0, values[:, found], 0)


def class_mismatch(path: Path, own: Sequence[str], others: Sequence[str]) -> InputError:
    cause = f"{path} has the classes {format_list(own)}, but others have {format_list(others)}."
    return InputError(cause, "Give every file the same class columns, with the same names.")
