"""A ranker's queries, which must stay whole when its rows are reordered, sampled or split."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from seedwise.core.errors import InputError
from seedwise.core.types import Array

QUERY_COLUMN = "qid"
"""XGBoost's ranker finds its queries in a data frame's column of this name."""

# The fit parameters by which the boosters are told of queries and pairs.
_IDS, _SIZES = ("qid", "group_id"), "group"
_PAIRS, _PAIR_WEIGHTS = ("pairs", "graph"), "pairs_weight"


@dataclass(frozen=True, eq=False)
class Queries:
    """The query that each row belongs to.

    Attributes:
        of_row: Each row's query, numbered in the order in which they first appear.
        in_column: Whether the rows name their queries themselves, in ``QUERY_COLUMN``.
    """

    of_row: Array
    in_column: bool = False

    @classmethod
    def find(cls, X: Any, rows: int, fit_params: Mapping[str, Any], ranks: bool) -> Self | None:
        """Read the queries from ids, group sizes or pairs. Rows linked by pairs form one query."""
        given = {_base_name(name): value for name, value in fit_params.items() if value is not None}
        if ids := [given[name] for name in _IDS if name in given]:
            return cls(_number_queries(ids[0], rows))
        if ranks and _SIZES in given:
            sizes = np.ravel(given[_SIZES]).astype(int)
            return cls(_number_queries(np.repeat(np.arange(len(sizes)), sizes), rows))
        if pairs := [_pairs(given[name], rows) for name in _PAIRS if name in given]:
            first, second = np.concatenate(pairs).T
            links = coo_array((np.ones(len(first)), (first, second)), (rows, rows))
            return cls(_number_queries(connected_components(links, directed=False)[1], rows))
        if ranks and (column := query_column(X)) is not None:
            return cls(_number_queries(column, rows), in_column=True)
        return None

    @property
    def count(self) -> int:
        return int(self.of_row.max()) + 1

    @property
    def first_rows(self) -> Array:
        return np.asarray(np.unique(self.of_row, return_index=True)[1])

    def rows(self, chosen: Array) -> Array:
        """The rows of these queries, each query's in their own order."""
        return _gather(self.of_row, chosen, self.count)[0]

    def take(self, chosen: Array) -> Self:
        """The queries of ``rows(chosen)``. One that is chosen twice becomes two."""
        return type(self)(_gather(self.of_row, chosen, self.count)[1], self.in_column)

    def fit_params(self, chosen: Array, fit_params: Mapping[str, Any]) -> dict[str, Any]:
        """Those parameters that describe queries or pairs, rewritten for ``rows(chosen)``."""
        subset, changed = self.take(chosen), dict[str, Any]()
        for name, value in fit_params.items():
            last = _base_name(name)
            if value is None:
                continue
            if last in _IDS:
                changed[name] = subset.of_row
            elif last == _SIZES:
                changed[name] = np.bincount(subset.of_row)
            elif last == "sample_weight" and len(value) == self.count:  # As XGBoost takes them.
                changed[name] = np.asarray(value)[chosen]
            elif last in _PAIRS:
                pairs = _pairs(value, len(self.of_row))
                kept, query = _gather(self.of_row[pairs[:, 0]], chosen, self.count)
                starts = np.searchsorted(subset.of_row, query)
                place_in_query = np.asarray(pd.Series(self.of_row).groupby(self.of_row).cumcount())
                changed[name] = starts[:, None] + place_in_query[pairs[kept]]
                weights = name.removesuffix(last) + _PAIR_WEIGHTS
                if last == "pairs" and fit_params.get(weights) is not None:
                    changed[weights] = np.asarray(fit_params[weights])[kept]
        return changed

    def write_column(self, X: Any) -> Any:
        """Write these query numbers into the query column, which XGBoost needs to be sorted."""
        if not self.in_column:
            return X
        frame = nw.from_native(X, eager_only=True)
        numbers = nw.new_series(QUERY_COLUMN, self.of_row, backend=frame.implementation)
        return nw.maybe_reset_index(frame).with_columns(numbers).to_native()


def describes_queries(name: str) -> bool:
    """Whether a fit parameter is rewritten by ``Queries``, and so must not follow the rows."""
    return _base_name(name) in (*_IDS, *_PAIRS, _PAIR_WEIGHTS)


def query_column(X: Any) -> Array | None:
    named = nw.dependencies.is_into_dataframe(X) and QUERY_COLUMN in X.columns
    return np.asarray(X[QUERY_COLUMN]) if named else None


def without_query_column(X: Any) -> Any:
    if query_column(X) is None:
        return X
    return nw.from_native(X, eager_only=True).drop(QUERY_COLUMN).to_native()


def _base_name(name: str) -> str:
    """A fit parameter's name without the names of Pipeline steps."""
    return name.rpartition("__")[2]


def _number_queries(ids: Any, rows: int) -> Array:
    if np.shape(ids) != (rows,):
        raise InputError(
            f"The queries cover {np.size(ids):,} rows, but there are {rows:,}.",
            "Give one query id per row, or group sizes that add up to the rows.",
        )
    return np.asarray(pd.factorize(np.asarray(ids), use_na_sentinel=False)[0])


def _pairs(value: Any, rows: int) -> Array:
    pairs = np.asarray(value)
    numbers = pairs.dtype.kind in "iu" and pairs.shape[1:] == (2,)
    if not (numbers and ((pairs >= 0) & (pairs < rows)).all()):
        raise InputError(
            "The pairs are not pairs of row numbers.",
            f"Give an array with two columns of numbers from 0 to {rows - 1:,}.",
        )
    return pairs


def _gather(groups: Array, chosen: Array, count: int) -> tuple[Array, Array]:
    """The members of each chosen group in turn, and for each its group's place in ``chosen``."""
    sizes = np.bincount(groups, minlength=count)
    place = np.repeat(np.arange(len(chosen)), sizes[chosen])
    within = np.arange(len(place)) - np.searchsorted(place, place)
    starts = (sizes.cumsum() - sizes)[chosen]
    return np.argsort(groups, kind="stable")[starts[place] + within], place
