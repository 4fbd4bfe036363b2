"""The rows that a pool is trained on, with whatever else its members are given for each."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from seedwise.core.containers import is_rows, row_count, take_rows
from seedwise.core.errors import InputError
from seedwise.core.offsets import OffsetRows, offset_parameter, with_offset
from seedwise.core.order import content_hashes
from seedwise.core.queries import Queries, describes_queries
from seedwise.core.types import Array, Model
from seedwise.learners.base.wrappers import weight_parameter
from seedwise.learners.common.default_metric import objective_of
from seedwise.learners.common.outputs import takes_offset
from seedwise.training.members import Member

# These have one entry a column, and a table may have as many columns as rows.
_BY_COLUMN = ("feature_weights", "feature_name", "categorical_feature", "cat_features", "coef_init")


@dataclass(frozen=True)
class Data:
    """All that a worker needs beside its members.

    Attributes:
        queries: For a ranker. They take the place of rows wherever those are moved or sampled.
        synthetic: Whether the hold-out's rows are synthetic, and so may be refused by a model.
    """

    X: Any
    y: Any
    holdout: Any
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    queries: Queries | None = None
    synthetic: bool = False

    @classmethod
    def checked(
        cls,
        model: Model,
        X: Any,
        y: Any,
        holdout: Any,
        fit_params: Mapping[str, Any] | None = None,
        sample_weight: Any = None,
    ) -> Self:
        """From a user's arguments. A hold-out with offsets becomes a pair like any other."""
        check_rows("training data", X, y)
        _check_target(y)
        params = dict(fit_params or {})
        queries = Queries.find(X, len(y), params, objective_of(model).ranks)
        if sample_weight is not None:
            weights = params[weight_parameter(model)] = np.asarray(sample_weight)
            if weights.shape not in ((len(y),), (queries.count if queries else len(y),)):
                raise InputError(
                    f"The sample weights have shape {weights.shape}.", "Give one a row."
                )
        if name := offset_parameter(params):
            if not takes_offset(model):
                raise InputError(
                    f"The model is fitted with {name!r}, but cannot be given it when it predicts.",
                    "Give the booster or a Pipeline that ends in it, with an objective whose "
                    "link is the identity, log, logit or softmax.",
                )
            offset = np.asarray(params[name])
            if name.endswith("init_score") and offset.ndim == 1 and offset.size % len(y) == 0:
                offset = offset.reshape(-1, len(y)).T.squeeze()  # LightGBM lists class after class.
            params[name] = OffsetRows.checked(X, offset).offset
        return cls(X, y, holdout_with_offset(holdout, bool(name)), params, queries)

    @property
    def size(self) -> int:
        """The number of rows, or of queries if there are any."""
        return len(self.y) if self.queries is None else self.queries.count

    @property
    def inputs(self) -> Any:
        """The training rows as they are predicted: with their offsets, if they have any."""
        return with_offset(self.X, self.fit_params.get(offset_parameter(self.fit_params) or ""))

    def row_weights(self, model: Model) -> Array | None:
        """The sample weights, with one a row even where they were given one a query."""
        if (weights := self.fit_params.get(weight_parameter(model))) is None:
            return None
        by_query = self.queries is not None and len(weights) == self.size
        return np.asarray(weights)[self.queries.of_row if self.queries and by_query else ...]

    def rows(self, chosen: Array) -> Array:
        """The row numbers of some of the ``size`` rows or queries."""
        return chosen if self.queries is None else self.queries.rows(chosen)

    def on(self, chosen: Array) -> Self:
        """These training rows or queries, with their entries of the fit parameters."""
        rows, queries = self.rows(chosen), self.queries and self.queries.take(chosen)
        X, y = take_rows(self.X, rows), take_rows(self.y, rows)
        params = {
            **self.fit_params,
            **{name: take_rows(v, rows) for name, v in self._by_row.items()},
        }
        if self.queries is not None and queries is not None:
            X = queries.written_into(X)
            params |= self.queries.fit_params(chosen, self.fit_params)
        return replace(self, X=X, y=y, fit_params=params, queries=queries)

    def in_canonical_order(self) -> Self:
        by_row = self._by_row
        X = self.X if self.queries is None else self.queries.removed_from(self.X)
        hashes = content_hashes(X, self.y, *(by_row[name] for name in sorted(by_row)))
        if self.queries is not None:  # Rows keep their order within a query, where it may matter.
            by_query = np.zeros(self.size, hashes.dtype)
            np.add.at(by_query, self.queries.of_row, hashes)
            hashes = by_query
        return self.on(np.argsort(hashes, kind="stable"))

    def seen_by(self, member: Member) -> Self:
        data = self if member.draw is None else self.on(member.draw.rows(self.size))
        return data.in_canonical_order() if member.canonical else data

    @property
    def _by_row(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in self.fit_params.items()
            if is_rows(value) and row_count(value) == len(self.y)
            if not (name.endswith(_BY_COLUMN) or (self.queries and describes_queries(name)))
        }


def is_splitter(holdout: Any) -> bool:
    return hasattr(holdout, "get_n_splits")


def holdout_with_offset(holdout: Any, needed: bool) -> Any:
    """From ``(X_val, y_val, offset)`` to a pair. Models and hold-outs both have offsets, or not."""
    if holdout is None or is_splitter(holdout):
        return holdout
    parts = holdout if isinstance(holdout, tuple) else (holdout, None)
    if len(parts) == 3:
        holdout = parts = with_offset(parts[0], parts[2]), parts[1]
    given = isinstance(parts[0], OffsetRows)
    if len(parts) != 2 or (given and not needed):
        raise InputError(
            "The hold-out is not a pair, and the model was not fitted with offsets.",
            "Give (X_val, y_val), or X_val alone.",
        )
    if needed and not given:
        raise InputError(
            "The model is fitted with offsets, and the hold-out has none to be predicted with.",
            "Give it as (X_val, y_val, offset_val), where y_val may be None.",
        )
    return holdout


def _check_target(y: Any) -> None:
    if y is None or (np.ndim(y) == 2 and np.shape(y)[1] > 1 and not np.isin(y, (0, 1)).all()):
        raise InputError(
            "There is no target." if y is None else "The target has several columns of values.",
            "Give one label or value a row, or one column of 0 and 1 for each label.",
        )


def check_rows(what: str, X: Any, y: Any, entries: str = "targets") -> None:
    rows = row_count(X) if is_rows(X) else 0
    if rows < 2:
        raise InputError(
            f"The {what} has n_samples={rows}.", "Give two rows or more, as an array or frame."
        )
    if y is not None and len(y) != rows:
        raise InputError(
            f"The {what} has {rows:,} rows but {len(y):,} {entries}.", "Give one for each row."
        )
