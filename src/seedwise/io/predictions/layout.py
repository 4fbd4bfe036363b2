"""Guess which columns of a table hold the row ids, and which hold the predictions."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.labels import normalise_name
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.display.options import option
from seedwise.display.text import format_list
from seedwise.io.tables.raw import RawTable, is_unnamed, named_like_id

_CLASS_COLUMN = re.compile(
    r"(?i:p|probs?|proba|probability|probabilities|logits?|scores?|class|pred|predictions?)"
    r"(?:[_ .:](?P<name>.+)|\[?(?P<number>\d+)\]?)"
)


def id_column(
    table: RawTable, given: str | bool | None, skip: Sequence[str], alone: bool
) -> str | None:
    """The id column: the ``given`` one, one that is named like ids, or one without repeats.

    In a file that is read ``alone``, a numeric first column is not taken for ids, because it may
    be a member's predictions.
    """
    if given is False:
        return None
    if isinstance(given, str):
        return table.find(given)
    names = [name for name in table.names if name not in skip]
    if len(names) < 2:
        return None
    id_like = [n for n in names if named_like_id(n) and not _CLASS_COLUMN.fullmatch(n)]
    first = names[0]
    if real := [name for name in id_like if not is_unnamed(name)]:
        return min(real, key=lambda name: not table.is_unique(name))
    if not id_like:
        table.check_no_stray_text(first, f"Correct it, or if it is an id, use {option('id')}.")
    # Prefer unique text to a data frame's index, which may only number each file's own lines.
    others = [name for name in names if name not in id_like]
    text = [name for name in others if table.is_unique(name) and table.is_mostly_text(name)]
    if text and len(others) > 1 and (not id_like or table.is_numeric(id_like[0])):
        return text[0]
    if id_like:
        return id_like[0]
    return first if table.is_unique(first) and not (alone and table.is_numeric(first)) else None


def possible_ids(table: RawTable, skip: Sequence[str | None]) -> list[str]:
    """The named columns without repeats. A table's only column is never its ids."""
    names = other_columns(table, skip)
    return [name for name in names if table.is_unique(name)] if len(names) > 1 else []


def other_columns(table: RawTable, skip: Sequence[str | None]) -> list[str]:
    """The columns that may hold predictions."""
    names = [name for name in table.names if name not in skip]
    return [name for name in names if not is_unnamed(name)] or names


def match_columns(table: RawTable, patterns: Sequence[str]) -> list[str]:
    """The columns with these names, where ``*`` stands for any text."""
    found = []
    for pattern in patterns:
        matches = [name for name in table.names if fnmatchcase(name, pattern)]
        found += matches if matches and pattern not in table.columns else [table.find(pattern)]
    return list(dict.fromkeys(found))


def class_name(column: str) -> str:
    """The class that a column is named for, without a prefix such as ``p_``.

    >>> class_name("p_good"), class_name("logits[2]"), class_name("cat")
    ('good', '2', 'cat')
    """
    match = _CLASS_COLUMN.fullmatch(column)
    return column if match is None else match["name"] or match["number"]


def column_values(table: RawTable, names: Sequence[str]) -> Array:
    """One column as labels or numbers, or several as rows of numbers. No cell may be missing."""
    for name in names:
        if (missing := table.missing(name)).any():
            raise table.bad_cell(name, missing, "is missing (NaN)", "Fill it in, or drop that row.")
    if len(names) > 1:
        return np.column_stack([table.numbers(name) for name in names])
    table.check_no_stray_text(names[0], "Correct it.")
    return table.labels(names[0])


def sums_to_one(table: RawTable, names: Sequence[str]) -> bool:
    if len(names) < 2 or not all(map(table.is_numeric, names)):
        return False
    sums = sum(table.numbers(name) for name in names)
    return not (np.abs(np.subtract(sums, 1)) > 0.05).any()


def prediction_columns(
    tables: Sequence[RawTable], candidates: Sequence[list[str]]
) -> tuple[list[list[str]], list[Finding]]:
    """Choose each table's prediction columns. Each is one member, and their rows are aligned."""
    chosen = [_obvious_columns(t, names) for t, names in zip(tables, candidates, strict=True)]
    if all(chosen):
        return chosen, []
    # A column that is the same in every file is not a prediction, but the truth or a feature.
    first = tables[0]
    copied = [name for name in candidates[0] if _is_same_everywhere(name, tables)]
    excluded = {*map(normalise_name, copied)}
    left = [[n for n in names if normalise_name(n) not in excluded] for names in candidates]
    chosen = [_obvious_columns(t, names) for t, names in zip(tables, left, strict=True)]
    if copied and all(chosen):
        message = f"{format_list(copied)} was left out, because it is the same in every file."
        advice = f"If it is the truth, name it with {option('truth')}."
        return chosen, [Finding("columns_skipped", message, advice)]
    if not copied and all(map(first.is_numeric, candidates[0])):
        return list(candidates), []
    raise InputError(
        f"{first.path} has the columns {format_list(candidates[0], 8)}, and which of them hold the "
        "predictions is unclear.",
        f"Name them with {option('columns', flag='column')}, and the truth with {option('truth')}.",
    )


def _obvious_columns(table: RawTable, names: list[str]) -> list[str]:
    """The columns with one probability or logit per class, or the only column. Else none."""
    for name in filter(_CLASS_COLUMN.fullmatch, names):
        table.check_no_stray_text(name, "Correct it.")
    prefixed = [n for n in names if _CLASS_COLUMN.fullmatch(n) and table.is_numeric(n)]
    numeric = [name for name in names if table.is_numeric(name)]
    for group in (prefixed, numeric):
        if sums_to_one(table, group):
            return group
    if len(prefixed) > 1 and len({n.removesuffix(class_name(n)) for n in prefixed}) == 1:
        return prefixed
    return names if len(names) == 1 else []


def _is_same_everywhere(name: str, tables: Sequence[RawTable]) -> bool:
    first = tables[0].text(name)
    return all((n := t.match(name)) and np.array_equal(first, t.text(n)) for t in tables[1:])
