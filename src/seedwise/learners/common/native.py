"""A library's own booster, from an object or a model file, as an estimator of a user's table."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from seedwise.core.errors import InputError, ModelError, missing_extra
from seedwise.core.labels import label_key, normalise_name
from seedwise.core.results import Finding
from seedwise.core.types import Array, Label, Model
from seedwise.display.text import format_list
from seedwise.io.failures import parsing
from seedwise.io.model_files import model_format
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.base.native import NativeBooster
from seedwise.learners.base.tables import NativeColumns
from seedwise.learners.common.history import History
from seedwise.learners.common.native_rows import NativeRows
from seedwise.learners.common.outputs import predict_outputs
from seedwise.learners.registry import FAMILIES, family_of


@dataclass(frozen=True)
class NativeModel:
    """A booster with the ``predict`` and ``predict_proba`` of an estimator.

    Attributes:
        columns: The table's name for each of the booster's columns. Without them, it gets the
            rows as they are.
        classes: The label of each of its classes, in its own order. Empty for regression.
    """

    native: NativeBooster
    columns: Sequence[Any] | None = None
    classes: Sequence[Label] = ()

    @classmethod
    def of(cls, model: Model) -> Self | None:
        """The model itself if it is one of these, or None unless it is a bare booster."""
        if isinstance(model, cls):
            return model
        kind = family_of(model).native
        return cls(kind(model)) if kind is not None and kind.is_object(model) else None

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """Open a model file. None if it is some other file."""
        if (name := model_format(path)) is None or (kind := FAMILIES[name].native) is None:
            return None
        with missing_extra(name, str(path)):
            import_module(name)
        with parsing(path, f"a model of {name}"):
            booster = kind.load(path)
        return cls(kind(booster))

    @property
    def family(self) -> str:
        return family_of(self.native.booster).name

    @property
    def classes_(self) -> Array:
        return np.array(self.classes)

    @property
    def categorical(self) -> dict[Any, list[Any] | None]:
        """The levels of each categorical column, by the table's name for it."""
        columns = self.columns or ()
        return {columns[place]: levels for place, levels in self.native.categorical.items()}

    def find_columns(self, available: Sequence[Any]) -> dict[str, Any | None]:
        """For each of the booster's names, the one of these columns that it stands for, if any."""
        exact = {str(name): name for name in available}
        given = {own: exact[name] for name, own in self._rules.names([*exact]).items()}
        loose = {normalise_name(own): name for own, name in given.items()}
        known = given | exact
        return {n: known.get(n, loose.get(normalise_name(n))) for n in self.native.names or ()}

    def with_classes(
        self, classes: Sequence[Label], outputs: Array, reference: Array
    ) -> tuple[Self, list[Finding]]:
        """Name the booster's classes. ``classes`` are sorted, and ``outputs`` are its own.

        LightGBM and XGBoost only number their classes. If the labels are not those numbers, each
        number is given to the class whose column of ``reference`` its probability goes with.
        """
        own = self.native.labels or range(self.native.n_classes)
        by_key = {label_key(label): label for label in classes}
        keys = {*map(label_key, own)}
        if keys >= by_key.keys() or keys <= by_key.keys():
            return replace(self, classes=[by_key.get(label_key(n), n) for n in own]), []
        if len(own) != len(classes):
            raise InputError(
                f"The {self.family} model has {len(own)} classes, but the data has "
                f"{format_list(classes)}.",
                "Number the classes from 0, as they were for that model.",
            )
        covariance = (outputs - outputs.mean(axis=0)).T @ reference
        named = [classes[place] for place in linear_sum_assignment(covariance, maximize=True)[1]]
        message = (
            f"The {self.family} model numbers its classes from 0. From its predictions, they were "
            f"taken to be {format_list(named, 10)}, in that order."
        )
        finding = Finding("class_order", message, "To be sure, write the classes as those numbers.")
        return replace(self, classes=named), [finding]

    def outputs(self, X: Any, offset: Array | None = None) -> Array:
        """Rows x classes of probabilities in the booster's order, or rows x 1 of values."""
        found = np.asarray(self.native.outputs(self.rows(X), offset), float)
        is_binary = self.native.n_classes == 2 and found.shape[1] == 1
        return np.hstack([1 - found, found]) if is_binary else found

    @property
    def predict_proba(self) -> Callable[..., Array]:
        """Only a classifier has this method."""
        if not self.classes:
            raise AttributeError("predict_proba")
        return self.outputs

    def predict(self, X: Any, offset: Array | None = None) -> Array:
        outputs = self.outputs(X, offset)
        return self.classes_[outputs.argmax(axis=1)] if self.classes else outputs[:, -1]

    def put_into(self, member: Model, X: Any, classes: Sequence[Label], size: float) -> Model | str:
        """A copy of a fitted model that has this booster's trees, and so predicts as it does.

        If there can be none, it gives the reason as a clause. ``size`` is as for a student.
        """
        parts = Unwrapped.of(member)
        family = family_of(parts.learner)
        if family.name != self.family or family.early_stopping is None:
            return "the new model is of another family"
        if [*self.classes] != [*classes]:
            return "its classes are not the new model's, in sorted order"
        current = type(self.native).inside(parts.learner)
        if self.native.width != current.width or not self._has_names_of(current):
            return "the new model has other columns, or has them in another order"
        settings = family.parameters.by_main_name(parts.learner.get_params())
        allowed = int(settings.get(family.early_stopping.rounds, current.rounds))
        if self.native.rounds > size * allowed:
            return f"it has {self.native.rounds:,} rounds, and the new settings {allowed:,}"
        if (learner := self.native.put_into(parts.learner)) is None:
            return "the new settings have another objective or other constraints, or smaller trees"
        adopted = parts.with_estimator(learner)
        History(size=max(1.0, self.native.rounds / allowed)).write_to(adopted)
        with suppress(ModelError):  # For example, XGBoost refuses a level that it never saw.
            own, other = (predict_outputs(model, X, classes) for model in (self, adopted))
            if np.allclose(own, other, 1e-5, 1e-6):
                return adopted
        return "the new model has other categories, or reads a column in another way"

    def _has_names_of(self, other: NativeBooster) -> bool:
        if self.native.names is None or other.names is None:
            return True
        return [*self.find_columns(other.names).values()] == other.names

    @property
    def _rules(self) -> NativeColumns:
        rules = family_of(self.native.booster).columns
        assert rules is not None
        return rules

    @cached_property
    def _converter(self) -> NativeRows:
        return NativeRows(self.native, self._rules, self.columns or ())

    def rows(self, X: Any) -> Any:
        """The rows as the booster takes them."""
        has_columns = self.columns is not None and isinstance(X, pd.DataFrame)
        return self._converter.convert(X) if has_columns else X
