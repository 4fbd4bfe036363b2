"""A coarse summary of each feature's training values, which a run folder keeps."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from seedwise.core.types import Array, Model
from seedwise.io.runs import RunSchema
from seedwise.io.tables.raw import RawTable
from seedwise.learners.base.reading import read_quickly
from seedwise.tabular.encoding import known_levels, read_columns, reader_of
from seedwise.tabular.features import lower_case

_QUANTILES = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
_DIGITS = 4


class ModelView(NamedTuple):
    """Rows as a saved model sees them.

    Attributes:
        values: Each feature's numbers, or the positions of its levels. They are NaN where it is
            missing or unknown. Text is left out if the model has preprocessing of its own.
        read: The output of the model's first step, if that step is seedwise's.
    """

    values: dict[str, Array]
    read: Array | None

    @classmethod
    def of(cls, model: Model, schema: RunSchema, X: pd.DataFrame) -> Self:
        values, read = {name: X[name].to_numpy() for name in schema.numeric}, None
        if (reader := reader_of(model)) is not None:
            read = read_quickly(reader, X)
            codes = dict(zip(read_columns(reader), read.T, strict=True))
        else:
            levels = known_levels(model).items()
            codes = {n: pd.Index(own).get_indexer(lower_case(X[n])) for n, own in levels}
        text = {n: np.where(codes[n] < 0, np.nan, codes[n]) for n in schema.text if n in codes}
        return cls(values | text, read)

    @property
    def empty_rows(self) -> Array:
        """Which rows have no number and no known level."""
        return np.asarray(np.all([np.isnan(own) for own in self.values.values()], axis=0))


@dataclass(frozen=True)
class ColumnProfile:
    """One feature in training. The values are rounded, so that none is that of a single row.

    Attributes:
        rows: The number of training rows.
        missing: The share of them in which it was missing, or had a level that was not learnt.
        edges: Its quantiles, from the 1st percentile to the 99th. Levels count by position.
        below: The share of its values at or below each of those.
        far: The share of its values that are ``far_out``.
        sizes: The 1st and 99th percentiles of its absolute values, apart from zeros.
        percent: Whether it was written with percent signs.
        in_empty_row: Whether some row had no value in any feature.
    """

    rows: int
    missing: float
    edges: list[float]
    below: list[float]
    far: float
    sizes: list[float]
    percent: bool
    in_empty_row: bool

    def counts_below(self, values: Array) -> Array:
        return _counts_below(self.edges, values)

    def far_out(self, values: Array) -> Array:
        """Which values lie outside the usual range by more than its width."""
        return _far_out(self.edges, values)


def profile_of(model: Model, schema: RunSchema, X: pd.DataFrame, table: RawTable) -> dict[str, Any]:
    view, profile = ModelView.of(model, schema, X), {}
    in_empty_row = bool(view.values and view.empty_rows.any())
    for name, column in view.values.items():
        values, percent = column[~np.isnan(column)], percent_cells(table, name)
        edges, sizes = _edges(values), np.abs(values[values != 0])
        summary = ColumnProfile(
            rows=len(column),
            missing=round(1 - len(values) / len(column), _DIGITS),
            edges=edges,
            below=(_counts_below(edges, values) / max(1, len(values))).round(_DIGITS).tolist(),
            far=round(float(_far_out(edges, values).sum()) / max(1, len(values)), _DIGITS),
            sizes=[float(f"{q:.2g}") for q in np.quantile(sizes, (0.01, 0.99))]
            if len(sizes)
            else [],
            percent=name in schema.numeric and 2 * int(percent.sum()) > len(values),
            in_empty_row=in_empty_row,
        )
        profile[name] = asdict(summary)
    return profile


def read_profile(stored: Mapping[str, Any]) -> dict[str, ColumnProfile]:
    fields = ColumnProfile.__dataclass_fields__
    return {name: ColumnProfile(**{f: own[f] for f in fields}) for name, own in stored.items()}


def percent_cells(table: RawTable, name: str) -> Array:
    """Which cells of a column end in a percent sign."""
    if (column := table.columns[name]).dtype != object:
        return np.zeros(len(column), bool)
    codes, cells = pd.factorize(column)
    return np.asarray(np.array([cell.endswith("%") for cell in cells])[codes])


def _edges(values: Array) -> list[float]:
    """Quantiles to two digits of their range. The outer two are rounded outwards."""
    if not len(values):
        return []
    quantiles = np.quantile(values, _QUANTILES)
    span = np.ptp(quantiles) or np.ptp(values) or abs(values[0]) or 1
    step = 10.0 ** (math.floor(math.log10(span)) - 1)
    steps = [
        np.floor(quantiles[0] / step),
        *np.rint(quantiles[1:-1] / step),
        np.ceil(quantiles[-1] / step),
    ]
    return [float(f"{count * step:.12g}") for count in np.unique(steps)]


def _counts_below(edges: list[float], values: Array) -> Array:
    return np.array([np.count_nonzero(values <= edge) for edge in edges], int)


def _far_out(edges: list[float], values: Array) -> Array:
    low, high = (edges[0], edges[-1]) if edges else (-np.inf, np.inf)
    return np.asarray((values < low - (high - low)) | (values > high + (high - low)))
