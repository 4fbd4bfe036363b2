"""A user's table as a learning problem: its task, its features and its hold-out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.display.text import pluralise
from seedwise.io.runs import Run
from seedwise.io.tables.raw import RawTable, is_unnamed
from seedwise.io.tables.times import time_ranks
from seedwise.tabular.features import Columns, content_keys, feature_frame, sort_columns
from seedwise.tabular.leaks import without_leaks
from seedwise.tabular.lineage import anchor_matches, matches
from seedwise.tabular.rows import Rows, rows_of
from seedwise.tabular.splitting import (
    by_hash,
    check_split,
    latest,
    time_span,
    trained_in_time,
    with_learnable_classes,
)
from seedwise.tabular.targets import is_regression, targets, with_target


@dataclass(frozen=True)
class ColumnRoles:
    """What the user said about the table. ``task`` is classification or regression."""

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
    """A table, split.

    Attributes:
        task: ``"binary"``, ``"multiclass"`` or ``"regression"``.
        id: The column that names the rows, given or found. Without one, rows count from 1.
        key: The column that decides a row's place. Without one, the row's content does.
        time: The column by which the latest rows are the ones held out.
    """

    target: str
    task: str
    columns: Columns
    id: str | None
    key: str | None
    time: str | None
    training: Rows
    holdout: Rows
    findings: list[Finding]

    def in_canonical_order(self) -> "Dataset":
        training, holdout = (rows.in_canonical_order() for rows in (self.training, self.holdout))
        return replace(self, training=training, holdout=holdout)

    def keys_of(self, rows: Rows) -> Array:
        """The hashes by which another table's rows are recognised as these."""
        return rows.keys if self.key else content_keys(rows.X)

    def fresh_rows(self, sheet: RawTable, anchor: Run | None = None) -> tuple[Rows, list[Finding]]:
        """The labelled rows of another table, without any that trained or chose the model."""
        target = sheet.find(self.target)
        known, findings = with_target(sheet, target)
        y = targets(sheet, known, target, self.task == "regression")
        rows = rows_of(sheet, known, y, replace(self.columns, free_text=[]), self.id, self.key)
        fitted = np.concatenate([self.keys_of(self.training), self.keys_of(self.holdout)])
        seen = np.isin(rows.keys, fitted)
        if anchor is not None and (found := matches(anchor, sheet)) is not None:
            seen[~seen] = found[0].take(known).take(~seen).significant
        if self.key is None and _by_chance(seen, fitted):
            return rows, findings
        same = "content" if self.key is None else repr(self.key)
        if (~seen).sum() < 2:
            raise InputError(
                f"The rows of {sheet.path} have the same {same} as rows that the model was fitted "
                "or chosen on.",
                "Give --test rows that were kept aside.",
            )
        if seen.any():
            message = (
                f"{pluralise(int(seen.sum()), 'test row')} stayed out of the test score, "
                "for having "
                f"the same {same} as a row that the model has met"
                + ("." if anchor is None else ", or the fingerprint of one that its anchor has.")
            )
            findings.append(Finding("test_overlap", message, "Check how the test rows were drawn."))
        return rows.take(~seen), findings


def _by_chance(seen: Array, fitted: Array) -> bool:
    """Whether new rows repeat fitted ones no more often than those repeat each other."""
    expected = pd.Series(fitted).duplicated(keep=False).mean()
    error = np.sqrt(expected * (1 - expected) * (1 / len(seen) + 2 / len(fitted)))
    return bool(seen.mean() <= expected + 3 * error)


def dataset_of(sheet: RawTable, roles: ColumnRoles, anchor: Run | None = None) -> Dataset:
    """With an ``anchor``, rows keep the side that they had there, whatever columns were added."""
    if not 0 < roles.holdout < 1:
        raise InputError(f"The hold-out share is {roles.holdout}.", "Give one between 0 and 1.")
    target = sheet.find(roles.target)
    id_name, group, time = (
        None if name is None else sheet.find(name) for name in (roles.id, roles.group, roles.time)
    )
    skip = {target, id_name, group, time, *map(sheet.find, roles.drop)}
    columns = sort_columns(sheet, skip, [sheet.find(name) for name in roles.text])
    key, id_name = group or id_name, id_name or min(columns.ids, key=is_unnamed, default=None)

    known, findings = with_target(sheet, target)
    y = targets(sheet, known, target, roles.task == "regression")
    regression = is_regression(y, target, roles.task, findings)
    keep = {*map(sheet.find, roles.keep)}
    if anchor is not None:  # It cannot answer without the columns that it learnt from.
        keep |= {sheet.match(n) or n for n in anchor.contract.features}
    X = feature_frame(sheet, columns.numeric, columns.text)[known]
    columns, leaks = without_leaks(columns, X, y, regression, keep)
    rows = rows_of(sheet, known, y.astype(float) if regression else y, columns, id_name, key)
    trained, held = (side.take(known) for side in anchor_matches(anchor, sheet))
    if time is None:
        aside = by_hash(rows, roles.holdout, trained.found, held.found)
    else:
        rows = replace(rows, times=time_ranks(sheet, time)[known])
        findings += [time_span(rows, sheet.text(time)[known], roles.holdout, time)]
        same_split = anchor is not None and anchor.contract.time == time
        met = trained_in_time(rows, trained) if same_split else trained.found
        rows, aside = latest(rows, roles.holdout, met, key, findings)
    if not regression:
        rows, aside = with_learnable_classes(rows, aside, target, findings)
    check_split(sheet, rows, aside, target, key, time)
    task = "regression" if regression else "binary" if len(set(rows.y)) == 2 else "multiclass"
    findings += leaks + columns.findings
    return Dataset(
        target, task, columns, id_name, key, time, rows.take(~aside), rows.take(aside), findings
    )
