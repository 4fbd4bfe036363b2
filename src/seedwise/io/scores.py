"""The rows of a table that give checkpoints their scores and families."""

from collections.abc import Sequence
from pathlib import Path, PurePath

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.core.words import listed
from seedwise.io.sheet import Sheet, check_spellings, loose
from seedwise.io.tables import read_table


def read_scores(
    path: Path, names: Sequence[str], score: str | None, family: str | None, decimal: str | None
) -> tuple[Array, Array | None]:
    """``score`` may be left out where only one column could be meant."""
    sheet = read_table(path, decimal)
    key, rows = _rows_of(names, sheet)
    family = family and sheet.find(family)
    numeric = [n for n in sheet.names if n not in (key, family) and not sheet.is_wordy(n)]
    numeric = [name for name in numeric if not name.startswith("Unnamed: ")]
    if score is None and len(numeric) != 1:
        cause = f"{path} has the columns {listed(sheet.names, 8)}."
        raise InputError(cause, "Name the one with the scores, with --score.")
    scores = sheet.numbers(numeric[0] if score is None else sheet.find(score))[rows]
    if not family:
        return scores, None
    if (gaps := sheet.gaps(family) & np.isin(np.arange(len(sheet)), rows)).any():
        raise sheet.bad_cell(family, gaps, "names no family", "Give each checkpoint one.")
    check_spellings(sheet.text(family)[rows], f"{path}, column {family!r},")
    return scores, sheet.labels(family)[rows]


def _rows_of(names: Sequence[str], sheet: Sheet) -> tuple[str, list[int]]:
    """The column that names the checkpoints, and each one's row."""
    found = {c: [_matches(name, sheet.text(c)) for name in names] for c in sheet.names}
    key = max(found, key=lambda column: sum(map(bool, found[column])))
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
    """The rows that give the longest ending of this path, with or without its suffix."""
    path = PurePath(name)
    ends = [parts[i:] for i in range(len(path.parts)) for parts in (path.parts, _bare(path))]
    written = [PurePath(loose(cell).replace("\\", "/")).parts for cell in cells]
    for end in (*ends, path.parts[-2:-1]):
        if end and (rows := [i for i, parts in enumerate(written) if parts == (*map(loose, end),)]):
            return rows
    return []


def _bare(path: PurePath) -> tuple[str, ...]:
    return (*path.parts[:-1], path.stem)
