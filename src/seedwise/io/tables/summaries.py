"""Find the rows of totals and averages that people leave in a table."""

import re

import numpy as np
import pandas as pd

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.display.text import format_list
from seedwise.io.tables.raw import RawTable

_LABEL = re.compile(
    r"(\S+ ){0,2}((sub-?|grand)?totals?|sum|summe|gesamt|average|avg|mean|median)\W?( \S+){0,2}",
    re.IGNORECASE,
)
_MIN_TERMS = 6
_ROUNDING = 0.01


def check_no_summary_rows(table: RawTable, target: str) -> None:
    """Refuse rows that summarise a numeric target, which would be learnt from as outliers."""
    if not table.is_numeric(target):
        return
    values = np.nan_to_num(table.numbers(target), nan=np.nan, posinf=np.nan, neginf=np.nan)
    found = _labelled_summaries(table, target, values)
    found |= _is_total(np.where(found, 0, np.nan_to_num(values)))
    if found.any():
        rows = (np.flatnonzero(found) + 1).tolist()
        what = (
            "row {}, is the total or average"
            if len(rows) == 1
            else "rows {}, are totals or averages"
        )
        cause = f"{table.path}, data {what.format(format_list(rows))} of other rows."
        raise InputError(cause, "Remove such rows.")


def _labelled_summaries(table: RawTable, target: str, values: Array) -> Array:
    """Rows with a label such as "Total", which are mostly empty or do summarise the others.

    Such a word can also be a level, as in "Good, Average, Poor", so all its rows must qualify.
    """
    labelled = []
    for name in (name for name in table.names if not table.is_numeric(name)):
        codes, levels = pd.factorize(table.text(name))
        labelled += [codes == code for code, level in enumerate(levels) if _LABEL.fullmatch(level)]
    found = np.zeros(len(table), bool)
    if not labelled:
        return found
    filled = np.array([~table.missing(name) for name in table.names if name != target])
    # The label itself does not count.
    mostly_empty = 2 * (filled.sum(axis=0) - 1) < np.median(filled.sum(axis=0)) - 1
    rare = np.any([found, *(rows for rows in labelled if rows.mean() < 0.1)], axis=0)
    for rows in labelled:
        qualifies = (
            mostly_empty[row] or _summarises(values, row, rows | rare)
            for row in np.flatnonzero(rows).tolist()
        )
        if all(qualifies):
            found |= rows
    return found & ~np.isnan(values)


def _summarises(values: Array, row: int, labelled: Array) -> bool:
    """Whether a value is the sum, mean or median of all plain rows, or of those next to it."""
    plain = np.where(labelled, np.nan, values)
    edges = np.concatenate([[-1], np.flatnonzero(labelled), [len(values)]])
    above, below = edges[edges < row].max() + 1, edges[edges > row].min()
    for part in (plain, plain[above:row], plain[row:below]):
        part = part[~np.isnan(part)]
        if len(part) > 1 and values[row] not in part:  # A common value would match by chance.
            summaries = part.sum(), part.mean(), np.median(part)
            if np.isclose(values[row], summaries, _ROUNDING, 0).any():
                return True
    return False


def _is_total(values: Array) -> Array:
    """Which value, if any, is the largest and the sum of all the others."""
    if np.count_nonzero(values) <= _MIN_TERMS:
        return np.zeros(len(values), bool)
    largest = np.abs(values) > np.partition(np.abs(values), -2)[-2]
    return np.asarray(largest & np.isclose(values, values.sum() - values, 1e-4, 0))
