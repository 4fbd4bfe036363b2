"""Find the rows of totals and averages that people leave in a table."""

import re

import numpy as np
import pandas as pd

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.display.text import format_list
from seedwise.io.tables.raw import RawTable

_LABEL = re.compile(
    r"((sub|grand)[ -]?)?totals?\W?|(sum|summe|gesamt|average|avg|mean|median)\W?", re.IGNORECASE
)
_SUBTOTAL = re.compile(r"\b(sub)?total\b", re.IGNORECASE)  # Such as "North total".
_MIN_TERMS, _MAX_CLASSES = 6, 10
_ROUNDED_MEAN, _ROUNDED_SUM = 0.01, 1e-4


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


def is_summary_label(cell: str) -> bool:
    """Whether a cell is a word such as "Total", which may also be a level."""
    return bool(_LABEL.fullmatch(cell))


def _labelled_summaries(table: RawTable, target: str, values: Array) -> Array:
    """Rows with a label such as "Total", which are mostly empty or do summarise the others.

    Such a word can also be a level, as in "Good, Average, Poor", so all its rows must qualify.
    Within a longer name, as in "Total Recall", it counts only beside an exact sum.
    """
    bare, longer, found = list[Array](), list[Array](), np.zeros(len(table), bool)
    for name in (name for name in table.names if not table.is_numeric(name)):
        codes, levels = pd.factorize(table.text(name))
        is_bare = np.array([*map(is_summary_label, levels)])
        is_longer = np.array([bool(_SUBTOTAL.search(level)) for level in levels]) & ~is_bare
        bare += [codes == code for code in np.flatnonzero(is_bare)]
        if is_longer.any():
            longer.append(is_longer[codes])
    rare = np.any([found, *(rows for rows in bare + longer if rows.mean() < 0.1)], axis=0)

    def summarises(row: int, rows: Array, averages: bool) -> bool:
        return _summarises(values, row, rows | rare, averages)

    if bare:
        others = sum(~table.missing(name) for name in table.names if name != target) - 1
        mostly_empty = np.asarray(2 * others < np.median(others))  # The label does not count.
        for rows in bare:
            if all(
                mostly_empty[r] or summarises(r, rows, True) for r in np.flatnonzero(rows).tolist()
            ):
                found |= rows
    for rows in longer:
        if all(summarises(row, rows, False) for row in np.flatnonzero(rows).tolist()):
            found |= rows
    return found & ~np.isnan(values)


def _summarises(values: Array, row: int, labelled: Array, averages: bool) -> bool:
    """Whether a value is the sum, or an average, of all plain rows or of those next to it."""
    plain, value = np.where(labelled, np.nan, values), values[row]
    edges = np.concatenate([[-1], np.flatnonzero(labelled), [len(values)]])
    above, below = edges[edges < row].max() + 1, edges[edges > row].min()
    for part in (plain, plain[above:row], plain[row:below]):
        part = part[~np.isnan(part)]
        if len(part) < 2 or (value in part and len(np.unique(part)) <= _MAX_CLASSES):
            continue  # A class would match by chance.
        if np.isclose(value, part.sum(), _ROUNDED_SUM, 0):
            return True
        if averages and np.isclose(value, [part.mean(), np.median(part)], _ROUNDED_MEAN, 0).any():
            return True
    return False


def _is_total(values: Array) -> Array:
    """Which value, if any, is the largest and the sum of all the others."""
    if np.count_nonzero(values) <= _MIN_TERMS:
        return np.zeros(len(values), bool)
    largest = np.abs(values) > np.partition(np.abs(values), -2)[-2]
    return np.asarray(largest & np.isclose(values, values.sum() - values, _ROUNDED_SUM, 0))
