"""Which rows of a table are held out: by their hash, or the latest."""

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.hashing import in_holdout
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.display.text import format_list, pluralise
from seedwise.io.tables.raw import RawTable, check_spellings
from seedwise.tabular.lineage import Matches
from seedwise.tabular.rows import Rows

_FEWEST_ROWS = 5
_MOST_CLASSES = 1000


def by_hash(rows: Rows, share: float, trained: Array, held: Array) -> Array:
    """Which rows are held out. Those that an anchor ``trained`` on or ``held`` keep their side.

    A row that matches both goes to training, so a false match never exposes a trained row.
    """
    aside = np.isin(rows.keys, rows.keys[in_holdout(rows.keys, share) | held])
    return np.asarray(aside & ~np.isin(rows.keys, rows.keys[trained]))


def latest(
    rows: Rows, share: float, trained: Array, key: str | None, findings: list[Finding]
) -> tuple[Rows, Array]:
    """Hold out the latest rows.

    A late row whose group is in training, or that the anchor was trained on, fits neither side.
    """
    late = _late(rows, share)
    met = late & (trained | (np.isin(rows.keys, rows.keys[~late]) & (key is not None)))
    if met.any():
        why = (
            "may have trained the anchor" if key is None else f"have a {key!r} that was trained on"
        )
        message = f"Of the latest rows, {int(met.sum()):,} that {why} stayed out."
        findings.append(Finding("late_rows_unused", message, "The hold-out is that much smaller."))
    return rows.take(~met), late[~met]


def trained_in_time(rows: Rows, trained: Matches) -> Array:
    """The rows that trained an anchor which was itself split by time.

    It trained on every row up to some time, which shows as the point where most rows stop matching.
    Later matches are false, unless there are too many for that, as when groups recur.
    """
    assert rows.times is not None
    balance = np.cumsum(np.bincount(rows.times, np.where(trained.found, 1, -1)))
    later = rows.times > np.flatnonzero(balance == balance.max())[-1]
    met = trained.found.copy()
    met[later] = trained.take(later).significant
    return met


def time_span(rows: Rows, written: Array, share: float, column: str) -> Finding:
    """The ends of the hold-out as the table writes them, by which a misread date shows."""
    assert rows.times is not None
    times = rows.times[_late(rows, share)]
    ends = times.min(initial=rows.times.max()), rows.times.max()
    first, last = (min(written[rows.times == end]) for end in ends)
    message = f"The rows with {column!r} from {first} to {last} were held out."
    return Finding("time_split", message, "Check that those are the latest.")


def with_learnable_classes(
    rows: Rows, aside: Array, target: str, findings: list[Finding]
) -> tuple[Rows, Array]:
    """Drop classes with a single row, and keep at least two rows of every other for training."""
    classes, codes, counts = np.unique(rows.y, return_inverse=True, return_counts=True)
    if len(classes) > _MOST_CLASSES or 2 * len(classes) > len(codes):
        raise InputError(
            f"{target!r} has {len(classes):,} different values in {pluralise(len(codes), 'row')}.",
            f"A classifier needs up to {_MOST_CLASSES:,} classes, with several rows of each.",
        )
    check_spellings(classes, repr(target))
    if (counts == 1).any():
        message = f"The only row of class {format_list(classes[counts == 1].tolist())} stayed out."
        findings.append(Finding("single_row_class", message, "Check it for a typing error."))
    scarce = (np.bincount(codes, ~aside) < 2) & (counts > 1)
    kept = counts[codes] > 1
    if scarce.any() and rows.times is not None:  # Training on its later rows would leak them.
        kept &= aside | ~scarce[codes]
        message = f"Class {format_list(classes[scarce].tolist())} comes too late to be learnt."
        findings.append(Finding("late_class", message, "The model never predicts it."))
    elif scarce.any():
        aside = aside & ~np.isin(rows.keys, rows.keys[scarce[codes]])
        message = (
            f"Every row of class {format_list(classes[scarce].tolist())} was needed for training."
        )
        findings.append(Finding("rare_class", message, "The scores say nothing about it."))
    return rows.take(kept), aside[kept]


def check_split(
    sheet: RawTable, rows: Rows, aside: Array, target: str, key: str | None, time: str | None
) -> None:
    if len(np.unique(rows.y[~aside] if time and (~aside).any() else rows.y)) < 2:
        raise InputError(f"{target!r} has one value to learn from.", "Choose another --target.")
    if min(len(np.unique(rows.keys[side])) for side in (aside, ~aside)) < _FEWEST_ROWS:
        if time is not None:
            new = "" if key is None else f" with a new {key!r}"
            raise InputError(
                f"Splitting {sheet.path} by {time!r} leaves "
                f"{pluralise(int((~aside).sum()), 'row')} "
                f"to train on and {int(aside.sum()):,} later ones{new}, which is too few.",
                "Add rows or change --holdout. To predict later rows of known groups, give neither "
                "--group nor --id.",
            )
        what = "row" if key is None else f"{key!r} value"
        raise InputError(
            f"{sheet.path} has {pluralise(len(np.unique(rows.keys)), f'distinct {what}')}, too few "
            f"to put {_FEWEST_ROWS} on each side of the hold-out split.",
            "Add rows, change --holdout, or name with --id a column that tells equal rows apart.",
        )


def _late(rows: Rows, share: float) -> Array:
    """The cut lies between two times, as near to the share as can be."""
    assert rows.times is not None
    later = 1 - np.cumsum(np.bincount(rows.times))[:-1] / len(rows.times)
    return np.asarray(rows.times > (np.abs(later - share).argmin() if len(later) else 0))
