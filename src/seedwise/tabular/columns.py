"""Decide what each column of a table holds: numbers, categories, or nothing to learn from."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Self

import numpy as np
import pandas as pd

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.display.text import format_list
from seedwise.io.tables.raw import RawTable, is_unnamed, named_like_id
from seedwise.io.tables.times import holds_dates

_ID_UNIQUE_FRACTION = 0.8
_PADDED = re.compile(r"0\d+")


@dataclass(frozen=True)
class ColumnTypes:
    """The names of a table's columns, by their type.

    Attributes:
        ids: Identifiers, of the rows or of groups such as customers.
        free_text: Text with too few repeats to learn from, such as notes.
        order: The columns of numbers and of text together, in the order that a booster gets them.
        with_na: The text columns in which ``NA`` or a like marker is a level. Only an empty cell
            is then missing.
    """

    numeric: list[str]
    text: list[str]
    ids: list[str]
    free_text: list[str]
    dates: list[str]
    order: list[str]
    with_na: list[str]

    def arranged(self, order: Sequence[str]) -> Self:
        """Only these of the columns that are learnt from, in this order."""
        kinds = (set(self.numeric), set(self.text), set(self.with_na))
        numeric, text, with_na = ([name for name in order if name in kind] for kind in kinds)
        return replace(self, numeric=numeric, text=text, order=list(order), with_na=with_na)

    @property
    def findings(self) -> list[Finding]:
        findings = []
        if self.ids:
            message = f"{format_list(self.ids)} looks like an id, and was not learnt from."
            advice = (
                "If rows that share it belong together, pass --group. To learn from it, pass "
                "--text, or --keep for a measurement."
            )
            findings.append(Finding("id_column", message, advice))
        if unused := self.free_text + self.dates:
            message = (
                f"{format_list(unused)} holds dates, or text or codes that seldom repeat, and was "
                "not learnt from."
            )
            advice = "Derive numbers or categories from it. If it holds amounts, pass --keep."
            findings.append(Finding("free_text", message, advice))
        if self.with_na:
            message = (
                f"In {format_list(self.with_na)}, NA is a level, and only an empty cell is missing."
            )
            advice = "To serve the model from pandas, read the rows with keep_default_na=False."
            findings.append(Finding("na_level", message, advice))
        return findings


def infer_column_types(
    table: RawTable, skip: Collection[str | None], as_text: Collection[str], keep: Collection[str]
) -> ColumnTypes:
    """Numbers in the columns ``keep`` are amounts, even if they look like ids, dates or codes."""
    columns = ColumnTypes([], [], [], [], [], [], [])
    for name in (name for name in table.names if name not in skip):
        if name in as_text:
            columns.text.append(name)
        elif _is_id(table, name) and not (name in keep and table.is_numeric(name)):
            columns.ids.append(name)
        elif _holds_booleans(table, name) or (name in keep and table.is_numeric(name)):
            columns.numeric.append(name)
        elif holds_dates(table, name):
            columns.dates.append(name)
        elif table.is_numeric(name) and not _holds_padded_codes(table, name):
            columns.numeric.append(name)
        else:
            remedy = "Correct or empty it, or read the column as categories with --text."
            table.check_no_stray_text(name, remedy)
            filled = table.text(name)[~table.missing(name)]
            mostly_unique = len(set(filled)) > max(20, len(filled) / 2)
            (columns.free_text if mostly_unique else columns.text).append(name)
    if not columns.numeric + columns.text:
        raise InputError(
            f"{table.path} has no column to learn from.",
            "It needs numbers or categories beside the target.",
        )
    used = {*columns.numeric, *columns.text}
    columns.order.extend(name for name in table.names if name in used)
    columns.with_na.extend(filter(table.has_level_na, columns.text))
    return columns


def _holds_booleans(table: RawTable, name: str) -> bool:
    return not table.is_numeric(name) and table.booleans(name) is not None


def _holds_padded_codes(table: RawTable, name: str) -> bool:
    """Whole numbers of which some have leading zeros, as postal codes do."""
    if table.columns[name].dtype != object:
        return False
    cells = pd.unique(table.text(name)[~table.missing(name)])
    return all(map(str.isdigit, cells)) and any(map(_PADDED.fullmatch, cells))


def _is_id(table: RawTable, name: str) -> bool:
    """Whole numbers or text that are named as an id, or that number nearly every row."""
    if is_unnamed(name):
        return name in takewhile(is_unnamed, table.names)
    values = pd.unique(table.numbers(name) if table.is_numeric(name) else table.text(name))
    numbers = values[~np.isnan(values)] if table.is_numeric(name) else np.zeros(0)
    if (numbers != np.rint(numbers)).any():
        return False
    numbering = len(values) > _ID_UNIQUE_FRACTION * len(table)
    if named_like_id(name):  # An index may also be a measurement, such as a UV index.
        return numbering or not name.lower().endswith(("index", "idx", "row"))
    return numbering and len(numbers) > 0 and bool(np.ptp(numbers) == len(numbers) - 1)
