"""A user's table as a learning problem: its task, its features and its hold-out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from seedwise.core.errors import InputError, check_choice
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.core.words import counted, listed
from seedwise.io.runs import Run
from seedwise.io.sheet import Sheet, check_spellings
from seedwise.io.times import time_ranks
from seedwise.training.features import Columns, content_keys, feature_frame, sort_columns
from seedwise.training.hashing import held_out, row_hashes
from seedwise.training.lineage import seen_by
from seedwise.training.order import content_hashes

_FEWEST_ROWS = 5
_MOST_CLASSES = 1000
_MOST_CLASS_CODES = 20


@dataclass(frozen=True)
class Roles:
    """What the user said about the table. ``task`` is classification or regression."""

    target: str
    task: str | None = None
    id: str | None = None
    group: str | None = None
    drop: Sequence[str] = ()
    text: Sequence[str] = ()
    holdout: float = 0.2
    time: str | None = None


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

    def fresh_rows(self, sheet: Sheet, anchor: Run | None = None) -> tuple[Rows, list[Finding]]:
        """The labelled rows of another table, without any that trained or chose the model."""
        target = sheet.find(self.target)
        known, findings = _with_target(sheet, target)
        y = _targets(sheet, known, target, self.task == "regression")
        rows = _rows(sheet, known, y, replace(self.columns, free_text=[]), self.id, self.key)
        fitted = np.concatenate([self.keys_of(self.training), self.keys_of(self.holdout)])
        seen = np.isin(rows.keys, fitted) | (
            anchor is not None and seen_by(anchor, sheet)[0][known]
        )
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
                f"{counted(int(seen.sum()), 'test row')} with the same {same} as a row that the "
                "model or its anchor has met stayed out of the test score."
            )
            findings.append(Finding("test_overlap", message, "Check how the test rows were drawn."))
        return rows.take(~seen), findings


def _by_chance(seen: Array, fitted: Array) -> bool:
    """Whether new rows repeat fitted ones no more often than those repeat each other."""
    expected = pd.Series(fitted).duplicated(keep=False).mean()
    error = np.sqrt(expected * (1 - expected) * (1 / len(seen) + 2 / len(fitted)))
    return bool(seen.mean() <= expected + 3 * error)


def dataset_of(sheet: Sheet, roles: Roles, anchor: Run | None = None) -> Dataset:
    """With an ``anchor``, rows keep the side that they had there, whatever columns were added."""
    if not 0 < roles.holdout < 1:
        raise InputError(f"The hold-out share is {roles.holdout}.", "Give one between 0 and 1.")
    target = sheet.find(roles.target)
    id_name, group, time = (
        None if name is None else sheet.find(name) for name in (roles.id, roles.group, roles.time)
    )
    skip = {target, id_name, group, time, *map(sheet.find, roles.drop)}
    columns = sort_columns(sheet, skip, [sheet.find(name) for name in roles.text])
    key, id_name = group or id_name, id_name or next(iter(columns.ids), None)

    known, findings = _with_target(sheet, target)
    y = _targets(sheet, known, target, roles.task == "regression")
    regression = _is_regression(y, target, roles.task, findings)
    rows = _rows(sheet, known, y.astype(float) if regression else y, columns, id_name, key)
    unseen = np.zeros((2, len(sheet)), bool)
    trained, held = (side[known] for side in (seen_by(anchor, sheet) if anchor else unseen))
    if time is None:
        aside = np.isin(rows.keys, rows.keys[held_out(rows.keys, roles.holdout) | held])
        aside &= ~np.isin(rows.keys, rows.keys[trained])
    else:
        times = time_ranks(sheet, time)
        rows, aside = _latest(
            replace(rows, times=times[known]), roles.holdout, trained, key, findings
        )
        if aside.any() and rows.times is not None:
            ends = rows.times[aside].min(), rows.times[aside].max()
            first, last = (min(sheet.text(time)[times == end]) for end in ends)
            message = f"The rows with {time!r} from {first} to {last} were held out."
            findings.append(Finding("time_split", message, "Check that those are the latest."))
    if not regression:
        rows, aside = _with_learnable_classes(rows, aside, target, findings)
    _check_split(sheet, rows, aside, target, key, time)
    task = "regression" if regression else "binary" if len(set(rows.y)) == 2 else "multiclass"
    findings += columns.findings
    return Dataset(
        target, task, columns, id_name, key, time, rows.take(~aside), rows.take(aside), findings
    )


def _with_target(sheet: Sheet, target: str) -> tuple[Array, list[Finding]]:
    sheet.refuse_stray_text(target, "Correct or empty it.")
    gaps = sheet.gaps(target)
    if gaps.all():
        raise InputError(f"{target!r} is empty in {sheet.path}.", "Choose another --target.")
    if not gaps.any():
        return ~gaps, []
    message = (
        f"{counted(int(gaps.sum()), 'row')} of {sheet.path.name} with no target "
        f"({listed(sorted(set(sheet.text(target)[gaps])))}) stayed out."
    )
    return ~gaps, [Finding("missing_target", message, "If that is a class, give it another name.")]


def _targets(sheet: Sheet, known: Array, target: str, regression: bool) -> Array:
    y = sheet.numbers(target)[known] if regression else sheet.take(known).labels(target)
    if y.dtype.kind == "f" and np.isinf(y).any():
        infinite = np.isinf(sheet.numbers(target))
        raise sheet.bad_cell(target, infinite, "is infinite", "Correct or empty it.")
    return y


def _is_regression(y: Array, target: str, task: str | None, findings: list[Finding]) -> bool:
    """Whole numbers are classes if they are few and count from 0 or 1, as class codes do."""
    if task is not None:
        check_choice("task", task, ("classification", "regression"))
        if task == "classification" and y.dtype.kind == "f":
            raise InputError(f"{target!r} holds fractions.", "Classes are whole numbers or text.")
        return task == "regression"
    if y.dtype.kind not in "iuf" or y.dtype.kind == "f":
        return y.dtype.kind == "f"
    values = np.unique(y)
    if not 2 < len(values) <= _MOST_CLASS_CODES:
        return len(values) > 2
    codes = len(values) <= 4 or (values[0] in (0, 1) and values[-1] < 2 * len(values))
    taken, other = ("classes", "regression") if codes else ("amounts", "classification")
    message = f"{target!r} has {len(values)} whole-number values, which were taken as {taken}."
    findings.append(Finding("task_inferred", message, f"If that is wrong, pass --task {other}."))
    return not codes


def _rows(
    sheet: Sheet, known: Array, y: Array, columns: Columns, id_name: str | None, key: str | None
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


def _latest(
    rows: Rows, share: float, trained: Array, key: str | None, findings: list[Finding]
) -> tuple[Rows, Array]:
    """Hold out the latest rows, cutting between two times as near to the share as can be.

    A late row whose group is in training, or that the anchor was trained on, fits neither side.
    """
    assert rows.times is not None
    counts = np.bincount(rows.times)
    later = 1 - np.cumsum(counts)[:-1] / len(rows.times)
    late = rows.times > (np.abs(later - share).argmin() if len(later) else 0)
    met = late & (trained | (np.isin(rows.keys, rows.keys[~late]) & (key is not None)))
    if met.any():
        why = "the anchor was trained on" if key is None else f"have a {key!r} that was trained on"
        message = f"Of the latest rows, {int(met.sum()):,} that {why} stayed out."
        findings.append(Finding("late_rows_unused", message, "The hold-out is that much smaller."))
    return rows.take(~met), late[~met]


def _with_learnable_classes(
    rows: Rows, aside: Array, target: str, findings: list[Finding]
) -> tuple[Rows, Array]:
    """Drop classes with a single row, and keep at least two rows of every other for training."""
    classes, codes, counts = np.unique(rows.y, return_inverse=True, return_counts=True)
    if len(classes) > _MOST_CLASSES or 2 * len(classes) > len(codes):
        raise InputError(
            f"{target!r} has {len(classes):,} different values in {counted(len(codes), 'row')}.",
            f"A classifier needs up to {_MOST_CLASSES:,} classes, with several rows of each.",
        )
    check_spellings(classes, repr(target))
    if (counts == 1).any():
        message = f"The only row of class {listed(classes[counts == 1].tolist())} stayed out."
        findings.append(Finding("single_row_class", message, "Check it for a typing error."))
    scarce = (np.bincount(codes, ~aside) < 2) & (counts > 1)
    kept = counts[codes] > 1
    if scarce.any() and rows.times is not None:  # Training on its later rows would leak them.
        kept &= aside | ~scarce[codes]
        message = f"Class {listed(classes[scarce].tolist())} comes too late to be learnt."
        findings.append(Finding("late_class", message, "The model never predicts it."))
    elif scarce.any():
        aside = aside & ~np.isin(rows.keys, rows.keys[scarce[codes]])
        message = f"Every row of class {listed(classes[scarce].tolist())} was needed for training."
        findings.append(Finding("rare_class", message, "The scores say nothing about it."))
    return rows.take(kept), aside[kept]


def _check_split(
    sheet: Sheet, rows: Rows, aside: Array, target: str, key: str | None, time: str | None
) -> None:
    if len(np.unique(rows.y[~aside] if time and (~aside).any() else rows.y)) < 2:
        raise InputError(f"{target!r} has one value to learn from.", "Choose another --target.")
    if min(len(np.unique(rows.keys[side])) for side in (aside, ~aside)) < _FEWEST_ROWS:
        if time is not None:
            new = "" if key is None else f" with a new {key!r}"
            raise InputError(
                f"Splitting {sheet.path} by {time!r} leaves {counted(int((~aside).sum()), 'row')} "
                f"to train on and {int(aside.sum()):,} later ones{new}, which is too few.",
                "Add rows or change --holdout. To predict later rows of known groups, give neither "
                "--group nor --id.",
            )
        what = "row" if key is None else f"{key!r} value"
        raise InputError(
            f"{sheet.path} has {counted(len(np.unique(rows.keys)), f'distinct {what}')}, too few "
            f"to put {_FEWEST_ROWS} on each side of the hold-out split.",
            "Add rows, change --holdout, or name with --id a column that tells equal rows apart.",
        )
