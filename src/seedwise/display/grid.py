"""A table as a reader sees it, for the page and the terminal alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from seedwise.display.text import number


@dataclass(frozen=True)
class Grid:
    """Columns listed in ``numeric`` are aligned to the right, and row ``marked`` stands out."""

    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int]
    marked: int | None = None


def format_cell(value: object) -> str:
    return number(value) if isinstance(value, float) else str(value)
