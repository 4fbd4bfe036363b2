"""The rows of a table that give checkpoints their scores and families."""

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.display.text import format_list
from seedwise.io.tables.raw import RawTable, check_spellings, is_unnamed, normalise_name


def read_scores(
    sheet: RawTable, names: Sequence[str], score: str | None, family: str | None
) -> tuple[Array, Array | None]:
    """``score`` may be left out where only one column could be meant."""
    score, family = score and sheet.find(score), family and sheet.find(family)
    key, rows = _rows_of(names, sheet, [n for n in sheet.names if n not in (score, family)])
    numeric = [n for n in sheet.names if n not in (key, family) and not sheet.is_wordy(n)]
    numeric = [name for name in numeric if not is_unnamed(name)]
    if score is None and len(numeric) != 1:
        cause = f"{sheet.path} has the columns {format_list(sheet.names, 8)}."
        raise InputError(cause, "Name the one with the scores, with --score.")
    scores = sheet.numbers(score or numeric[0])[rows]
    scores[np.isinf(scores)] = np.nan
    if not family:
        return scores, None
    if (gaps := sheet.gaps(family) & np.isin(np.arange(len(sheet)), rows)).any():
        raise sheet.bad_cell(family, gaps, "names no family", "Give each checkpoint one.")
    check_spellings(sheet.text(family)[rows], f"{sheet.path}, column {family!r},")
    return scores, sheet.labels(family)[rows]


def _rows_of(names: Sequence[str], sheet: RawTable, columns: list[str]) -> tuple[str, list[int]]:
    """The column that names the checkpoints, and each one's row."""
    found = {c: [_matches(name, sheet.text(c)) for name in names] for c in columns or sheet.names}
    paths = {column: any("/" in cell for cell in sheet.text(column)) for column in found}
    key = max(found, key=lambda c: (sum(len(rows) == 1 for rows in found[c]), paths[c]))
    for rival, other in found.items():
        if (
            other != found[key]
            and all(len(rows) == 1 for rows in other)
            and paths[rival] == paths[key]
        ):
            raise InputError(
                f"In {sheet.path}, either {key!r} or {rival!r} could name the checkpoints.",
                "Give their whole paths in one column.",
            )
    rows = [row for matches in found[key] for row in matches]
    for name, matches in zip(names, found[key], strict=True):
        if len(matches) != 1 or rows.count(matches[0]) > 1:
            problem = "no row" if not matches else "no row of its own"
            raise InputError(
                f"{sheet.path} has {problem} for {name}.",
                "Name each checkpoint once, in one column, by its path or the end of it.",
            )
    return key, rows


def _matches(name: str, cells: Array) -> list[int]:
    """The rows that share the longest ending with this path, its stem or, failing those, folder."""
    path = _path(name)
    written = [_path(cell).parts for cell in cells]
    for forms in ((path, path.parent / path.stem), (path.parent,)):
        shared = [max(_ending(parts, form.parts) for form in forms) for parts in written]
        if longest := max(shared):
            return [row for row, length in enumerate(shared) if length == longest]
    return []


def _path(text: str) -> PurePath:
    return PurePath(normalise_name(text).replace("\\", "/"))


def _ending(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    """The length of the shorter, if the longer ends in it."""
    length = min(len(first), len(second))
    return length * (first[-length:] == second[-length:])
