"""A user's table as a learning problem: its task, its features and its hold-out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from seedwise.core.errors import InputError
from seedwise.core.hashing import in_holdout
from seedwise.core.labels import sort_labels
from seedwise.core.results import Finding
from seedwise.core.samples import Samples
from seedwise.core.types import Array, Label
from seedwise.display.text import format_list, pluralise
from seedwise.io.runs import Run
from seedwise.io.tables.raw import RawTable, is_unnamed
from seedwise.io.tables.times import time_ranks
from seedwise.tabular.columns import ColumnTypes, infer_column_types
from seedwise.tabular.constraints import ColumnPlaces
from seedwise.tabular.features import content_keys, feature_frame
from seedwise.tabular.leaks import drop_leaks
from seedwise.tabular.lineage import match_rows
from seedwise.tabular.rows import OFFSET, WEIGHT, in_table_order, read_samples
from seedwise.tabular.splitting import (
    check_split,
    handle_rare_classes,
    learnable_rows,
    split_by_time,
    time_split_finding,
)
from seedwise.tabular.targets import is_regression, labelled_rows, read_targets


@dataclass(frozen=True)
class ColumnRoles:
    """What the user said about the table's columns, and how much of it to hold out."""

    target: str
    task: str | None = None
    id: str | None = None
    group: str | None = None
    drop: Sequence[str] = ()
    text: Sequence[str] = ()
    holdout: float = 0.2
    time: str | None = None
    keep: Sequence[str] = ()
    weight: str | None = None
    offset: str | None = None


@dataclass(frozen=True)
class Dataset:
    """A table's labelled rows, and their split into a training side and a hold-out.

    Attributes:
        task: ``"binary"``, ``"multiclass"`` or ``"regression"``.
        id: The column that names the rows, given or found. Without one, rows count from 1.
        key: The id or group column by which rows are split. Without one, their content is used.
        time: The column by which the latest rows are the ones held out.
        table_order: The features in the table's order, to which a list of constraints refers.
        left_out: The columns that are not learnt from, although the user did not say so.
        rows: Every row that can be learnt from. The saved model gets them all.
        new_rows: Those that an anchor never saw, or None if that cannot be told.
    """

    target: str
    task: str
    columns: ColumnTypes
    id: str | None
    key: str | None
    time: str | None
    weight: str | None
    offset: str | None
    table_order: list[str]
    left_out: list[str]
    rows: Samples
    new_rows: Samples | None
    train: Samples
    holdout: Samples
    findings: list[Finding]

    @property
    def is_classification(self) -> bool:
        return self.task != "regression"

    @property
    def classes(self) -> tuple[Label, ...]:
        return sort_labels(pd.unique(self.rows.y)) if self.is_classification else ()

    def places(self, features: Sequence[str]) -> ColumnPlaces:
        """The columns to which a setting may refer, given those that the learner gets."""
        names = [name for name in self.table_order if name in features]
        if self.table_order != self.columns.order:
            return ColumnPlaces(names, "the anchor has them in another order than the table", False)
        left_out = [*self.left_out, *(name for name in self.table_order if name not in features)]
        doubt = f"seedwise left out {format_list(left_out)}" if left_out else None
        return ColumnPlaces(names, doubt)

    def in_canonical_order(self) -> "Dataset":
        rows, train, holdout = map(in_table_order, (self.rows, self.train, self.holdout))
        return replace(self, rows=rows, train=train, holdout=holdout)

    def keys_of(self, rows: Samples) -> Array:
        """The hashes by which another table's rows are recognised as these."""
        return rows.groups if self.key else content_keys(rows.X)

    def test_rows(
        self, table: RawTable, anchor: Run | None = None
    ) -> tuple[Samples, list[Finding]]:
        """The labelled rows of another table, apart from those used to train or select."""
        target = table.find(self.target)
        labelled, findings = labelled_rows(table, target)
        y = read_targets(table, labelled, target, self.task == "regression")
        columns, extras = replace(self.columns, free_text=[]), {OFFSET: self.offset}
        rows = read_samples(table, labelled, y, columns, self.id, self.key, extras)
        fitted = self.keys_of(self.rows)
        seen = np.isin(rows.groups, fitted)
        if anchor is not None and (found := match_rows(anchor, table)) is not None:
            seen[~seen] = found.take(labelled).take(~seen).significant
        if self.key is None and _overlap_is_chance(seen, fitted):
            return rows, findings
        same = "content" if self.key is None else repr(self.key)
        if (~seen).sum() < 2:
            raise InputError(
                f"The rows of {table.path} have the same {same} as rows that the model was fitted "
                "on.",
                "Give --test rows that were kept aside.",
            )
        if seen.any():
            also = "" if anchor is None else ", or the fingerprint of a row that its anchor used"
            message = (
                f"The test score leaves out {pluralise(int(seen.sum()), 'row')} with the same "
                f"{same} as a training row{also}."
            )
            findings.append(Finding("test_overlap", message, "Check how the test rows were drawn."))
        return rows.take(~seen), findings


def _overlap_is_chance(seen: Array, fitted: Array) -> bool:
    """Whether new rows repeat fitted ones no more often than those repeat each other."""
    expected = pd.Series(fitted).duplicated(keep=False).mean()
    error = np.sqrt(expected * (1 - expected) * (1 / len(seen) + 2 / len(fitted)))
    return bool(seen.mean() <= expected + 3 * error)


def make_dataset(table: RawTable, roles: ColumnRoles, anchor: Run | None = None) -> Dataset:
    """Infer a table's task and column types, and split its rows."""
    if not 0 < roles.holdout < 1:
        raise InputError(f"The hold-out share is {roles.holdout}.", "Give one between 0 and 1.")
    target = table.find(roles.target)
    named = (roles.id, roles.group, roles.time, roles.weight, roles.offset)
    id_name, group, time, weight, offset = (name and table.find(name) for name in named)
    if target in (weight, offset):
        raise InputError(f"{target!r} is the target.", "Give another --weight or --offset.")
    keep, text = {*map(table.find, roles.keep)}, [*map(table.find, roles.text)]
    old = [] if anchor is None else anchor.schema.order or anchor.schema.features
    old = [table.match(name) or name for name in old]
    keep |= {*old}  # The anchor cannot predict without the columns that it learnt from.
    skip = {target, id_name, group, time, *map(table.find, roles.drop)} | ({weight, offset} - keep)
    columns = infer_column_types(table, skip, text, keep)
    if anchor is not None:  # Its levels stay levels, even in a month that has few of them.
        with_na = {*columns.with_na, *map(table.match, anchor.schema.with_na)}
        columns = replace(columns, with_na=[name for name in columns.text if name in with_na])
    key, id_name = group or id_name, id_name or min(columns.ids, key=is_unnamed, default=None)

    labelled, findings = labelled_rows(table, target)
    y = read_targets(table, labelled, target, roles.task == "regression")
    regression = is_regression(y, target, roles.task, findings)
    X = feature_frame(table, columns.numeric, columns.text)[labelled]
    columns, leaks = drop_leaks(columns, X, y, regression, keep)
    table_order = columns.order
    if {*old} == {*table_order}:  # Its splits can be reused only if its columns keep their places.
        columns = columns.arranged(old)
    y, extras = y.astype(float) if regression else y, {WEIGHT: weight, OFFSET: offset}
    rows = read_samples(table, labelled, y, columns, id_name, key, extras)
    if time is not None:
        rows = replace(rows, times=(times := time_ranks(table, time)[labelled]))
        findings += [time_split_finding(times, table.text(time)[labelled], roles.holdout, time)]
    used = np.ones(len(y), bool) if regression else learnable_rows(rows, target, findings)
    seen = None if anchor is None else match_rows(anchor, table)
    new_rows = None if seen is None else rows.take(used & ~seen.take(labelled).found)
    rows = rows.take(used)

    held_out = in_holdout(rows.groups, roles.holdout)
    sides = split_by_time(rows, roles.holdout, key, findings) if time else (~held_out, held_out)
    if not regression:
        sides = handle_rare_classes(rows, *sides, findings)
    train, holdout = map(rows.take, sides)
    check_split(table, train, holdout, target, key, time)
    return Dataset(
        target=target,
        task="regression" if regression else "binary" if len(set(rows.y)) == 2 else "multiclass",
        columns=columns,
        id=id_name,
        key=key,
        time=time,
        weight=weight,
        offset=offset,
        table_order=table_order,
        left_out=[name for name in table.names if name not in skip and name not in table_order],
        rows=rows,
        new_rows=new_rows,
        train=train,
        holdout=holdout,
        findings=findings + leaks + columns.findings,
    )
