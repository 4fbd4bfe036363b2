"""Where the rows of a table begin: below any title, and below the header if it has one.

DuckDB's own guesses do not serve here. It takes a title that a spreadsheet has padded with commas
for the header, and pandas' header 0, 1, 2 for data.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from seedwise.core.types import Array
from seedwise.io.tables.cells import MISSING_MARKERS, NUMBER_GAPS, is_number

SAMPLE_LINES = 200


def title_lines(rows: Sequence[list[str]] | Array, width: int) -> int:
    """How many lines stand above the header: those that are too short, or nearly empty."""
    rows = rows[:SAMPLE_LINES]
    uses = Counter(place for row in rows for place, cell in enumerate(row) if cell)
    used = sorted(place for place in uses if uses[place] > 1)  # Not padding, or a remark aside.
    several = np.median([*map(_filled, rows)]) > 1
    for count, (row, below) in enumerate(pairwise(rows)):
        title = (
            len(row) < width - 1
            or 2 * _filled(row) < len(used)
            or (several and not any(row[place] for place in used[1:] if place < len(row)))
            or (_filled(row) < _filled(below) and _heads_numbers(below, rows[count + 2 :]))
        )
        heads_data = len(row) == width - 1 and any(map(is_number, below[1:]))
        if not title or heads_data or all(is_number(cell) for cell in row if cell):
            return count
    return 0


def has_header(cells: Array) -> bool:
    """Files of predictions often have none, and pandas heads unnamed columns 0, 1, 2."""
    first, body = [cell for cell in cells[0] if cell], cells[1:]
    if not len(body):
        return True
    words = [cell for cell in first if _is_word(cell)]
    if words:
        repeated = (cell in body[:, i] for i, cell in enumerate(cells[0]) if cell in words)
        return len(first) > 2 or not any(repeated) or _heads_numbers(cells[0], body)
    if len(set(first)) < len(first) or not all(cell.isdigit() for cell in first):
        return False
    if not cells[0, 0]:
        return True
    plain = np.array([[cell.isdigit() for cell in row] for row in body[:SAMPLE_LINES]])
    return not plain.all(axis=1).any() and (len(first) > 1 or first == ["0"])


def _heads_numbers(row: list[str] | Array, body: Sequence[list[str]] | Array) -> bool:
    """Whether a line holds only words, and one of them stands above a column of numbers."""
    if not all(_is_word(cell) for cell in row if cell):
        return False
    return any(
        name and name.lower() not in NUMBER_GAPS and column and all(map(is_number, column))
        for name, *column in zip(row, *body[:SAMPLE_LINES], strict=False)
    )


def _is_word(cell: str) -> bool:
    return not is_number(cell) and cell.lower() not in MISSING_MARKERS


def _filled(row: list[str] | Array) -> int:
    return sum(map(bool, row))
