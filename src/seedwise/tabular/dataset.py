"""A user's table as a learning problem: its task, its features and its hold-out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.samples import Samples, Split
from seedwise.core.types import Array
from seedwise.display.text import pluralise
from seedwise.io.runs import Run
from seedwise.io.tables.raw import RawTable, is_unnamed
from seedwise.io.tables.times import time_ranks
from seedwise.tabular.features import ColumnTypes, content_keys, feature_frame, infer_column_types
from seedwise.tabular.leaks import drop_leaks
from seedwise.tabular.lineage import match_anchor_rows, match_rows
from seedwise.tabular.rows import drop_trivial_groups, in_table_order, read_samples
from seedwise.tabular.splitting import (
    anchor_training_rows,
    check_split,
    handle_rare_classes,
    split_by_hash,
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


@dataclass(frozen=True)
class Dataset:
    """A table, split into training rows and a hold-out.

    Attributes:
        task: ``"binary"``, ``"multiclass"`` or ``"regression"``.
        id: The column that names the rows, given or found. Without one, rows count from 1.
        key: The id or group column by which rows are split. Without one, their content is used.
        time: The column by which the latest rows are the ones held out.
    """

    target: str
    task: str
    columns: ColumnTypes
    id: str | None
    key: str | None
    time: str | None
    train: Samples
    holdout: Samples
    findings: list[Finding]

    @property
    def is_classification(self) -> bool:
        return self.task != "regression"

    @property
    def split(self) -> Split:
        return Split(drop_trivial_groups(self.train), drop_trivial_groups(self.holdout))

    def in_canonical_order(self) -> "Dataset":
        return replace(self, train=in_table_order(self.train), holdout=in_table_order(self.holdout))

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
        rows = read_samples(
            table, labelled, y, replace(self.columns, free_text=[]), self.id, self.key
        )
        fitted = np.concatenate([self.keys_of(self.train), self.keys_of(self.holdout)])
        seen = np.isin(rows.groups, fitted)
        if anchor is not None and (found := match_rows(anchor, table)) is not None:
            seen[~seen] = found[0].take(labelled).take(~seen).significant
        if self.key is None and _overlap_is_chance(seen, fitted):
            return drop_trivial_groups(rows), findings
        same = "content" if self.key is None else repr(self.key)
        if (~seen).sum() < 2:
            raise InputError(
                f"The rows of {table.path} have the same {same} as rows that the model was fitted "
                "or selected on.",
                "Give --test rows that were kept aside.",
            )
        if seen.any():
            also = "" if anchor is None else ", or the fingerprint of a row that its anchor used"
            message = (
                f"The test score leaves out {pluralise(int(seen.sum()), 'row')} with the same "
                f"{same} as a training or hold-out row{also}."
            )
            findings.append(Finding("test_overlap", message, "Check how the test rows were drawn."))
        return drop_trivial_groups(rows.take(~seen)), findings


def _overlap_is_chance(seen: Array, fitted: Array) -> bool:
    """Whether new rows repeat fitted ones no more often than those repeat each other."""
    expected = pd.Series(fitted).duplicated(keep=False).mean()
    error = np.sqrt(expected * (1 - expected) * (1 / len(seen) + 2 / len(fitted)))
    return bool(seen.mean() <= expected + 3 * error)


def make_dataset(table: RawTable, roles: ColumnRoles, anchor: Run | None = None) -> Dataset:
    """Infer a table's task and column types, and split its rows.

    With an ``anchor``, each row stays on its side of the split, even if columns were added.
    """
    if not 0 < roles.holdout < 1:
        raise InputError(f"The hold-out share is {roles.holdout}.", "Give one between 0 and 1.")
    target = table.find(roles.target)
    id_name, group, time = (
        None if name is None else table.find(name) for name in (roles.id, roles.group, roles.time)
    )
    skip = {target, id_name, group, time, *map(table.find, roles.drop)}
    keep = {*map(table.find, roles.keep)}
    if anchor is not None:  # It cannot predict without the columns that it learnt from.
        keep |= {table.match(n) or n for n in anchor.schema.features}
    columns = infer_column_types(table, skip, [*map(table.find, roles.text)], keep)
    key, id_name = group or id_name, id_name or min(columns.ids, key=is_unnamed, default=None)

    labelled, findings = labelled_rows(table, target)
    y = read_targets(table, labelled, target, roles.task == "regression")
    regression = is_regression(y, target, roles.task, findings)
    X = feature_frame(table, columns.numeric, columns.text)[labelled]
    columns, leaks = drop_leaks(columns, X, y, regression, keep)
    rows = read_samples(
        table, labelled, y.astype(float) if regression else y, columns, id_name, key
    )
    trained, held = (side.take(labelled) for side in match_anchor_rows(anchor, table))
    if time is None:
        held_out = split_by_hash(rows, roles.holdout, trained.found, held.found)
    else:
        times = time_ranks(table, time)[labelled]
        rows = replace(rows, times=times)
        findings += [time_split_finding(times, table.text(time)[labelled], roles.holdout, time)]
        same_split = anchor is not None and anchor.schema.time == time
        anchor_trained = anchor_training_rows(times, trained) if same_split else trained.found
        rows, held_out = split_by_time(rows, roles.holdout, anchor_trained, key, findings)
    if not regression:
        rows, held_out = handle_rare_classes(rows, held_out, target, findings)
    check_split(table, rows, held_out, target, key, time)
    task = "regression" if regression else "binary" if len(set(rows.y)) == 2 else "multiclass"
    findings += leaks + columns.findings
    return Dataset(
        target,
        task,
        columns,
        id_name,
        key,
        time,
        rows.take(~held_out),
        rows.take(held_out),
        findings,
    )
