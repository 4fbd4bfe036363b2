"""Models whose settings refer to rows or columns by position, and how to reorder the others'."""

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

_ABOUT_COLUMNS = re.compile(
    r"(monoton\w+|interaction_c\w+|(cat|categorical|text|embedding|ignored)_(features?|column)"
    r"|feature_(types|weights|contri|name)|max_bin_by_feature|transformers|eval_set|eval_X|X_val)$"
)
_WITHOUT_POSITIONS = ("auto", "from_dtype", "pairwise", "no_interactions")


def needs_row_order(model: Model) -> bool:
    """Whether the model takes the order of its rows for time, or splits them by position."""
    settings = [params_of(step) for _, step in steps_of(model)]
    in_time = any(p.get("has_time") or isinstance(p.get("cv"), TimeSeriesSplit) for p in settings)
    return in_time or numbers_rows(model)


def numbers_rows(model: Model) -> bool:
    """Whether the model holds splits that name particular rows by their position."""
    splits = (params_of(step).get("cv") for _, step in steps_of(model))
    return any(
        isinstance(cv, PredefinedSplit | Iterable) and not isinstance(cv, str) for cv in splits
    )


def splits_rows(model: Model) -> bool:
    """Whether the model holds a splitter, which may want to know the rows' groups."""
    return any(hasattr(params_of(step).get("cv"), "get_n_splits") for _, step in steps_of(model))


def positional_setting(learner: Model, fit_params: Mapping[str, Any]) -> str | None:
    """A setting that would mean something else if the learner's columns changed places."""
    if family_of(learner).reads_by_position(learner):
        return "the model's own code"
    for params in (*(params_of(step) for _, step in steps_of(learner)), fit_params):
        for name, value in params.items():
            if value is not None and _ABOUT_COLUMNS.search(name) and not _by_name(name, value):
                return name
    return None


def _by_name(name: str, value: Any) -> bool:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return isinstance(value, str) and value in _WITHOUT_POSITIONS
    return not name.endswith(("_types", "_name")) and all(isinstance(v, str) for v in value)


def with_columns_in(order: Array, model: Pipeline, seen: Any) -> Pipeline:
    """A Pipeline whose last step gets its columns, like those of ``seen``, in this order.

    The order is a step of the model, so it is replayed whenever the model predicts.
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
