"""The two records that carry rows from a user's arguments or table to a model's ``fit``."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from seedwise.core.containers import is_rows, row_count, take_rows
from seedwise.core.offsets import offset_parameter, with_offset
from seedwise.core.order import content_hashes
from seedwise.core.queries import Queries, describes_queries, without_query_column
from seedwise.core.types import Array, FitParams

# These fit parameters have one entry per column. In a square table they would be mistaken for
# parameters with one entry per row.
_BY_COLUMN = ("feature_weights", "feature_name", "categorical_feature", "cat_features", "coef_init")


@dataclass(frozen=True, eq=False)
class Samples:
    """Rows of features, with everything that must follow them when they are sampled or reordered.

    Attributes:
        X: The features, in whatever form the model takes.
        y: The targets, if they are known.
        fit_params: The other arguments of ``fit``, which include any sample weights and offsets.
        ids: A name for each row.
        groups: Rows that share a group are not independent.
        times: Each row's rank in time, if the table is split by time.
        queries: For a ranker. Whole queries are then sampled and reordered, in place of rows.
        weight_name: The fit parameter under which sample weights reach the learner.
    """

    X: Any
    y: Any = None
    fit_params: FitParams = field(default_factory=dict)
    ids: Any = None
    groups: Any = None
    times: Array | None = None
    queries: Queries | None = None
    weight_name: str = "sample_weight"

    @property
    def size(self) -> int:
        """The number of rows, or of queries if there are any."""
        return row_count(self.X) if self.queries is None else self.queries.count

    @property
    def inputs(self) -> Any:
        """What a model needs to predict these rows: ``X``, with its offsets if it has any."""
        return with_offset(self.X, self.fit_params.get(offset_parameter(self.fit_params) or ""))

    @property
    def sample_weight(self) -> Array | None:
        """One weight per row, even where they were given one per query."""
        if (weights := self.fit_params.get(self.weight_name)) is None:
            return None
        if self.queries is not None and len(weights) == self.size:
            return np.asarray(np.asarray(weights)[self.queries.of_row])
        return np.asarray(weights)

    def row_numbers(self, chosen: Array) -> Array:
        """The row numbers of the chosen queries, or ``chosen`` itself if there are no queries."""
        return chosen if self.queries is None else self.queries.rows(chosen)

    def take(self, chosen: Array) -> Self:
        """The chosen rows, by their numbers or a mask; or the chosen queries, by their numbers."""
        rows = self.row_numbers(chosen)
        X, y, ids, groups, times = (
            None if values is None else take_rows(values, rows)
            for values in (self.X, self.y, self.ids, self.groups, self.times)
        )
        params = {**self.fit_params, **{n: take_rows(v, rows) for n, v in self._by_row.items()}}
        queries = None
        if self.queries is not None:
            queries = self.queries.take(chosen)
            X = queries.write_column(X)
            params |= self.queries.fit_params(chosen, self.fit_params)
        return type(self)(X, y, params, ids, groups, times, queries, self.weight_name)

    def in_canonical_order(self) -> Self:
        """The same rows, in an order that depends on their content alone."""
        by_row = self._by_row
        keys = self.content_keys(*(by_row[name] for name in sorted(by_row)))
        return self.take(np.argsort(keys, kind="stable"))

    def content_keys(self, *more: Any) -> Array:
        """A hash of each row's features, target and ``more`` values, or of each query's rows."""
        X = without_query_column(self.X) if self.queries and self.queries.in_column else self.X
        hashes = content_hashes(X, self.y, *more)
        if self.queries is None:
            return hashes
        by_query = np.zeros(self.size, hashes.dtype)  # Rows keep their order within a query.
        np.add.at(by_query, self.queries.of_row, hashes)
        return by_query

    @property
    def _by_row(self) -> dict[str, Any]:
        """The fit parameters that have one entry per row."""
        return {
            name: value
            for name, value in self.fit_params.items()
            if is_rows(value) and row_count(value) == row_count(self.X)
            if not (name.endswith(_BY_COLUMN) or (self.queries and describes_queries(name)))
        }


@dataclass(frozen=True, eq=False)
class Split:
    """The rows that members are trained on, and the rows on which they are compared.

    Attributes:
        train: The training rows.
        holdout: The rows on which members are compared, or None if there are none.
        synthetic: Whether the hold-out's rows are synthetic, and so may be refused by a model.
    """

    train: Samples
    holdout: Samples | None = None
    synthetic: bool = False

    @property
    def evaluation(self) -> Samples:
        """The rows that each member predicts: the hold-out, or else the training rows."""
        return self.holdout or Samples(self.train.inputs, ids=self.train.ids)

    def for_workers(self) -> Self:
        """A copy without the ids, groups, times and hold-out targets, which no worker needs."""
        train = replace(self.train, ids=None, groups=None, times=None)
        return type(self)(train, self.holdout and Samples(self.holdout.inputs), self.synthetic)
