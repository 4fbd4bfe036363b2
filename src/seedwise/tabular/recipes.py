"""The model that ``--model`` names, with the user's settings, behind a table's preprocessing."""

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from seedwise.core.errors import InputError, model_errors
from seedwise.core.labels import label_key
from seedwise.core.results import Finding
from seedwise.core.samples import Samples, Split
from seedwise.core.types import Label, Model
from seedwise.display.text import format_list, join_words
from seedwise.learners import registry
from seedwise.learners.base.cloning import clone_unfitted
from seedwise.learners.base.fitted import Unwrapped, split_head
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.tables import NativeColumns
from seedwise.learners.base.wrappers import innermost, weight_parameter
from seedwise.learners.common.settings import params_of, steps_of
from seedwise.tabular.constraints import (
    CATEGORICAL,
    MONOTONE,
    by_position,
    column_settings,
    reversed_signs,
)
from seedwise.tabular.dataset import Dataset
from seedwise.tabular.encoding import Encoding
from seedwise.tabular.params import settings_for
from seedwise.tabular.rows import OFFSET, WEIGHT, drop_trivial_groups


@dataclass(frozen=True)
class TableRecipe:
    """A function from a seed to an unfitted Pipeline that takes the raw table.

    Attributes:
        name: The family's name, or that of the user's function.
        params: The user's settings, with columns given by name.
        settings: What is set on the learner: those, and whatever its columns need.
        native: How the learner takes the table's own columns, if it does.
        prepares_itself: Whether it is a model of the user's that has its own preprocessing.
    """

    name: str
    build: Callable[[int], Model]
    data: Dataset
    encoding: Encoding
    params: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    native: NativeColumns | None = None
    prepares_itself: bool = False
    findings: tuple[Finding, ...] = ()

    def __call__(self, seed: int) -> Pipeline:
        """All its Pipelines share their first steps, so each must be cloned before it is fitted."""
        return Pipeline([*self._steps, ("model", self.learner(seed))])

    @cached_property
    def _steps(self) -> list[tuple[str, Model]]:
        return [] if self.prepares_itself else self.encoding.steps(self.native)

    def learner(self, seed: int) -> Model:
        """The Pipeline's last step."""
        model = self.build(seed)
        if self.settings:
            innermost(model).set_params(**self.settings)
        if self.data.is_classification and self.data.offset is None:
            return registry.family_of(innermost(model)).with_labels(model)
        return model

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        return replace(self, settings={**self.settings, **settings})

    def rows(self, rows: Samples) -> Samples:
        """The rows, with their weights and offsets under the names that the Pipeline takes."""
        if not rows.fit_params:
            return drop_trivial_groups(rows)
        example = self(0)
        weight, family = weight_parameter(example), registry.family_of(innermost(example))
        names = {WEIGHT: weight, OFFSET: weight.replace(WEIGHT, str(family.offset))}
        params = {names[role]: values for role, values in rows.fit_params.items()}
        return drop_trivial_groups(replace(rows, fit_params=params, weight_name=weight))

    def split(self, data: Dataset) -> Split:
        return Split(self.rows(data.train), self.rows(data.holdout))


def make_recipe(
    name: str,
    data: Dataset,
    encoding: Encoding,
    params: Mapping[str, Any] | None = None,
    positive: Label | None = None,
) -> TableRecipe:
    """Monotone constraints among ``params`` refer to the probability of the ``positive`` class."""
    build = partial(_build, name, data)
    if ":" in name:
        build = partial(_call_factory, _import_factory(name), name, data.is_classification)
    model = build(0)
    learner = innermost(model)
    _check_offset(name, learner, data)
    settings = settings_for(learner, params, data.classes) if params else {}
    findings = _check_margin(learner, settings, data, positive)
    recipe = TableRecipe(name, build, data, encoding, settings, settings, findings=findings)
    if any(isinstance(step, ColumnTransformer) for _, step in steps_of(model)):
        return replace(recipe, prepares_itself=True)
    native, needed = _native_columns(model, settings, encoding)
    recipe = replace(recipe, native=native, findings=(*findings, *encoding.findings(native)))
    if native is None:
        _check_no_constraints(name, model, settings)
        return recipe
    return _place_constraints(recipe, learner, native, positive).with_settings(needed)


def _native_columns(
    model: Model, settings: Mapping[str, Any], encoding: Encoding
) -> tuple[NativeColumns | None, Mapping[str, Any]]:
    """How a booster with no steps before it takes the columns, and the settings that this needs."""
    learner = innermost(model)
    native = registry.family_of(learner).columns
    if native is None or any(split_head(wrapper)[0] for wrapper in Unwrapped.of(model).wrappers):
        return None, {}
    names = native.names(encoding.features)
    categorical = [names[name] for name in encoding.features if name in encoding.categories]
    needed = native.settings({**learner.get_params(), **settings}, categorical)
    return (None, {}) if needed is None else (native, needed)


def _place_constraints(
    recipe: TableRecipe, learner: Model, native: NativeColumns, positive: Label | None
) -> TableRecipe:
    data, encoding, given = recipe.data, recipe.encoding, {**params_of(learner), **recipe.params}
    params, settings, findings = dict(recipe.params), dict(recipe.params), list(recipe.findings)
    places = data.places(encoding.features)
    for name, main in column_settings(learner, given).items():
        value = places.by_name(main, given[name])
        if name in params:
            params[name] = value
        if main in CATEGORICAL:
            if amounts := [column for column in value if column not in encoding.categories]:
                cause = f"{name} has {format_list(amounts)}, which was read as numbers."
                raise InputError(cause, "Name it with --text.")
            settings.pop(name, None)  # The frame's own types say which they are.
            continue
        if main == "interaction_cst" and encoding.categories:
            raise InputError(
                "scikit-learn puts interaction_cst on other columns if there are categories.",
                "Use --model lightgbm or xgboost.",
            )
        if main in MONOTONE and value:
            # A model of the user's own has its constraints as its library means them.
            reverse = name in params and _sorts_first(positive, data)
            findings.append(_check_monotone(value, data, data.classes[0] if reverse else None))
            value = reversed_signs(value) if reverse else value
        settings[name] = by_position(main, value, encoding.features, native)
    return replace(recipe, params=params, settings=settings, findings=tuple(findings))


def _check_monotone(signs: Mapping[str, Any], data: Dataset, first: Label | None) -> Finding:
    """Refuse constraints that mean nothing, and say what the others mean."""
    if wrong := [name for name, sign in signs.items() if sign not in (1, -1)]:
        cause = f"The monotone constraint on {wrong[0]!r} is {signs[wrong[0]]!r}."
        raise InputError(cause, "Give 1, -1 or 0.")
    if text := [name for name in signs if name in data.columns.text]:
        cause = f"There is a monotone constraint on {format_list(text)}, which holds categories."
        raise InputError(cause, "Leave it out, or write the column as numbers.")
    if data.task == "multiclass":
        cause = "With over two classes, no probability can be kept monotone."
        raise InputError(cause, "Leave the monotone constraints out.")
    subject = "The prediction"
    if data.classes:
        subject = f"The probability of {data.classes[-1] if first is None else first!r}"
    clauses = [
        f"can only {verb} with {format_list(names, 20)}"
        for direction, verb in ((1, "rise"), (-1, "fall"))
        if (names := [name for name, sign in signs.items() if sign == direction])
    ]
    advice = "Check that this is what you meant."
    if data.classes:
        advice = "If you meant the other class, name it with --positive."
    return Finding("monotone", f"{subject} {join_words(clauses)}.", advice)


def _check_no_constraints(name: str, model: Model, settings: Mapping[str, Any]) -> None:
    steps = [(innermost(model), settings), *((s, params_of(s)) for _, s in steps_of(model))]
    if found := [setting for step, own in steps for setting in column_settings(step, own)]:
        raise InputError(
            f"{found[0]} cannot be placed, since --model {name} gets scaled numbers and "
            "indicators, and not the table's own columns.",
            "Use a booster with no steps before it, or give the model a ColumnTransformer.",
        )


def _sorts_first(positive: Label | None, data: Dataset) -> bool:
    """Whether the positive class is the one whose probability falls as a model's margin rises."""
    return data.task == "binary" and label_key(positive) == label_key(data.classes[0])


def _check_margin(
    learner: Model, settings: Mapping[str, Any], data: Dataset, positive: Label | None
) -> tuple[Finding, ...]:
    """Offsets and some settings act on the class that sorts last, so it must be positive."""
    active = registry.family_of(learner).parameters.active(settings, Role.REMOVED)
    acting = [name for name in active if re.search(r"^(pos|neg)_|_pos_", name)]
    acting += [] if data.offset is None else [f"the offset {data.offset!r}"]
    if not acting or data.task != "binary":
        return ()
    message = f"The class {data.classes[1]!r} counts as positive for {join_words(acting)}."
    remedy = "Write the target as 1 for the positive class, and 0 for the other."
    if _sorts_first(positive, data):
        raise InputError(f"{message} But the positive class is {positive!r}.", remedy)
    if np.array_equal(data.classes, [0, 1]):
        return ()
    return (Finding("positive_class", message, f"If you meant the other: {remedy.lower()}"),)


def _check_offset(name: str, learner: Model, data: Dataset) -> None:
    if data.offset is None:
        return
    family = registry.family_of(learner)
    if family.offset is None:
        able = [other.name for other in registry.FAMILIES.values() if other.offset]
        raise InputError(
            f"The model {name!r} takes no offset.", f"Use --model {join_words(able, 'or')}."
        )
    if data.task == "multiclass":
        raise InputError("Over two classes would need an offset each.", "Leave --offset out.")
    needs_codes = family.with_labels(learner) is not learner
    if data.classes and needs_codes and not np.array_equal(data.classes, [0, 1]):
        cause = (
            f"With an offset, {name} needs the classes 0 and 1, not {format_list(data.classes)}."
        )
        raise InputError(cause, "Write them as 0 and 1, or use another --model.")


def _build(name: str, data: Dataset, seed: int) -> Model:
    return registry.build(name, data.is_classification, data.rows.y)


def _import_factory(name: str) -> Any:
    sys.path.append(str(Path.cwd()))
    remedy = "Give module:function, for a module in this folder or an installed one."
    with model_errors(f"Importing --model {name}", remedy):
        return resolve_name(name)


def _call_factory(
    function: Callable[[int], Model], name: str, classifier: bool, seed: int
) -> Model:
    remedy = "It must take a seed and return an unfitted scikit-learn estimator."
    with model_errors(f"--model {name}", remedy):
        model = clone_unfitted(function(seed))
        estimator_type = model.__sklearn_tags__().estimator_type
    wanted = "classifier" if classifier else "regressor"
    if estimator_type not in (wanted, None):
        raise InputError(
            f"--model {name} gives a {estimator_type}, but the target needs a {wanted}.",
            "Change the model, or set --task.",
        )
    return model
