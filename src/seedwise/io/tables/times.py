"""Recognise columns of dates, and put a table's rows in time order by dates, times or numbers."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from seedwise.core.labels import label_key
from seedwise.core.types import Array
from seedwise.io.tables.raw import RawTable

_YEAR, _MONTH, _DAY = r"(19|20)\d\d", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_MONTH_NAME = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_DATE = re.compile(
    rf"""(
        \d{{4}}(?P<a>[-/.])\d\d?(?P=a)\d\d? | \d\d?(?P<b>[-/.])\d\d?(?P=b)\d\d(\d\d)?
        | \d\d?[-\ ]{_MONTH_NAME}[-\ ]\d\d(\d\d)? | {_MONTH_NAME}\ \d\d?,\ {_YEAR}
        | {_YEAR}{_MONTH}{_DAY}([0-2]\d([0-5]\d){{1,2}})?
    )([\ T].*)?
    | {_YEAR}[-/]?{_MONTH} | (0?[1-9]|1[0-2])[-/]{_YEAR} | {_MONTH_NAME}[-\ ]\d\d(\d\d)?
    | {_YEAR}[-\ ]?(Q[1-4]|W[0-5]\d) | Q[1-4][-/\ ]{_YEAR}""",
    re.IGNORECASE | re.VERBOSE,
)
_YEAR_LAST = re.compile(r"\d{1,4}[.,]?(19|20)\d\d")
_EXAMPLES = 20
_WRITE_ISO = "Write dates as 2024-03-31 or 2024-03-31 14:05, or give numbers."


def holds_dates(table: RawTable, name: str) -> bool:
    """Whether every filled cell is a date, or a month, week or quarter of some year."""
    cells = pd.unique(table.columns[name][~table.missing(name)])
    return len(cells) > 0 and all(_DATE.fullmatch(label_key(cell)) for cell in cells)


def time_ranks(table: RawTable, name: str) -> Array:
    """Each row's rank in time. Equal times have equal ranks."""
    if (missing := table.missing(name)).any():
        raise table.bad_cell(name, missing, "is missing", "Every row needs its time.")
    cells = table.text(name)
    if table.is_numeric(name):
        if all(map(_YEAR_LAST.fullmatch, cells)):
            raise table.bad_cell(name, ~missing, "looks like a date with its year last", _WRITE_ISO)
        return _ranks(table.numbers(name))
    attempts = [pd.to_datetime(cells, format=f, utc=True, errors="coerce") for f in _formats(cells)]
    complete = [_ranks(attempt.asi8) for attempt in attempts if not attempt.hasnans]
    if not complete:
        unread = min((attempt.isna() for attempt in attempts), key=np.sum)
        raise table.bad_cell(name, unread, "is not a date in the others' format", _WRITE_ISO)
    if (differ := np.ptp(complete, axis=0) > 0).any():
        raise table.bad_cell(name, differ, "may have its day or its month first", _WRITE_ISO)
    return complete[0]


def _formats(cells: Array) -> list[str]:
    """The formats to try: ISO 8601, and pandas' guesses from a sample of the cells.

    A date that starts with its year is always taken to have the month before the day.
    """
    found = sorted({cell.replace(" 12:", " 11:") for cell in cells})  # pandas fails on 12:00 AM.
    with warnings.catch_warnings(action="ignore"):  # It warns if a guess contradicts dayfirst.
        guesses = {
            guess_datetime_format(cell, dayfirst=first and not cell[:4].isdigit())
            for cell in found[:: 1 + len(found) // _EXAMPLES]
            for first in (False, True)
        }
    return ["ISO8601", *sorted(filter(None, guesses))]


def _ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]
