"""A column of dates, times or numbers, as an order in time."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from seedwise.core.types import Array
from seedwise.io.sheet import Sheet

_WRITE_ISO = "Write dates as 2024-03-31 or 2024-03-31 14:05, or give numbers."


def time_ranks(sheet: Sheet, name: str) -> Array:
    """Each row's place in time, equal for equal times."""
    if (gaps := sheet.gaps(name)).any():
        raise sheet.bad_cell(name, gaps, "is a gap", "Every row needs its time.")
    if sheet.is_numeric(name):
        return _ranks(sheet.numbers(name))
    cells = sheet.text(name)
    readings = [pd.to_datetime(cells, format=f, utc=True, errors="coerce") for f in _formats(cells)]
    whole = [_ranks(reading.asi8) for reading in readings if not reading.hasnans]
    if not whole:
        unread = min((reading.isna() for reading in readings), key=np.sum)
        raise sheet.bad_cell(name, unread, "is no date, or not one like the others", _WRITE_ISO)
    if (differ := whole[0] != whole[-1]).any():
        raise sheet.bad_cell(name, differ, "may have its day or its month first", _WRITE_ISO)
    return whole[0]


def _formats(cells: Array) -> list[str]:
    example = min(cells)
    if pd.notna(pd.to_datetime(example, format="ISO8601", errors="coerce")):
        return ["ISO8601"]
    with warnings.catch_warnings(action="ignore"):  # That the guess goes against dayfirst.
        guesses = [guess_datetime_format(example, dayfirst=first) for first in (False, True)]
    year_first = example[:4].isdigit()  # Then the month always comes before the day.
    return [guess or "ISO8601" for guess in guesses[: 1 if year_first else 2]]


def _ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]
