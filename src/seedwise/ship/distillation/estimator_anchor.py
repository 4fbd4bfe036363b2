"""An old estimator as an anchor. Its columns and classes may differ from the new model's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.exceptions import NotFittedError

from seedwise.core.containers import column_names, row_count, take_rows
from seedwise.core.errors import InputError, ModelError
from seedwise.core.labels import label_key, normalise_name, sort_labels
from seedwise.core.offsets import OffsetRows, without_offset
from seedwise.core.results import Finding
from seedwise.core.types import Array, Label, Model
from seedwise.display.text import format_list
from seedwise.learners.base.fitted import without_threshold
from seedwise.learners.common.history import History
from seedwise.learners.common.native import NativeModel
from seedwise.learners.common.outputs import predict_outputs, takes_offset
from seedwise.ship.distillation.anchor import Anchor

_TRIAL_ROWS = 2000
_HARD_LABEL_MARGIN = 0.5  # A model without probabilities is assumed to decide by this margin.


@dataclass(frozen=True)
class EstimatorAnchor(Anchor):
    """An old estimator, adapted to the new model's columns and classes.

    Attributes:
        columns: Maps a column's new name to its old one. None if the rows need no renaming.
        classes: The new model's classes.
        own_classes: The old model's classes.
    """

    columns: dict[Any, Any] | None
    classes: Sequence[Label]
    own_classes: Sequence[Label]

    @classmethod
    def of(
        cls, model: Model, member: Model, X: Any, classes: Sequence[Label], size: float = 1
    ) -> Self | Finding:
        """The anchor, or a finding if the old model cannot predict the rows of ``member``."""
        if not hasattr(model, "predict"):
            raise InputError("The anchor has no predict method.", "Give a fitted model.")
        if (native := NativeModel.of(model)) is not None:
            return cls._of_native(native, member, X, classes, size)
        return cls._of_estimator(model, member, X, classes)

    @classmethod
    def _of_native(
        cls, native: NativeModel, member: Model, X: Any, classes: Sequence[Label], size: float
    ) -> Self | Finding:
        """A bare booster is put into a copy of the member, if it obeys the member's settings."""
        names, findings = column_names(without_offset(X)), list[Finding]()
        if native.columns is None and names is not None:
            found = native.find_columns(names)
            if gone := [name for name, column in found.items() if column is None]:
                return _no_anchor(f"it needs {format_list(gone)}, which the new model does not get")
            native = replace(native, columns=[*found.values()] or names)
        if native.columns is not None and names is not None:
            findings += _new_columns([name for name in names if name not in native.columns])
        rows = take_rows(X, np.unique(np.linspace(0, row_count(X) - 1, _TRIAL_ROWS, dtype=int)))
        if classes and not native.classes:
            if not native.native.n_classes:
                return _no_anchor("it predicts values, and not the probabilities of classes")
            numbered = replace(native, classes=range(native.native.n_classes))
            try:
                outputs = predict_outputs(numbered, rows, numbered.classes)
            except ModelError as error:
                return _cannot_predict(error)
            native, named = native.with_classes(
                classes, outputs, predict_outputs(member, rows, classes)
            )
            findings += named
        own = sort_labels(native.classes)
        findings += _compare_classes(own, classes)
        if not isinstance(adopted := native.put_into(member, rows, classes, size), str):
            return cls(adopted, True, tuple(findings), None, classes, own)._try_on(X)
        message = f"The old model's trees could not be reused: {adopted}."
        findings.append(Finding("other_recipe", message, "So more decisions change."))
        return cls(native, False, tuple(findings), None, classes, own)._try_on(X)

    @classmethod
    def _of_estimator(
        cls, model: Model, member: Model, X: Any, classes: Sequence[Label]
    ) -> Self | Finding:
        model = without_threshold(model.model_ if hasattr(model, "strategy_") else model)
        if isinstance(X, OffsetRows) and not takes_offset(model):
            return _no_anchor("it cannot be given the offsets that the new model is fitted with")
        old, new = ([*map(str, getattr(m, "feature_names_in_", ()))] for m in (model, member))
        names, columns, findings = column_names(without_offset(X)), None, []
        if old and names is not None and old != new:
            similar = {normalise_name(str(name)): name for name in names}
            columns = {n if n in names else similar.get(normalise_name(n)): n for n in old}
            if gone := [n for n in old if n not in names and normalise_name(n) not in similar]:
                return _no_anchor(f"it needs {format_list(gone)}, which the new model does not get")
            findings += _new_columns([name for name in names if name not in columns])
        elif len({getattr(m, "n_features_in_", 0) for m in (model, member)} - {0}) > 1:
            return _no_anchor("it takes another number of columns, and they have no names to match")

        own = sort_labels(getattr(model, "classes_", classes)) if classes else ()
        findings += _compare_classes(own, classes)
        same = History.of(model).has_recipe_of(model, member)
        can_start = old == new and own == tuple(classes) and same
        return cls(model, can_start, tuple(findings), columns, classes, own)._try_on(X)

    def rename_columns(self, rows: Any) -> Any:
        """The new rows, with the columns that the old model takes."""
        if self.columns is None:
            return rows
        if isinstance(rows, OffsetRows):
            return OffsetRows(self.rename_columns(rows.X), rows.offset)
        table = nw.from_native(rows, eager_only=True)
        return table[list(self.columns)].rename(self.columns).to_native()

    def own_outputs(self, X: Any) -> Array:
        """Its outputs for the new classes. Classes that the data no longer has are left out."""
        lost = _missing_from(self.classes, self.own_classes)
        outputs = predict_outputs(self.model, self.rename_columns(X), [*self.classes, *lost])
        return outputs[:, : max(1, len(self.classes))]

    def predict(self, rows: Any, pool_mean: Array) -> Array:
        own, mean = self.own_outputs(rows), pool_mean
        if not self.classes:
            return own
        known = np.isin([*map(label_key, self.classes)], [*map(label_key, self.own_classes)])
        if not hasattr(self.model, "predict_proba") and np.isin(own, (0, 1)).all():
            # Move the pool's probabilities towards the hard label until it leads by the margin.
            deficit = (mean * known * (1 - own)).max(axis=1) - (mean * own).sum(axis=1)
            step = np.clip((deficit + _HARD_LABEL_MARGIN) / (deficit + 1 + 1e-12), 0, 1)[:, None]
            own = step * own + (1 - step) * mean * known
        # The old model divides only the probability that the pool gives to the classes it knows.
        shared, total = mean @ known, own.sum(axis=1)
        scaled = own * (shared / np.maximum(total, 1e-300))[:, None]
        return np.where(known & (total > 0)[:, None], scaled, mean)

    def _try_on(self, X: Any) -> Self | Finding:
        try:
            outputs = self.own_outputs(X)
        except ModelError as error:  # For example, a strict encoder meets a new category.
            if isinstance(error.__cause__, NotFittedError):
                raise InputError("The anchor is not fitted.", "Give a fitted model.") from error
            return _cannot_predict(error)
        if self.classes and not outputs.any():
            raise InputError(
                f"The anchor predicts none of the classes {format_list(self.classes)}.",
                "Give a classifier of the same target, with the same labels.",
            )
        return self


def _compare_classes(old: Sequence[Label], new: Sequence[Label]) -> list[Finding]:
    if not (added := _missing_from(old, new)):
        return []
    if len(added) == len(new):
        raise InputError(
            f"The anchor predicts {format_list(old)}, but the data has {format_list(new)}.",
            "Give a model of the same target, with the same labels.",
        )
    message = f"The old model does not know the class {format_list(added)}; the new one does."
    return [Finding("new_classes", message, "Rows of that class will move.")]


def _missing_from(known: Sequence[Label], labels: Sequence[Label]) -> list[Label]:
    keys = {*map(label_key, known)}
    return [label for label in labels if label_key(label) not in keys]


def _new_columns(added: Sequence[Any]) -> list[Finding]:
    message = f"The old model lacks the column {format_list(added)}; the new one uses it."
    return [Finding("new_columns", message, "Decisions that it informs move.")] if added else []


def _cannot_predict(error: ModelError) -> Finding:
    return _no_anchor(f"it cannot predict the new rows ({error.cause.rstrip('.')})")


def _no_anchor(cause: str) -> Finding:
    message = f"The old model was not used as an anchor: {cause}."
    return Finding("anchor_unused", message, "The new model follows the data alone.")
