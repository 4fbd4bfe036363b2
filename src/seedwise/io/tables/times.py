"""A column of dates, times or numbers, as an order in time."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from seedwise.core.types import Array
from seedwise.io.tables.raw import RawTable

_YEAR_LAST = re.compile(r"\d{1,4}[.,]?(19|20)\d\d")
_EXAMPLES = 20
_WRITE_ISO = "Write dates as 2024-03-31 or 2024-03-31 14:05, or give numbers."


def time_ranks(sheet: RawTable, name: str) -> Array:
    """Each row's place in time, equal for equal times."""
    if (gaps := sheet.gaps(name)).any():
        raise sheet.bad_cell(name, gaps, "is a gap", "Every row needs its time.")
    cells = sheet.text(name)
    if sheet.is_numeric(name):
        if all(map(_YEAR_LAST.fullmatch, cells)):
            raise sheet.bad_cell(name, ~gaps, "looks like a date with its year last", _WRITE_ISO)
        return _ranks(sheet.numbers(name))
    readings = [pd.to_datetime(cells, format=f, utc=True, errors="coerce") for f in _formats(cells)]
    whole = [_ranks(reading.asi8) for reading in readings if not reading.hasnans]
    if not whole:
        unread = min((reading.isna() for reading in readings), key=np.sum)
        raise sheet.bad_cell(name, unread, "is no date, or not one like the others", _WRITE_ISO)
    if (differ := np.ptp(whole, axis=0) > 0).any():
        raise sheet.bad_cell(name, differ, "may have its day or its month first", _WRITE_ISO)
    return whole[0]


def _formats(cells: Array) -> list[str]:
    """ISO 8601, and what pandas makes of some cells. After a year, the month precedes the day."""
    found = sorted({cell.replace(" 12:", " 11:") for cell in cells})  # pandas trips on 12:00 AM.
    with warnings.catch_warnings(action="ignore"):  # That the guess goes against dayfirst.
        guesses = {
            guess_datetime_format(cell, dayfirst=first and not cell[:4].isdigit())
            for cell in found[:: 1 + len(found) // _EXAMPLES]
            for first in (False, True)
        }
    return ["ISO8601", *sorted(filter(None, guesses))]


def _ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]
