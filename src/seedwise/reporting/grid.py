"""A table as a reader sees it, for the page and the terminal alike."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Grid:
    """Columns listed in ``numeric`` are aligned to the right, and row ``marked`` stands out."""

    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int]
    marked: int | None = None
