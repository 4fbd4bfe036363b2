"""Settings that refer to columns, such as monotone constraints.

Users give them by name or by position. They are first put by name, and then given the positions at
which the learner gets those columns. Any that could land on another column is refused.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from seedwise.core.errors import InputError, unknown_choice
from seedwise.core.labels import normalise_name
from seedwise.core.types import Model
from seedwise.display.text import format_list, pluralise
from seedwise.learners.base.tables import NativeColumns
from seedwise.learners.registry import family_of

MONOTONE = ("monotone_constraints", "monotonic_cst")
CATEGORICAL = ("categorical_feature", "categorical_features", "cat_features")

# Each of these has one value for each column. A column that is not named gets this one.
_NEUTRAL = {
    **dict.fromkeys(MONOTONE, 0),
    **dict.fromkeys(("feature_contri", "feature_weights"), 1),
    **dict.fromkeys(("cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"), 0),
    **dict.fromkeys(("first_feature_use_penalties", "per_object_feature_penalties"), 0),
    "max_bin_by_feature": 255,
}
_GROUPS = ("interaction_constraints", "interaction_cst")
_LISTS = (*CATEGORICAL, "ignored_features")
_UNSUPPORTED = (
    *("forcedsplits_filename", "forcedbins_filename", "feature_types", "text_features"),
    *("embedding_features", "per_float_feature_quantization", "per_feature_ctr", "input_borders"),
    "fixed_binary_splits",
)
BY_COLUMN = (*_NEUTRAL, *_GROUPS, *_LISTS, *_UNSUPPORTED)
"""The main name of every setting that refers to columns."""

_KEYWORDS = ("", "auto", "from_dtype", "pairwise", "no_interactions")  # These name no column.
_BY_NAME = 'Give the columns by name, as in {"income": -1} or [["age", "income"], ["debt"]].'


def column_settings(learner: Model, params: Mapping[str, Any]) -> dict[str, str]:
    """Those of the settings that refer to columns, each with its main name."""
    main_names = family_of(learner).parameters.main_names
    return {
        name: main
        for name, value in params.items()
        if (main := main_names.get(name, name)) in BY_COLUMN
        if value is not None and not (isinstance(value, str) and value in _KEYWORDS)
    }


def named_categories(params: Mapping[str, Any]) -> list[str]:
    """The columns that the settings name as categorical."""
    lists = (params[name] for name in CATEGORICAL if isinstance(params.get(name), list))
    return [column for columns in lists for column in columns if isinstance(column, str)]


@dataclass(frozen=True)
class ColumnPlaces:
    """The columns to which a setting may refer.

    Attributes:
        names: The columns that are learnt from, in the table's order.
        doubt: Why the user may have counted the columns otherwise, as a clause, if they may have.
        order_is_sure: Whether a list of the right length can be trusted in spite of that doubt.
    """

    names: Sequence[str]
    doubt: str | None = None
    order_is_sure: bool = True

    def by_name(self, main: str, value: Any) -> Any:
        """A setting's value, with each column given by its name."""
        if main in _UNSUPPORTED:
            raise InputError(
                f"seedwise cannot place {main} on the table's columns.", "Leave it out."
            )
        try:
            value = _parse(value) if isinstance(value, str) else value
            if main in _GROUPS:
                return [[self._name(main, column) for column in group] for group in value]
            if main in _LISTS:
                return [self._name(main, column) for column in value]
            if isinstance(value, Mapping):
                named = {self._name(main, column): own for column, own in value.items()}
            else:
                named = dict(zip(self._all_names(main, len(value)), value, strict=True))
            return {
                n: int(own) if own == int(own) else own
                for n, own in named.items()
                if own != _NEUTRAL[main]
            }
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"{main} is {value!r}, which names no columns.", _BY_NAME) from error

    def _all_names(self, main: str, count: int) -> Sequence[str]:
        if count != len(self.names):
            raise InputError(
                f"{main} has {pluralise(count, 'value')}, but the model learns from "
                f"{pluralise(len(self.names), 'column')}: {format_list(self.names, 12)}.",
                _BY_NAME,
            )
        if not self.order_is_sure:
            raise InputError(f"{main} gives columns by position, but {self.doubt}.", _BY_NAME)
        return self.names

    def _name(self, main: str, column: str | int) -> str:
        if column in self.names:
            return str(column)
        if isinstance(column, str) and not column.isdecimal():
            near = [name for name in self.names if normalise_name(name) == normalise_name(column)]
            if len(near) == 1:
                return near[0]
            cause = f"{main} names {column!r}, which the model does not learn from."
            raise unknown_choice(cause, column, self.names)
        if self.doubt is not None or not 0 <= int(column) < len(self.names):
            why = self.doubt or f"there are {len(self.names)}"
            raise InputError(f"{main} gives column {column} by position, but {why}.", _BY_NAME)
        return self.names[int(column)]


def by_position(main: str, value: Any, order: Sequence[str], native: NativeColumns) -> Any:
    """A setting that is given by name, in the form that the library takes."""
    if main in _NEUTRAL:
        return native.sequence(value.get(name, _NEUTRAL[main]) for name in order)
    if main in _GROUPS:
        groups = [[*map(order.index, group)] for group in value]
        return str(groups).replace(" ", "") if main == "interaction_constraints" else groups
    return native.sequence(map(order.index, value))


def reversed_signs(signs: Mapping[str, int]) -> dict[str, int]:
    """Monotone constraints on one class's probability, as they are for the other class."""
    return {name: -sign for name, sign in signs.items()}


def _parse(text: str) -> Any:
    """The libraries also take these settings as text, such as ``(1,0,-1)`` or ``age:1,debt:-1``."""
    if ":" in text:
        pairs = (pair.rpartition(":") for pair in text.split(","))
        return {name.strip(): float(value) for name, _, value in pairs}
    listed = text.strip().replace("(", "[").replace(")", "]")
    return json.loads(listed if re.fullmatch(r"\[(\[.*\]|[^\[]*)\]", listed) else f"[{listed}]")
