"""Which rows of a table are held out: by their hash, or the latest."""

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.hashing import in_holdout
from seedwise.core.labels import check_spellings
from seedwise.core.results import Finding
from seedwise.core.samples import Samples
from seedwise.core.types import Array
from seedwise.display.text import format_list, pluralise
from seedwise.io.tables.raw import RawTable
from seedwise.tabular.lineage import Matches

_MIN_ROWS = 5
_MAX_CLASSES = 1000


def split_by_hash(rows: Samples, share: float, trained: Array, held: Array) -> Array:
    """Which rows to hold out. Rows that an anchor ``trained`` on or ``held`` out keep their side.

    A row that matches both goes to training, so a false match never holds out a training row.
    """
    held_out = np.isin(rows.groups, rows.groups[in_holdout(rows.groups, share) | held])
    return np.asarray(held_out & ~np.isin(rows.groups, rows.groups[trained]))


def split_by_time(
    rows: Samples, share: float, trained: Array, key: str | None, findings: list[Finding]
) -> tuple[Samples, Array]:
    """Hold out the latest rows.

    A late row whose group is in training, or that the anchor was trained on, is dropped.
    """
    assert rows.times is not None
    late = _is_late(rows.times, share)
    seen = late & (trained | (np.isin(rows.groups, rows.groups[~late]) & (key is not None)))
    if seen.any():
        why = (
            "the anchor may have trained on them"
            if key is None
            else f"their {key!r} is in training"
        )
        message = f"Of the latest rows, {int(seen.sum()):,} were left out, since {why}."
        findings.append(Finding("late_rows_unused", message, "The hold-out is that much smaller."))
    return rows.take(~seen), late[~seen]


def anchor_training_rows(times: Array, trained: Matches) -> Array:
    """The rows that trained an anchor which was itself split by time.

    It trained on every row up to some time, found as the point where most rows stop matching. Later
    matches count only if there are more than chance gives, as happens when groups recur.
    """
    balance = np.cumsum(np.bincount(times, np.where(trained.found, 1, -1)))
    later = times > np.flatnonzero(balance == balance.max())[-1]
    seen = trained.found.copy()
    seen[later] = trained.take(later).significant
    return seen


def time_split_finding(times: Array, written: Array, share: float, column: str) -> Finding:
    """Quote the hold-out's first and last times as written, so that a misread date is noticed."""
    ends = times[_is_late(times, share)].min(initial=times.max()), times.max()
    first, last = (min(written[times == end]) for end in ends)
    message = f"The rows with {column!r} from {first} to {last} were held out."
    return Finding("time_split", message, "Check that those are the latest.")


def handle_rare_classes(
    rows: Samples, held_out: Array, target: str, findings: list[Finding]
) -> tuple[Samples, Array]:
    """Drop classes with a single row, and keep at least two rows of every other for training."""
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
    scarce = (np.bincount(codes, ~held_out) < 2) & (counts > 1)
    kept = counts[codes] > 1
    if scarce.any() and rows.times is not None:  # Training on its later rows would leak them.
        kept &= held_out | ~scarce[codes]
        message = f"Class {format_list(classes[scarce].tolist())} comes too late to be learnt."
        findings.append(Finding("late_class", message, "The model never predicts it."))
    elif scarce.any():
        held_out = held_out & ~np.isin(rows.groups, rows.groups[scarce[codes]])
        message = (
            f"Every row of class {format_list(classes[scarce].tolist())} was needed for training."
        )
        findings.append(Finding("rare_class", message, "The scores say nothing about it."))
    return rows.take(kept), held_out[kept]


def check_split(
    table: RawTable, rows: Samples, held_out: Array, target: str, key: str | None, time: str | None
) -> None:
    if len(np.unique(rows.y[~held_out] if time and (~held_out).any() else rows.y)) < 2:
        raise InputError(f"{target!r} has one value to learn from.", "Choose another --target.")
    if min(len(np.unique(rows.groups[side])) for side in (held_out, ~held_out)) < _MIN_ROWS:
        if time is not None:
            new = "" if key is None else f" with a new {key!r}"
            raise InputError(
                f"Splitting {table.path} by {time!r} leaves "
                f"{pluralise(int((~held_out).sum()), 'row')} "
                f"to train on and {int(held_out.sum()):,} later ones{new}, which is too few.",
                "Add rows or change --holdout. To predict later rows of known groups, give neither "
                "--group nor --id.",
            )
        what = "row" if key is None else f"{key!r} value"
        raise InputError(
            f"{table.path} has "
            f"{pluralise(len(np.unique(rows.groups)), f'distinct {what}')}, too few "
            f"to put {_MIN_ROWS} on each side of the hold-out split.",
            "Add rows, change --holdout, or name with --id a column that tells equal rows apart.",
        )


def _is_late(times: Array, share: float) -> Array:
    """The latest rows, cut between two different times as near to the share as possible."""
    later = 1 - np.cumsum(np.bincount(times))[:-1] / len(times)
    return np.asarray(times > (np.abs(later - share).argmin() if len(later) else 0))
