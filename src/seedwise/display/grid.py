"""A table of formatted text, which can be shown in the terminal or on an HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass

from seedwise.display.text import number


@dataclass(frozen=True)
class Grid:
    """A titled table of text.

    Attributes:
        numeric: The positions of the columns that are aligned to the right.
        marked: The position of a row to highlight.
    """

    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int]
    marked: int | None = None


def format_cell(value: object) -> str:
    return number(value) if isinstance(value, float) else str(value)
