"""The steps from a raw table to a learner's input. They need only scikit-learn, NumPy and pandas.

The step ``"read"`` turns each column into floats: numbers as they are, and text as the position of
its level, or -1. The step ``"prepare"`` then gives a booster a data frame with the table's names
and categories, and gives any other learner scaled numbers and indicators.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)
from sklearn.utils.validation import check_array

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.types import Model
from seedwise.display.text import format_list
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.base.reading import NUMBERS, TEXT, TEXT_WITH_NA
from seedwise.learners.base.tables import NativeColumns
from seedwise.tabular.columns import ColumnTypes
from seedwise.tabular.levels import REPLACEMENTS, SPELLINGS, Category, categories_of, commonest

READ, PREPARE = "read", "prepare"

_MAX_INDICATORS = 255
_UNUSED = "UNUSED"  # Cells are put in lower case, so none can match this.


@dataclass(frozen=True)
class Encoding:
    """A table's columns, and the levels of those that hold text."""

    columns: ColumnTypes
    categories: dict[str, list[Category]]

    @classmethod
    def of(
        cls, X: pd.DataFrame, columns: ColumnTypes, known: Mapping[str, Sequence[Any]] | None = None
    ) -> Self:
        """``known`` has the levels of a booster that is the anchor, which keep their codes."""
        known = known or {}
        found = {name: categories_of(X[name], known.get(name, ())) for name in columns.text}
        if not columns.numeric and not any(found.values()):
            raise InputError(
                f"No level of {format_list(columns.text)} occurs in two training rows.",
                "The table needs numbers, or categories that repeat, beside the target.",
            )
        return cls(columns, {name: levels for name, levels in found.items() if levels})

    @property
    def features(self) -> list[str]:
        """The columns that a learner gets, in the table's order."""
        unused = set(self.columns.text) - self.categories.keys()
        return [name for name in self.columns.order if name not in unused]

    def findings(self, native: NativeColumns | None) -> list[Finding]:
        findings, limit = [], _max_levels(native)
        if unique := [name for name in self.columns.text if name not in self.categories]:
            message = f"No level of {format_list(unique)} occurs in two rows, so none was learnt."
            findings.append(Finding("unique_levels", message, "Group the levels if they matter."))
        if cut := [name for name, own in self.categories.items() if limit and len(own) > limit]:
            message = f"Only the {limit} commonest levels of {format_list(cut)} are told apart."
            findings.append(Finding("many_levels", message, "--model lightgbm has no such limit."))
        return findings

    def steps(self, native: NativeColumns | None) -> list[tuple[str, Model]]:
        """The unfitted steps, for a booster that takes ``native`` columns or else any learner."""
        numeric, with_na = sorted(self.columns.numeric), self.columns.with_na
        text = sorted(self.categories, key=lambda name: (name in with_na, name))
        levels = {name: commonest(self.categories[name], _max_levels(native)) for name in text}
        if native is None:
            prepare = _as_numbers(len(numeric), [*levels.values()])
        else:
            prepare = _as_frame(numeric, levels, native.names(self.features), native)
        return [(READ, _reader(numeric, levels, with_na)), (PREPARE, prepare)]


def _max_levels(native: NativeColumns | None) -> int | None:
    return _MAX_INDICATORS if native is None else native.max_levels


def _step(function: Callable[..., Any], **arguments: Any) -> FunctionTransformer:
    return FunctionTransformer(function, kw_args=arguments or None)


def _reader(
    numeric: list[str], levels: Mapping[str, list[Category]], with_na: Sequence[str]
) -> ColumnTransformer:
    """pandas reads the level ``NA`` as it does an empty cell, so such a column refuses NaN."""
    parts = [(NUMBERS, _step(np.asarray, dtype="float64"), numeric)]
    for part, strict in ((TEXT, False), (TEXT_WITH_NA, True)):
        if names := [name for name in levels if (name in with_na) == strict]:
            check = [_step(check_array, dtype=None)] if strict else []
            parts.append((part, make_pipeline(*check, *_coder([levels[n] for n in names])), names))
    return ColumnTransformer(parts)


def _coder(columns: Sequence[list[Category]]) -> list[Model]:
    """Every level is padded to as many spellings, so a spelling's position gives its level's."""
    padded = [
        [
            level.spellings[slot] if slot < len(level.spellings) else f"{_UNUSED} {code}.{slot}"
            for code, level in enumerate(levels)
            for slot in range(SPELLINGS)
        ]
        for levels in columns
    ]
    return [
        _step(np.asarray, dtype="T"),  # NumPy's strings of any length.
        *(_step(np.strings.replace, old=old, new=new) for old, new in REPLACEMENTS.items()),
        _step(np.strings.strip),
        _step(np.strings.lower),
        _step(np.asarray, dtype="object"),
        OrdinalEncoder(categories=padded, handle_unknown="use_encoded_value", unknown_value=-1),
        _step(partial(np.multiply, 1 / SPELLINGS)),
        _step(np.floor),
    ]


def _as_numbers(count: int, columns: Sequence[list[Category]]) -> ColumnTransformer:
    """Fill numbers with their median, flag that, and standardise. Give each level an indicator."""
    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
        _step(np.asarray, dtype="float32"),  # This halves an MLP's time.
    )
    codes = [np.arange(len(levels), dtype=float) for levels in columns]
    text = OneHotEncoder(
        categories=codes, handle_unknown="ignore", sparse_output=False, dtype="float32"
    )
    places = [*range(count + len(columns))]
    return ColumnTransformer([("numbers", numbers, places[:count]), ("text", text, places[count:])])


def _as_frame(
    numeric: list[str],
    levels: Mapping[str, list[Category]],
    names: Mapping[str, str],
    native: NativeColumns,
) -> Pipeline:
    """The categories are fixed, so a row's codes never depend on the rows that come with it."""
    typed = ColumnTransformer([], remainder="passthrough", verbose_feature_names_out=False)
    typed.set_output(transform="pandas")  # Done first, or it would apply to each part's steps too.
    typed.transformers = [
        (f"text_{place}", _as_categories(names[name], own, native), names[name])
        for place, (name, own) in enumerate(levels.items())
    ]
    return make_pipeline(
        _step(pd.DataFrame, columns=[names[name] for name in [*numeric, *levels]]),
        typed,
        _step(pd.DataFrame, columns=[*names.values()]),
    )


def _as_categories(name: str, levels: Sequence[Category], native: NativeColumns) -> Pipeline:
    """From a series of positions to a frame of one categorical column."""
    labels: list[Any] = [] if native.missing_level is None else [native.missing_level]
    labels += range(len(levels)) if native.numbered else [native.label(one.label) for one in levels]
    edges = np.arange(len(levels) - len(labels), len(levels) + 1) - 0.5  # A bin for each position.
    cut = _step(pd.cut, bins=edges, labels=labels, ordered=False)
    # A step cannot learn its column's name from a series, so this one is fitted beforehand.
    to_frame = _step(pd.DataFrame).fit(pd.DataFrame({name: [0]}))
    for step in (cut, to_frame):
        step.set_params(feature_names_out="one-to-one")
    return make_pipeline(cut, FrozenEstimator(to_frame))


def members_of(model: Model) -> list[Model]:
    """The Pipelines of a saved ensemble, which all have the same levels, or else the one model."""
    is_ensemble = "ensemble" in getattr(model, "named_steps", ())
    return [*Unwrapped.of(model).learner.estimators_] if is_ensemble else [model]


def reader_of(model: Model) -> ColumnTransformer | None:
    """A saved model's first step. Older formats lack it, as do models with steps of their own."""
    return getattr(members_of(model)[0], "named_steps", {}).get(READ)


def spellings_of(reader: ColumnTransformer) -> dict[str, list[list[str]]]:
    """For each text column, the spellings of each of its levels."""
    return {
        name: [
            [spelling for spelling in padded[start : start + SPELLINGS] if _UNUSED not in spelling]
            for start in range(0, len(padded), SPELLINGS)
        ]
        for _, coder, names in reader.transformers[1:]
        for name, padded in zip(names, coder["ordinalencoder"].categories, strict=True)
    }


def known_levels(model: Model) -> dict[str, list[str]]:
    """The levels of each text column that a saved model encodes, in lower case."""
    if (reader := reader_of(model)) is not None:
        columns = spellings_of(reader).items()
        return {name: [own[0] for own in levels if own] for name, levels in columns}
    if (prepare := getattr(members_of(model)[0], "named_steps", {}).get(PREPARE)) is None:
        return {}
    _, text, names = prepare.transformers[-1]  # Run folders before format 3 have only this step.
    return dict(zip(names, text[-1].categories, strict=True))


def read_columns(reader: ColumnTransformer) -> list[str]:
    """The columns of a reader's output, by the table's names for them."""
    return [name for _, _, names in reader.transformers for name in names]
