"""Look up checkpoints' scores and families in a table."""

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.labels import check_spellings, normalise_name
from seedwise.core.types import Array
from seedwise.display.options import option
from seedwise.display.text import format_list
from seedwise.io.tables.raw import RawTable, is_unnamed


def read_scores(
    table: RawTable, names: Sequence[str], score: str | None, family: str | None
) -> tuple[Array, Array | None]:
    """Return the scores and any families. ``score`` may be None if only one column is numeric."""
    score, family = score and table.find(score), family and table.find(family)
    key, rows = _find_rows(names, table, [n for n in table.names if n not in (score, family)])
    numeric = [n for n in table.names if n not in (key, family) and not table.is_mostly_text(n)]
    numeric = [name for name in numeric if not is_unnamed(name)]
    if score is None and len(numeric) != 1:
        cause = f"{table.path} has the columns {format_list(table.names, 8)}."
        raise InputError(cause, f"Name the one that holds the scores with {option('score')}.")
    scores = table.numbers(score or numeric[0])[rows]
    scores[np.isinf(scores)] = np.nan
    if not family:
        return scores, None
    if (missing := table.missing(family) & np.isin(np.arange(len(table)), rows)).any():
        raise table.bad_cell(family, missing, "names no family", "Give each checkpoint one.")
    check_spellings(table.text(family)[rows], f"{table.path}, column {family!r},")
    return scores, table.labels(family)[rows]


def _find_rows(names: Sequence[str], table: RawTable, columns: list[str]) -> tuple[str, list[int]]:
    """Return the column that names the checkpoints, and each checkpoint's row."""
    cells = {column: table.text(column) for column in columns or table.names}
    candidates = {c: [_matching_rows(name, cells[c]) for name in names] for c in cells}
    # A column is better if it identifies more checkpoints, and then if it holds paths.
    quality = {
        column: (sum(len(rows) == 1 for rows in matches), any("/" in c for c in cells[column]))
        for column, matches in candidates.items()
    }
    key = max(quality, key=quality.__getitem__)
    for rival, other in candidates.items():
        if other != candidates[key] and quality[rival] == (len(names), quality[key][1]):
            cause = f"In {table.path}, either {key!r} or {rival!r} could name the checkpoints."
            raise InputError(cause, "Give their whole paths in one column.")
    rows = [row for matches in candidates[key] for row in matches]
    for name, matches in zip(names, candidates[key], strict=True):
        if len(matches) != 1 or rows.count(matches[0]) > 1:
            problem = "no row" if not matches else "no row of its own"
            remedy = "Name each checkpoint once, in one column, by its path or the end of it."
            raise InputError(f"{table.path} has {problem} for {name}.", remedy)
    return key, rows


def _matching_rows(name: str, cells: Array) -> list[int]:
    """Find the rows that share the longest suffix with the path or its stem, or else its folder."""
    path = _path(name)
    written = [_path(cell).parts for cell in cells]
    for forms in ((path, path.parent / path.stem), (path.parent,)):
        shared = [max(_common_suffix(parts, form.parts) for form in forms) for parts in written]
        if longest := max(shared):
            return [row for row, length in enumerate(shared) if length == longest]
    return []


def _path(text: str) -> PurePath:
    return PurePath(normalise_name(text).replace("\\", "/"))


def _common_suffix(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    """Return the length of the shorter path if the longer ends in it, and otherwise 0."""
    length = min(len(first), len(second))
    return length if first[-length:] == second[-length:] else 0
