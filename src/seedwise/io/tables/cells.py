"""What the text in a table's cells means: a gap, a number or a name."""

import re

import numpy as np

from seedwise.core.types import Array

MISSING_MARKERS = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"})
"""How people write a missing value, in lower case."""

NUMBER_GAPS = MISSING_MARKERS | {"-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "none", "n.a."}
"""Among numbers these are gaps too. Among names they may be names."""

_ACCOUNTS_MINUS = re.compile(r"^\((.+)\)$|^(.+)-$")
_DECORATION = re.compile(r"^[$€£¥]\s*|(?<=^-)[$€£¥]|\s*[$€£¥%]$|(?<=\d)[\s'’](?=\d{3}\b)")  # noqa: RUF001


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+|\d+"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+-]?(?:(?:{digits})(?:e[+-]?\d+)?|inf)", re.IGNORECASE | re.ASCII)


_STYLES = {".": (_pattern(".", ","), ","), ",": (_pattern(",", "."), ".")}


def number(cell: str, decimal: str) -> float | None:
    """A cell's value under one decimal mark: NaN for a gap, and None if it is no number.

    >>> number("1.234,5", ","), number("$1,234", "."), number("12%", "."), number("1,5", ".")
    (1234.5, 1234.0, 0.12, None)
    """
    if cell.lower() in NUMBER_GAPS:
        return np.nan
    pattern, thousands = _STYLES[decimal]
    signed = _ACCOUNTS_MINUS.sub(r"-\1\2", cell.replace("\N{MINUS SIGN}", "-"))
    bare = _DECORATION.sub("", signed)
    if not pattern.fullmatch(bare):
        return None
    value = float(bare.replace(thousands, "").replace(",", "."))
    return value / 100 if cell.endswith("%") else value


def readings(cells: Array) -> dict[str, Array]:
    """The cells as numbers, under each decimal mark that makes a number or a gap of them all."""
    found = {}
    for decimal in _STYLES:
        values = []
        for cell in cells:
            if (value := number(cell, decimal)) is None:
                break
            values.append(value)
        else:
            found[decimal] = np.array(values)
    return found


def is_number(cell: str) -> bool:
    values = (number(cell, decimal) for decimal in _STYLES)
    return any(value is not None and not np.isnan(value) for value in values)


def restored(cell: str) -> str:
    """A cell without the mark that ``inert`` gave it."""
    return cell[1:] if cell.startswith("'") and inert(cell[1:]) == cell else cell


def inert(cell: str) -> str:
    """Text that a spreadsheet shows as it is, and does not run as a formula.

    >>> inert("=1+1"), inert("-3.5"), inert("<=50K")
    ("'=1+1", '-3.5', '<=50K')
    """
    formula = cell.lstrip().startswith(("=", "+", "-", "@")) and len(cell) > 1
    return f"'{cell}" if formula and not _STYLES["."][0].fullmatch(cell) else cell
