"""Interpret the text of a table's cells as missing values, numbers or names."""

import re

import numpy as np

from seedwise.core.types import Array

MISSING_MARKERS = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"})
"""How people write a missing value, in lower case."""

_NAN_MARKERS = MISSING_MARKERS | {"-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "none", "n.a."}
_SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[^\W\d][\w/]*[!?]|#NV|#N/D|Err:\d{3}")  # Such as #DIV/0!
_ACCOUNTING_MINUS = re.compile(r"^\((.+)\)$|^(.+)-$")
_DECORATION = re.compile(r"^[$€£¥]\s*|(?<=^-)[$€£¥]|\s*[$€£¥%]$|(?<=\d)[\s'’](?=\d{3}\b)")  # noqa: RUF001


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+|\d+"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+-]?(?:(?:{digits})(?:e[+-]?\d+)?|inf)", re.IGNORECASE | re.ASCII)


_STYLES = {".": (_number_pattern(".", ","), ","), ",": (_number_pattern(",", "."), ".")}


def marks_nan(cell: str) -> bool:
    """Whether a cell is missing in a column of numbers. Some of these can be real text elsewhere.

    >>> [marks_nan(cell) for cell in ("NA", "-", "#DIV/0!", "#WERT!", "#3")]
    [True, True, True, True, False]
    """
    return cell.lower() in _NAN_MARKERS or bool(_SPREADSHEET_ERROR.fullmatch(cell))


def parse_number(cell: str, decimal: str) -> float | None:
    """Parse a cell with the given decimal mark. Give NaN if it is missing, and None if it is text.

    >>> parse_number("1.234,5", ","), [parse_number(cell, ".") for cell in ("$1,234", "12%", "1,5")]
    (1234.5, [1234.0, 0.12, None])
    """
    if marks_nan(cell):
        return np.nan
    pattern, thousands = _STYLES[decimal]
    signed = _ACCOUNTING_MINUS.sub(r"-\1\2", cell.replace("\N{MINUS SIGN}", "-"))
    bare = _DECORATION.sub("", signed)
    if not pattern.fullmatch(bare):
        return None
    value = float(bare.replace(thousands, "").replace(",", "."))
    return value / 100 if cell.endswith("%") else value


def parse_column(cells: Array) -> dict[str, Array]:
    """Parse a column with each decimal mark, and keep the results in which no cell is text."""
    found = {}
    for decimal in _STYLES:
        values = []
        for cell in cells:
            if (value := parse_number(cell, decimal)) is None:
                break
            values.append(value)
        else:
            found[decimal] = np.array(values)
    return found


def is_number(cell: str) -> bool:
    values = (parse_number(cell, decimal) for decimal in _STYLES)
    return any(value is not None and not np.isnan(value) for value in values)


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that ``escape_formula`` added, if it did."""
    return cell[1:] if cell.startswith("'") and escape_formula(cell[1:]) == cell else cell


def escape_formula(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula.

    >>> escape_formula("=1+1"), escape_formula("-3.5"), escape_formula("<=50K")
    ("'=1+1", '-3.5', '<=50K')
    """
    formula = cell.lstrip().startswith(("=", "+", "-", "@")) and len(cell) > 1
    return f"'{cell}" if formula and not _STYLES["."][0].fullmatch(cell) else cell
