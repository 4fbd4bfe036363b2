"""From a user's table to what a model can learn from, in plain scikit-learn steps."""

import copy
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from seedwise.core.errors import InputError
from seedwise.core.hashing import row_hashes
from seedwise.core.labels import label_key, normalise_name, unify_spellings
from seedwise.core.results import Finding
from seedwise.core.types import Array, Model
from seedwise.display.text import format_list
from seedwise.io.runs import Run
from seedwise.io.tables.cells import MISSING_MARKERS
from seedwise.io.tables.raw import RawTable, is_unnamed, named_like_id
from seedwise.io.tables.times import holds_dates
from seedwise.learners.base.fitted import Unwrapped

MAX_LEVELS = 50

_MIN_LEVEL_ROWS = 2
_ID_UNIQUE_FRACTION = 0.8
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_PADDED = re.compile(r"0\d+")

# pandas reads "None" as missing, and the saved model must predict alike from a pandas frame.
_NO_LEVEL = MISSING_MARKERS | {"none"}


@dataclass(frozen=True)
class ColumnTypes:
    """The names of a table's columns, by their type.

    Attributes:
        ids: Identifiers, of the rows or of groups such as customers.
        free_text: Text with too few repeats to learn from, such as notes.
    """

    numeric: list[str]
    text: list[str]
    ids: list[str]
    free_text: list[str]
    dates: list[str]

    @property
    def findings(self) -> list[Finding]:
        findings = []
        if self.ids:
            message = f"{format_list(self.ids)} looks like an id, and was not learnt from."
            advice = (
                "If rows that share it belong together, pass --group. To learn from it, pass "
                "--text, or rename a measurement."
            )
            findings.append(Finding("id_column", message, advice))
        if unused := self.free_text + self.dates:
            message = (
                f"{format_list(unused)} holds dates, or text or codes that seldom repeat, and was "
                "not learnt from."
            )
            advice = "Derive numbers or categories from it. If it holds amounts, pass --keep."
            findings.append(Finding("free_text", message, advice))
        return findings


def infer_column_types(
    table: RawTable, skip: Collection[str | None], as_text: Collection[str], keep: Collection[str]
) -> ColumnTypes:
    """Numbers in the columns ``keep`` are amounts, even if they look like dates or codes."""
    columns = ColumnTypes([], [], [], [], [])
    for name in (name for name in table.names if name not in skip):
        if name in as_text:
            columns.text.append(name)
        elif _is_id(table, name):
            columns.ids.append(name)
        elif table.is_numeric(name) and name in keep:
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
    return columns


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


def feature_frame(table: RawTable, numeric: Sequence[str], text: Sequence[str]) -> pd.DataFrame:
    """The named columns, under those names, typed as the model expects. Missing is NaN."""
    wanted = [*numeric, *text]
    found = {name: table.find(name, wanted) for name in wanted}
    frame = {name: _finite_numbers(table, found[name]) for name in numeric}
    frame |= {name: _levels(table.text(found[name])) for name in text}
    return pd.DataFrame(frame)


def frame_for(run: Run, table: RawTable) -> pd.DataFrame:
    """A saved model's columns, with its own spelling of their levels."""
    X = feature_frame(table, run.schema.numeric, run.schema.text)
    for name, levels in known_levels(run.model).items():
        if name in X:
            X[name] = _respell(X[name], levels)
    return X


def match_spellings(table: RawTable, levels: Mapping[str, Iterable[str]]) -> RawTable:
    """A table whose cells are spelled like these columns' levels, where they mean the same."""
    columns = dict(table.columns)
    for name in levels:
        if found := table.match(name, levels):
            columns[found] = _respell(table.text(found), levels[name])
    return replace(table, columns=columns)


def _respell(cells: Array | pd.Series, levels: Iterable[str]) -> Array:
    """Spell cells as the levels that they equal apart from spacing, Unicode form or ``.0``.

    A code may also have lost its leading zeros, as in a spreadsheet.
    """
    exact = {level.lower() for level in levels}
    known = {level.lstrip("0") or "0": level for level in sorted(exact) if _PADDED.fullmatch(level)}
    known |= {label_key(normalise_name(level)): level for level in sorted(exact)}
    codes, found = pd.factorize(cells)
    spelled = [
        c if c.lower() in exact else known.get(label_key(normalise_name(c)), c) for c in found
    ]
    return np.asarray(np.array([*spelled, np.nan], object)[codes])


def _finite_numbers(table: RawTable, name: str) -> Array:
    values = table.numbers(name)
    if (infinite := np.abs(values) > _FLOAT32_MAX).any():
        raise table.bad_cell(name, infinite, "is infinite, or too large", "Correct or empty it.")
    return values


def _levels(cells: Array) -> Array:
    codes, found = pd.factorize(cells)
    levels = [np.nan if cell.lower() in _NO_LEVEL else cell for cell in unify_spellings(found)]
    return np.asarray(np.array(levels, dtype=object)[codes])


def make_preprocessor(
    training: pd.DataFrame, columns: ColumnTypes
) -> tuple[ColumnTransformer, list[Finding]]:
    """Build unfitted preprocessing for these training rows.

    Numbers are filled with their median, flagged where missing, and standardised. Text gets one
    indicator for each of its commonest levels, in any letter case. A missing value and a rare or
    new level set no indicator, so the spelling of a missing value does not matter. A level that
    occurs once is dropped: it may be a name or an id, which the saved model must not hold.
    """
    counts = {name: lower_case(training[name]).value_counts() for name in sorted(columns.text)}
    repeated = {name: count[count >= _MIN_LEVEL_ROWS] for name, count in counts.items()}
    levels = {name: _commonest_levels(count) for name, count in repeated.items() if len(count)}
    unique = [name for name, count in counts.items() if len(count) and name not in levels]
    if not columns.numeric and not levels:
        raise InputError(
            f"No level of {format_list(columns.text)} occurs in two training rows.",
            "The table needs numbers, or categories that repeat, beside the target.",
        )
    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
        FunctionTransformer(np.asarray, kw_args={"dtype": "float32"}),  # Halves an MLP's time.
    )
    text = make_pipeline(
        FunctionTransformer(np.asarray, kw_args={"dtype": "str"}),
        FunctionTransformer(np.strings.strip),
        FunctionTransformer(np.strings.lower),
        OneHotEncoder(
            categories=[*levels.values()],
            handle_unknown="ignore",
            sparse_output=False,
            dtype="float32",
        ),
    )
    findings = []
    if unique:
        message = (
            f"No level of {format_list(unique)} occurs in two training rows, so none was learnt."
        )
        findings.append(Finding("unique_levels", message, "Group the levels if they matter."))
    if truncated := [name for name, count in repeated.items() if len(count) > MAX_LEVELS]:
        message = (
            f"Only the {MAX_LEVELS} commonest levels of {format_list(truncated)} are told apart."
        )
        findings.append(Finding("many_levels", message, "Group the rare ones if they matter."))
    steps = [("numbers", numbers, sorted(columns.numeric)), ("text", text, [*levels])]
    return ColumnTransformer(steps), findings


def lower_case(column: pd.Series) -> pd.Series:
    """Put text in lower case, as the saved model does before it compares levels."""
    return column.map(lambda value: value.lower() if isinstance(value, str) else value)


def content_keys(X: pd.DataFrame) -> Array:
    """A hash of each row's values, whatever the letter case of its text and column names."""
    numeric = pd.api.types.is_float_dtype
    return row_hashes(
        {normalise_name(n): (c if numeric(c) else lower_case(c)).to_numpy() for n, c in X.items()}
    )


def known_levels(model: Pipeline) -> dict[str, list[str]]:
    """The levels of each text column that a model's preprocessor encodes, if it has one."""
    if "ensemble" in model.named_steps:
        model = Unwrapped.of(model).learner.estimators_[0]
    if "prepare" not in model.named_steps:
        return {}
    _, text, names = model["prepare"].transformers[-1]
    return dict(zip(names, text[-1].categories, strict=True))


def inheritable_model(anchor: Run, training: pd.DataFrame) -> Model:
    """The anchor's model, without the levels of single rows that a student would inherit from it.

    Only run folders of format 1 kept such levels. They did not store the counts, so the levels are
    counted in the new training rows.
    """
    if anchor.version > 1 or "prepare" not in anchor.model.named_steps:
        return anchor.model
    model = copy.deepcopy(anchor.model)
    columns = {normalise_name(name): column for name, column in training.items()}
    encoder = model["prepare"].named_transformers_["text"][-1]
    for place, (name, levels) in enumerate(known_levels(model).items()):
        counts = lower_case(columns.get(normalise_name(name), pd.Series())).value_counts()
        # The encoder sees only lower case, so no cell can match the placeholder.
        levels[:] = [
            level if counts.get(level, 0) >= _MIN_LEVEL_ROWS else f"REMOVED {number}"
            for number, level in enumerate(levels)
        ]
        encoder.categories[place] = levels
        encoder.categories_[place] = np.array(levels, object)
    return model


def _commonest_levels(counts: pd.Series) -> list[str]:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return sorted(level for level, _ in ranked[:MAX_LEVELS])
