"""Find where a table's rows begin: below any title, and below the header if it has one.

DuckDB's detection is not used, because it mistakes a title that a spreadsheet has padded with
commas for the header, and pandas' header 0, 1, 2 for data.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from seedwise.core.types import Array
from seedwise.io.tables.cells import MISSING_MARKERS, is_number, marks_nan

SAMPLE_LINES = 200


def count_title_lines(rows: Sequence[list[str]] | Array, width: int) -> int:
    """Count the lines above the header, which are too short or nearly empty."""
    rows = rows[:SAMPLE_LINES]
    uses = Counter(column for row in rows for column, cell in enumerate(row) if cell)
    # A column with at most one filled cell is padding, or a remark beside the table.
    used = sorted(column for column in uses if uses[column] > 1)
    several = np.median([*map(_count_filled, rows)]) > 1
    for count, (row, below) in enumerate(pairwise(rows)):
        filled, body = _count_filled(row), rows[count + 2 :]
        title = (
            len(row) < width - 1
            or 2 * filled < len(used)
            or (several and not any(row[column] for column in used[1:] if column < len(row)))
            or (filled < _count_filled(below) and _is_header_of_numbers(below, body))
        )
        r_style_header = len(row) == width - 1 and any(map(is_number, below[1:]))
        if not title or r_style_header or all(is_number(cell) for cell in row if cell):
            return count
    return 0


def has_header(cells: Array) -> bool:
    """Guess whether the first row is a header.

    Files of predictions often have none, and pandas writes the header 0, 1, 2 for unnamed columns.
    """
    first, body = [cell for cell in cells[0] if cell], cells[1:]
    if not len(body):
        return True
    words = [cell for cell in first if _is_word(cell)]
    if words:
        repeated = (cell in body[:, i] for i, cell in enumerate(cells[0]) if cell in words)
        return len(first) > 2 or not any(repeated) or _is_header_of_numbers(cells[0], body)
    if len(set(first)) < len(first) or not all(cell.isdigit() for cell in first):
        return False
    if not cells[0, 0]:
        return True
    plain = np.array([[cell.isdigit() for cell in row] for row in body[:SAMPLE_LINES]])
    return not plain.all(axis=1).any() and (len(first) > 1 or first == ["0"])


def _is_header_of_numbers(row: list[str] | Array, body: Sequence[list[str]] | Array) -> bool:
    """Whether a line holds only words, and one of them stands above a column of numbers."""
    if not all(_is_word(cell) for cell in row if cell):
        return False
    return any(
        name and not marks_nan(name) and column and all(map(is_number, column))
        for name, *column in zip(row, *body[:SAMPLE_LINES], strict=False)
    )


def _is_word(cell: str) -> bool:
    return not is_number(cell) and cell.lower() not in MISSING_MARKERS


def _count_filled(row: list[str] | Array) -> int:
    return sum(map(bool, row))
