"""Which columns of a table of predictions are the ids, and which the predictions."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.display.text import format_list
from seedwise.io.tables.raw import RawTable, is_unnamed, named_like_id, normalise_name

_CLASS_COLUMN = re.compile(
    r"(?i:p|probs?|proba|probability|probabilities|logits?|scores?|class|pred|predictions?)"
    r"(?:[_ .:](?P<name>.+)|\[?(?P<number>\d+)\]?)"
)


def id_column(
    sheet: RawTable, given: str | bool | None, skip: Sequence[str], alone: bool
) -> str | None:
    """The column that names the rows: one named like an id, or else one without repeats.

    In a file that is read ``alone``, a first column of numbers may be a member's predictions.
    """
    if given is False:
        return None
    if isinstance(given, str):
        return sheet.find(given)
    names = [name for name in sheet.names if name not in skip]
    if len(names) < 2:
        return None
    like = [n for n in names if named_like_id(n) and not _CLASS_COLUMN.fullmatch(n)]
    first = names[0]
    if real := [name for name in like if not is_unnamed(name)]:
        return min(real, key=lambda name: not sheet.is_unique(name))
    if not like:
        sheet.refuse_stray_text(first, "Correct it, or if it is an id, name it with id (--id).")
    # Text without repeats beats a data frame's index, which may only count each file's own lines.
    others = [name for name in names if name not in like]
    text = [name for name in others if sheet.is_unique(name) and sheet.is_wordy(name)]
    if text and len(others) > 1 and (not like or sheet.is_numeric(like[0])):
        return text[0]
    if like:
        return like[0]
    return first if sheet.is_unique(first) and not (alone and sheet.is_numeric(first)) else None


def possible_ids(sheet: RawTable, skip: Sequence[str | None]) -> list[str]:
    """The named columns without repeats, if there is another for them to name the rows of."""
    names = other_columns(sheet, skip)
    return [name for name in names if sheet.is_unique(name)] if len(names) > 1 else []


def other_columns(sheet: RawTable, skip: Sequence[str | None]) -> list[str]:
    """The columns that may hold predictions."""
    names = [name for name in sheet.names if name not in skip]
    return [name for name in names if not is_unnamed(name)] or names


def matching(sheet: RawTable, patterns: Sequence[str]) -> list[str]:
    """The columns with these names, where ``*`` stands for any text."""
    found = []
    for pattern in patterns:
        wild = (
            [] if pattern in sheet.columns else [n for n in sheet.names if fnmatchcase(n, pattern)]
        )
        found += wild or [sheet.find(pattern)]
    return list(dict.fromkeys(found))


def class_name(column: str) -> str:
    """
    >>> class_name("p_good"), class_name("logits[2]"), class_name("cat")
    ('good', '2', 'cat')
    """
    match = _CLASS_COLUMN.fullmatch(column)
    return column if match is None else match["name"] or match["number"]


def sums_to_one(sheet: RawTable, names: Sequence[str]) -> bool:
    if len(names) < 2 or not all(map(sheet.is_numeric, names)):
        return False
    sums = sum(sheet.numbers(name) for name in names)
    return not (np.abs(np.subtract(sums, 1)) > 0.05).any()


def prediction_columns(
    sheets: Sequence[RawTable], candidates: Sequence[list[str]]
) -> tuple[list[list[str]], list[Finding]]:
    """The columns of predictions, for files of one member each with their rows in one order."""
    chosen = [_plain_choice(s, names) for s, names in zip(sheets, candidates, strict=True)]
    if all(chosen):
        return chosen, []
    # What is the same in every file was copied in, like the truth or a feature.
    first = sheets[0]
    copied = [name for name in candidates[0] if all(_same(first, s, name) for s in sheets[1:])]
    aside = {*map(normalise_name, copied)}
    left = [[name for name in names if normalise_name(name) not in aside] for names in candidates]
    chosen = [_plain_choice(s, names) for s, names in zip(sheets, left, strict=True)]
    if copied and all(chosen):
        message = f"{format_list(copied)} was left out, being the same in every file."
        return chosen, [Finding("columns_skipped", message, "If it is the truth, use --truth.")]
    if not copied and all(map(first.is_numeric, candidates[0])):
        return list(candidates), []
    raise InputError(
        f"{first.path} has the columns {format_list(candidates[0], 8)}, and which of them hold the "
        "predictions is unclear.",
        "Name them with columns (--column), and the true answers with truth (--truth).",
    )


def _plain_choice(sheet: RawTable, names: list[str]) -> list[str]:
    """The only column, or those that are one probability or logit a class."""
    for name in filter(_CLASS_COLUMN.fullmatch, names):
        sheet.refuse_stray_text(name, "Correct it.")
    marked = [n for n in names if _CLASS_COLUMN.fullmatch(n) and sheet.is_numeric(n)]
    numeric = [name for name in names if sheet.is_numeric(name)]
    for group in (marked, numeric):
        if sums_to_one(sheet, group):
            return group
    if len(marked) > 1 and len({n.removesuffix(class_name(n)) for n in marked}) == 1:
        return marked
    return names if len(names) == 1 else []


def _same(first: RawTable, other: RawTable, name: str) -> bool:
    found = other.match(name)
    return found is not None and np.array_equal(first.text(name), other.text(found))
