"""Check a user's arguments, and turn them into training samples and a hold-out."""

import copy
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

from seedwise.core.containers import is_rows, row_count, take_rows
from seedwise.core.errors import InputError, first_line
from seedwise.core.frames import is_labelled, to_cpu
from seedwise.core.offsets import offset_parameter, with_offset
from seedwise.core.queries import Queries, query_column
from seedwise.core.samples import Samples, Split
from seedwise.core.seeds import derive_seed
from seedwise.core.types import Array, FitParams, Model
from seedwise.learners.base.wrappers import weight_parameter
from seedwise.learners.common.default_metric import objective_of
from seedwise.learners.common.outputs import takes_offset
from seedwise.learners.common.settings import seed_steps


def training_samples(
    model: Model, X: Any, y: Any, fit_params: FitParams | None = None, sample_weight: Any = None
) -> Samples:
    """Check the training rows. Their ids are a data frame's index, or else their positions."""
    X, y = to_cpu((X, y))
    _check_rows("training data", X, y)
    if y is None or (np.ndim(y) == 2 and np.shape(y)[1] > 1 and not np.isin(y, (0, 1)).all()):
        raise InputError(
            "There is no target." if y is None else "The target has several columns of values.",
            "Give one label or value per row, or one column of 0 and 1 for each label.",
        )
    params, weight_name = dict(fit_params or {}), weight_parameter(model)
    queries = Queries.find(X, len(y), params, objective_of(model).ranks)
    if sample_weight is not None:
        weights = params[weight_name] = np.asarray(sample_weight)
        if weights.shape not in ((len(y),), (queries.count if queries else len(y),)):
            raise InputError(f"The sample weights have shape {weights.shape}.", "Give one per row.")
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
        params[name] = with_offset(X, offset).offset
    ids = np.asarray(X.index) if is_labelled(X) else np.arange(len(y))
    return Samples(X, y, params, ids, queries=queries, weight_name=weight_name)


def make_split(
    train: Samples, holdout: Any, seed: int = 0, ids: Any = None, groups: Any = None
) -> Split:
    """Check the user's hold-out, or let a splitter take one from the training rows.

    ``ids`` and ``groups`` are for the hold-out's rows, or with a splitter, for all rows. The groups
    of a ranker's hold-out are its queries.
    """
    if is_splitter(holdout):
        _check_rows("training data", train.X, ids, "ids")
        kept, held_out = _last_split(train, holdout, seed, groups)
        groups = groups if train.queries is None else train.queries.of_row
        named = Samples(
            train.inputs,
            np.asarray(train.y),
            ids=train.ids if ids is None else np.asarray(ids),
            groups=None if groups is None else np.asarray(groups),
        )
        train, held = train.take(kept), named.take(train.row_numbers(held_out))
        _check_rows("hold-out", held.X, held.y)
        return Split(train, held)
    held = holdout_samples(holdout, has_offset=bool(offset_parameter(train.fit_params)))
    _check_rows("hold-out", held.X, held.y)
    shapes = [getattr(X, "shape", ())[1:] for X in (train.X, held.X)]
    if all(shapes) and shapes[0] != shapes[1] and isinstance(held.X, np.ndarray):
        raise InputError(
            f"A training row has shape {shapes[0]}, and a hold-out row {shapes[1]}.",
            "Give both the same columns.",
        )
    if groups is None and train.queries is not None and train.queries.in_column:
        groups = query_column(held.X)
    if ids is None and is_labelled(held.X):
        ids = held.X.index
    return Split(train, replace(held, ids=ids, groups=groups))


def holdout_samples(holdout: Any, *, has_offset: bool) -> Samples:
    """Read ``X_val``, ``(X_val, y_val)`` or ``(X_val, y_val, offset_val)``.

    The hold-out must have offsets exactly if the model is fitted with them.
    """
    if isinstance(holdout, Real):
        remedy = "Give (X_val, y_val). To hold out a fraction, give ShuffleSplit(1, test_size=...)."
        raise InputError(f"The hold-out is the number {holdout}, not rows.", remedy)
    parts = to_cpu(holdout if isinstance(holdout, tuple) else (holdout, None))
    offset = parts[2] if len(parts) == 3 else None
    if len(parts) not in (2, 3) or (offset is not None and not has_offset):
        raise InputError(
            "The hold-out is not a pair, and the model was not fitted with offsets.",
            "Give (X_val, y_val), or X_val alone.",
        )
    if not has_offset:
        return Samples(*parts[:2])
    if offset is None:
        raise InputError(
            "The model is fitted with offsets, and the hold-out has none to be predicted with.",
            "Give it as (X_val, y_val, offset_val), where y_val may be None.",
        )
    return Samples(parts[0], parts[1], {"offset": with_offset(parts[0], offset).offset})


def is_splitter(holdout: Any) -> bool:
    return hasattr(holdout, "get_n_splits")


def ignores_order(splitter: Any) -> bool:
    """Whether the order of rows is known to mean nothing to a splitter."""
    by_position = isinstance(splitter, TimeSeriesSplit | PredefinedSplit)
    return type(splitter).__module__.startswith("sklearn.") and not by_position


def _last_split(samples: Samples, splitter: Any, seed: int, groups: Any) -> tuple[Array, Array]:
    """The training and hold-out rows, or queries, of the last split, which is the latest."""
    splitter, X, y = copy.deepcopy(splitter), samples.X, samples.y
    seed_steps(splitter, derive_seed(seed, 0, 5), overwrite=False)
    if samples.queries is not None:  # Each query's first row stands for it.
        first = samples.queries.first_rows
        X, y = take_rows(X, first), take_rows(y, first)
        if groups is not None:
            groups = np.asarray(groups)[first]
        elif "Group" in type(splitter).__name__:  # The others warn when they are given groups.
            groups = np.arange(len(first))
    try:
        *_, (kept, held_out) = splitter.split(X, y, groups)
    except ValueError as error:
        raise InputError(
            f"{type(splitter).__name__} cannot split these rows: {first_line(error)}.",
            "A splitter by groups needs groups=, with one for each row.",
        ) from None
    return kept, held_out


def _check_rows(what: str, X: Any, y: Any, entries: str = "targets") -> None:
    rows = row_count(X) if is_rows(X) else 0
    if rows < 2:
        raise InputError(
            f"The {what} has n_samples={rows}.", "Give two rows or more, as an array or frame."
        )
    if y is not None and len(y) != rows:
        raise InputError(
            f"The {what} has {rows:,} rows but {len(y):,} {entries}.", "Give one for each row."
        )
