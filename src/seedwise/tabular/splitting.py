"""Which rows of a table are held out, where its hash alone does not decide that."""

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.labels import check_spellings
from seedwise.core.results import Finding
from seedwise.core.samples import Samples
from seedwise.core.types import Array
from seedwise.display.text import format_list, pluralise
from seedwise.io.tables.raw import RawTable

_MIN_ROWS = 5
_MAX_CLASSES = 1000


def split_by_time(
    rows: Samples, share: float, key: str | None, findings: list[Finding]
) -> tuple[Array, Array]:
    """Which rows are early, and which are held out. A late row of an early group is neither."""
    assert rows.times is not None
    late = _is_late(rows.times, share)
    seen = late & np.isin(rows.groups, rows.groups[~late]) & (key is not None)
    if seen.any():
        message = (
            f"Of the latest rows, {int(seen.sum()):,} are not in the hold-out, since earlier rows "
            f"have their {key!r}."
        )
        findings.append(Finding("late_rows_unused", message, "The hold-out is that much smaller."))
    return ~late, late & ~seen


def time_split_finding(times: Array, written: Array, share: float, column: str) -> Finding:
    """Quote the hold-out's first and last times as written, so that a misread date is noticed."""
    ends = times[_is_late(times, share)].min(initial=times.max()), times.max()
    first, last = (min(written[times == end]) for end in ends)
    message = f"The rows with {column!r} from {first} to {last} are the hold-out."
    return Finding("time_split", message, "Check that those are the latest.")


def learnable_rows(rows: Samples, target: str, findings: list[Finding]) -> Array:
    """Which rows are of a class that has more than one."""
    classes, codes, counts = np.unique(rows.y, return_inverse=True, return_counts=True)
    if len(classes) > _MAX_CLASSES or 2 * len(classes) > len(codes):
        raise InputError(
            f"{target!r} has {len(classes):,} different values in {pluralise(len(codes), 'row')}.",
            f"A classifier needs up to {_MAX_CLASSES:,} classes, with several rows of each.",
        )
    check_spellings(classes, repr(target))
    if (counts == 1).any():
        message = (
            f"The only row of class {format_list(classes[counts == 1].tolist())} was left out."
        )
        findings.append(Finding("single_row_class", message, "Check it for a typing error."))
    return np.asarray(counts[codes] > 1)


def handle_rare_classes(
    rows: Samples, train: Array, held_out: Array, findings: list[Finding]
) -> tuple[Array, Array]:
    """Move a class to the training side if that would have fewer than two of its rows."""
    classes, codes = np.unique(rows.y, return_inverse=True)
    if not (scarce := np.bincount(codes, train) < 2).any():
        return train, held_out
    names = format_list(classes[scarce].tolist())
    if rows.times is not None:  # Training on its later rows would leak them.
        message = f"Class {names} comes too late for the models that are scored on the hold-out."
        findings.append(Finding("late_class", message, "Only the saved model learns it."))
        return train & ~scarce[codes], held_out
    message = f"Every row of class {names} was needed for training."
    findings.append(Finding("rare_class", message, "The hold-out's scores say nothing about it."))
    moved = np.isin(rows.groups, rows.groups[scarce[codes]])
    return train | moved, held_out & ~moved


def check_split(
    table: RawTable, train: Samples, held: Samples, target: str, key: str | None, time: str | None
) -> None:
    labels = train.y if time and train.size else np.concatenate([train.y, held.y])
    if len(np.unique(labels)) < 2:
        raise InputError(f"{target!r} has one value to learn from.", "Choose another --target.")
    groups = [len(np.unique(side.groups)) for side in (train, held)]
    if min(groups) >= _MIN_ROWS:
        return
    if time is not None:
        new = "" if key is None else f" with a new {key!r}"
        raise InputError(
            f"Splitting {table.path} by {time!r} leaves {pluralise(train.size, 'row')} "
            f"to train on and {held.size:,} later ones{new}, which is too few.",
            "Add rows or change --holdout. To predict later rows of known groups, give neither "
            "--group nor --id.",
        )
    what = "row" if key is None else f"{key!r} value"
    raise InputError(
        f"{table.path} has {pluralise(sum(groups), f'distinct {what}')}, too few to put "
        f"{_MIN_ROWS} on each side of the hold-out split.",
        "Add rows, change --holdout, or name with --id a column that tells equal rows apart.",
    )


def _is_late(times: Array, share: float) -> Array:
    """The latest rows, cut between two different times as near to the share as possible."""
    later = 1 - np.cumsum(np.bincount(times))[:-1] / len(times)
    return np.asarray(times > (np.abs(later - share).argmin() if len(later) else 0))
