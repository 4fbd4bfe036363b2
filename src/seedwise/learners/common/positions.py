"""Detect settings that refer to rows or columns by position, and reorder columns safely."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit
from sklearn.pipeline import Pipeline

from seedwise.core.types import Array, Model
from seedwise.learners.common.settings import params_of, steps_of
from seedwise.learners.registry import family_of

_COLUMN_SETTINGS = re.compile(
    r"(monoton\w+|interaction_c\w+|(cat|categorical|text|embedding|ignored)_(features?|column)"
    r"|feature_(types|weights|contri|name)|max_bin_by_feature|coef_init|transformers"
    r"|eval_set|eval_X|X_val)$"
)
_WITHOUT_POSITIONS = ("auto", "from_dtype", "pairwise", "no_interactions")


def needs_row_order(model: Model) -> bool:
    """Whether the model treats the row order as time, or splits rows by position."""
    settings = [params_of(step) for _, step in steps_of(model)]
    in_time = any(p.get("has_time") or isinstance(p.get("cv"), TimeSeriesSplit) for p in settings)
    return in_time or has_positional_splits(model)


def has_positional_splits(model: Model) -> bool:
    """Whether the model holds splits that name particular rows by their position."""
    splits = (params_of(step).get("cv") for _, step in steps_of(model))
    return any(
        isinstance(cv, PredefinedSplit | Iterable) and not isinstance(cv, str) for cv in splits
    )


def has_splitter(model: Model) -> bool:
    """Whether the model holds a splitter, which may need the rows' groups."""
    return any(hasattr(params_of(step).get("cv"), "get_n_splits") for _, step in steps_of(model))


def positional_setting(learner: Model, fit_params: Mapping[str, Any]) -> str | None:
    """A setting that would mean something else if the learner's columns were reordered."""
    if family_of(learner).reads_by_position(learner):
        return "the model's own code"
    for params in (*(params_of(step) for _, step in steps_of(learner)), fit_params):
        for name, value in params.items():
            if value is not None and _COLUMN_SETTINGS.search(name) and not _is_by_name(name, value):
                return name
    return None


def _is_by_name(name: str, value: Any) -> bool:
    """Whether a setting refers to columns only by name, or to no column in particular."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return isinstance(value, str) and value in _WITHOUT_POSITIONS
    return not name.endswith(("_types", "_name")) and all(isinstance(v, str) for v in value)


def with_columns_in(order: Array, model: Pipeline, seen: Any) -> Pipeline:
    """A Pipeline whose last step gets its columns in this order.

    ``seen`` is a sample of that step's input. The reordering becomes a step of the Pipeline, so it
    is applied again whenever the model predicts.
    """
    reorder = ColumnTransformer(
        [("reordered", "passthrough", order.tolist())],
        sparse_threshold=1.0,
        verbose_feature_names_out=False,
    )
    if nw.dependencies.is_into_dataframe(seen):
        reorder.set_output(transform=nw.get_native_namespace(nw.from_native(seen)).__name__)
    *head, (name, last) = model.steps
    if isinstance(last, Pipeline):
        return Pipeline([*head, (name, with_columns_in(order, last, seen))])
    return Pipeline([*head, ("column_order", reorder), (name, last)])
