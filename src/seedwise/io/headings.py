"""Where the rows of a table begin: below any title, and below the header if it has one.

DuckDB's own guesses do not serve here. It takes a title that a spreadsheet has padded with commas
for the header, and pandas' header 0, 1, 2 for data.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from seedwise.core.types import Array
from seedwise.io.cells import GAPS, is_number

SAMPLE_LINES = 200


def title_lines(rows: Sequence[list[str]] | Array, width: int) -> int:
    """How many lines stand above the header: those that are too short, or nearly empty."""
    for count, (row, below) in enumerate(pairwise(rows[:SAMPLE_LINES])):
        filled = sum(map(bool, row))
        title = len(row) < width - 1 or 2 * filled < width or (width > 1 and not any(row[1:]))
        heads_data = len(row) == width - 1 and any(map(is_number, below[1:]))
        if not title or heads_data or all(is_number(cell) for cell in row if cell):
            return count
    return 0


def has_header(cells: Array) -> bool:
    """Files of predictions often have none, and pandas heads unnamed columns 0, 1, 2."""
    first, body = [cell for cell in cells[0] if cell], cells[1:]
    if not len(body):
        return True
    words = [cell for cell in first if not is_number(cell) and cell.lower() not in GAPS]
    if words:
        repeated = (cell in body[:, i] for i, cell in enumerate(cells[0]) if cell in words)
        return len(first) > 2 or not any(repeated)
    if len(set(first)) < len(first) or not all(cell.isdigit() for cell in first):
        return False
    if not cells[0, 0]:
        return True
    plain = np.array([[cell.isdigit() for cell in row] for row in body[:SAMPLE_LINES]])
    return not plain.all(axis=1).any() and (len(first) > 1 or first == ["0"])
