"""A table's columns as a data frame of numbers and text, which is what a saved model takes."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from seedwise.core.hashing import row_hashes
from seedwise.core.labels import normalise_name, respell, unify_spellings
from seedwise.core.types import Array
from seedwise.io.runs import Run
from seedwise.io.tables.raw import RawTable
from seedwise.tabular.encoding import known_levels, reader_of
from seedwise.tabular.levels import NO_LEVEL

_FLOAT32_MAX = float(np.finfo(np.float32).max)


def feature_frame(
    table: RawTable, numeric: Sequence[str], text: Sequence[str], with_na: Collection[str] = ()
) -> pd.DataFrame:
    """The named columns, under those names. Missing is NaN, or empty text in those ``with_na``."""
    found = _find_all(table, [*numeric, *text])
    frame = {name: finite_numbers(table, found[name]) for name in numeric}
    frame |= {name: _levels(table.text(found[name]), name in with_na) for name in text}
    return _frame(frame)


def frame_for(run: Run, table: RawTable) -> pd.DataFrame:
    """A saved model's columns. Text is left as it is if the model knows its other spellings."""
    schema = run.schema
    if reader_of(run.model) is not None:
        found = _find_all(table, schema.features)
        frame = {name: finite_numbers(table, found[name]) for name in schema.numeric}
        return _frame(frame | {name: table.text(found[name]) for name in schema.text})
    X = feature_frame(table, schema.numeric, schema.text, schema.with_na)
    for name, levels in known_levels(run.model).items():
        if name in X:
            X[name] = respell(X[name].to_numpy(), levels)
    return X


def match_spellings(table: RawTable, levels: Mapping[str, Iterable[str]]) -> RawTable:
    """A table whose cells are spelled like these columns' levels, where they mean the same."""
    columns = dict(table.columns)
    for name in levels:
        if found := table.match(name, levels):
            columns[found] = respell(table.text(found), levels[name])
    return replace(table, columns=columns)


def finite_numbers(table: RawTable, name: str) -> Array:
    """A column of numbers, in which true and false are 1 and 0."""
    if not table.is_numeric(name) and (flags := table.booleans(name)) is not None:
        return flags
    values = table.numbers(name)
    if (infinite := np.abs(values) > _FLOAT32_MAX).any():
        raise table.bad_cell(name, infinite, "is infinite, or too large", "Correct or empty it.")
    return values


def lower_case(column: pd.Series) -> pd.Series:
    """Text in lower case, with NaN for every marker of a missing value. Numbers are unchanged."""
    if pd.api.types.is_float_dtype(column):
        return column
    codes, cells = pd.factorize(column)
    lowered = [np.nan if cell.lower() in NO_LEVEL else cell.lower() for cell in cells]
    return pd.Series(np.array([*lowered, np.nan], object)[codes], column.index, object, column.name)


def content_keys(X: pd.DataFrame) -> Array:
    """A hash of each row's values, whatever the letter case of its text and column names."""
    return row_hashes({normalise_name(n): lower_case(c).to_numpy() for n, c in X.items()})


def _find_all(table: RawTable, names: Sequence[str]) -> dict[str, str]:
    wanted = set(names)
    return {name: table.find(name, wanted) for name in names}


def _frame(columns: Mapping[str, Array]) -> pd.DataFrame:
    """Text stays in plain arrays, which pandas would otherwise check and convert cell by cell."""
    return pd.DataFrame({name: pd.Series(own, dtype=own.dtype) for name, own in columns.items()})


def _levels(cells: Array, with_na: bool) -> Array:
    codes, found = pd.factorize(cells)
    levels = unify_spellings(np.array([unicodedata.normalize("NFC", c) for c in found], object))
    if not with_na:
        levels[[cell.lower() in NO_LEVEL for cell in levels]] = np.nan
    return np.asarray(levels[codes])
