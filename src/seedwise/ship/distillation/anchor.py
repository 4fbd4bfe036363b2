"""Pull a pool's answers towards the model in service, as far as accuracy allows.

The target is ``(1 - a) * pool + a * old``. Its expected squared loss exceeds the pool's by
``a**2`` times the old model's squared distance from the pool, while a plain retrain's exceeds it by
the members' variance. So ``a`` is set to spend what a plain retrain would waste anyway. That needs
no labels, and so cannot favour the old model for rows that it was trained on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.exceptions import NotFittedError

from seedwise.core.containers import column_names, is_table
from seedwise.core.errors import InputError, ModelError
from seedwise.core.labels import label_key, sort_labels
from seedwise.core.offsets import OffsetRows, without_offset
from seedwise.core.results import Finding
from seedwise.core.types import Array, Label, Model
from seedwise.display.text import format_list, percent
from seedwise.io.tables.raw import normalise_name
from seedwise.learners.base.fitted import Unwrapped, without_threshold
from seedwise.learners.common.outputs import predict_outputs, takes_offset
from seedwise.learners.common.settings import same_recipe
from seedwise.ship.distillation.shifts import Shifts

_MOST_WEIGHT = 0.85
_ALLOWANCE = 0.01  # A further share of the loss that may be spent, for data that differ by chance.
_LEAD = 0.5  # The margin by which a model without probabilities is taken to decide.
_SHIFTED_ROWS, _SHIFTED_WEIGHT = 0.05, 0.4

EASINGS = (1, 0.5, 0.25, 0)
"""The shares of its weight that an anchor tries in turn, while labelled rows show that it costs."""


def _shifted(evidence: str) -> Finding:
    return Finding(
        "shift",
        f"The old model {evidence}, so the new model follows the data there.",
        "Expect more flips than usual: the data has changed, or the old model fitted it badly.",
    )


COSTS_SCORE = _shifted("scores measurably worse on rows that it was not trained on")


class Predicted(NamedTuple):
    """Rows, with the members' mean prediction and their variance on each."""

    X: Any
    mean: Array
    spread: Array


class Budget(NamedTuple):
    """The squared loss that may be spent, and the same as a yardstick that is never zero."""

    loss: float
    usual: float

    @classmethod
    def of(cls, mean: Array, spread: Array, pool_loss: float) -> "Budget":
        loss = float(spread.mean()) + _ALLOWANCE * pool_loss
        return cls(loss, max(loss, 1e-12 * float(mean.var()), 1e-100))

    def spent(
        self, gaps: Array, hold: Array, where: str | None
    ) -> tuple[float, tuple[Finding, ...]]:
        """The old model's weight, and a finding if the data has shifted.

        Args:
            gaps: On typical rows, the old model's predictions less the pool's.
            hold: How firmly each of those rows is kept to the old model.
            where: The classes and segments that were found to have changed, as a phrase.
        """
        cost = float(np.square(hold[:, None] * gaps).sum(axis=1).mean())
        weight = min(_MOST_WEIGHT, (self.loss / cost) ** 0.5) if cost else _MOST_WEIGHT
        if where is not None:
            return weight, (_shifted(f"is contradicted by the new data {where}"),)
        far = float((hold < 0.5).mean())
        if far <= _SHIFTED_ROWS and weight >= _SHIFTED_WEIGHT:
            return weight, ()
        where = f"on {percent(far)} of rows" if far > _SHIFTED_ROWS else "overall"
        return weight, (_shifted(f"differs from the new pool {where}, by more than chance"),)


@dataclass(frozen=True)
class Anchor:
    """The old model, read in the new one's columns and classes.

    Attributes:
        columns: Each of its columns by its name in the new rows, where both have names.
        own_classes: Those that it knows.
        matches: Whether it has the new model's recipe, columns and classes, to be started from.
        weight: Its part in the target, on rows where it is within reach of the pool.
        shifts: Where the data has changed since it was trained.
        member: A new model, whose features stand in for rows that are not a table.
    """

    model: Model
    columns: dict[Any, Any] | None
    classes: Sequence[Label]
    own_classes: Sequence[Label]
    matches: bool
    member: Unwrapped
    weight: float = 0.0
    shifts: Shifts | None = None
    findings: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, model: Model, member: Model, X: Any, classes: Sequence[Label]) -> Self | Finding:
        """The anchor, or why the old model cannot be asked about the rows that ``member`` takes."""
        if not hasattr(model, "predict"):
            raise InputError("The anchor has no predict method.", "Give a fitted model.")
        model = without_threshold(model.model_ if hasattr(model, "strategy_") else model)
        if isinstance(X, OffsetRows) and not takes_offset(model):
            return _unused("it cannot be given the offsets that the new model is fitted with")
        old, new_names = ([*map(str, getattr(m, "feature_names_in_", ()))] for m in (model, member))
        names, columns, findings = column_names(without_offset(X)), None, []
        if old and names is not None and old != new_names:
            near = {normalise_name(str(name)): name for name in names}
            columns = {n if n in names else near.get(normalise_name(n)): n for n in old}
            if gone := [n for n in old if n not in names and normalise_name(n) not in near]:
                return _unused(f"it needs {format_list(gone)}, which the new model does not get")
            if added := [name for name in names if name not in columns]:
                message = (
                    f"The old model lacks the column {format_list(added)}; the new one uses it."
                )
                findings.append(Finding("new_columns", message, "Decisions that it informs move."))
        elif len({getattr(m, "n_features_in_", 0) for m in (model, member)} - {0}) > 1:
            return _unused("it takes another number of columns, and they have no names to match")

        own = sort_labels(getattr(model, "classes_", classes)) if classes else ()
        known = {*map(label_key, own)}
        if new := [label for label in classes if label_key(label) not in known]:
            if len(new) == len(classes):
                raise InputError(
                    f"The anchor predicts {format_list(own)}, but the data has "
                    f"{format_list(classes)}.",
                    "Give a model of the same target, with the same labels.",
                )
            message = f"The old model does not know the class {format_list(new)}; the new one does."
            findings.append(Finding("new_classes", message, "Rows of that class will move."))
        matches = old == new_names and own == tuple(classes) and same_recipe(model, member)
        anchor = cls(
            model, columns, classes, own, matches, Unwrapped.of(member), findings=tuple(findings)
        )
        try:
            said = anchor.said(X)
        except ModelError as error:  # Such as for a category that it has not met.
            if isinstance(error.__cause__, NotFittedError):
                raise InputError(
                    "The anchor is not fitted.", "Give the model in service."
                ) from error
            return _unused(f"it cannot predict the new rows ({error.cause.rstrip('.')})")
        if classes and not said.any():
            raise InputError(
                f"The anchor predicts none of the classes {format_list(classes)}.",
                "Give a classifier of the same target, with the same labels.",
            )
        return anchor

    def renamed(self, X: Any) -> Any:
        """The new rows as it takes them."""
        if self.columns is None:
            return X
        if isinstance(X, OffsetRows):
            return OffsetRows(self.renamed(X.X), X.offset)
        return (
            nw.from_native(X, eager_only=True)[list(self.columns)].rename(self.columns).to_native()
        )

    def said(self, X: Any) -> Array:
        """Its answers in the new classes. Those that the data no longer has are left out."""
        current = {*map(label_key, self.classes)}
        lost = [label for label in self.own_classes if label_key(label) not in current]
        return predict_outputs(self.model, self.renamed(X), [*self.classes, *lost])[
            :, : max(1, len(self.classes))
        ]

    def weighed(self, training: Predicted, typical: Predicted, loss: float) -> Self:
        """With its shifts and its weight, from the pool's predictions and its squared loss."""
        budget, (X, mean, spread) = Budget.of(typical.mean, typical.spread, loss), training
        old = self._comparable(X, mean)
        shifts = Shifts.among(self._table(X), old, mean, spread, budget.usual, loss)
        anchor = replace(self, shifts=shifts)
        weight, findings = budget.spent(*anchor._pull(*typical), shifts.describe(self.classes))
        return replace(anchor, weight=weight, findings=self.findings + findings)

    def blend(self, X: Any, mean: Array, spread: Array) -> Array:
        gaps, hold = self._pull(X, mean, spread)
        return np.asarray(mean + self.weight * hold[:, None] * gaps)

    def _pull(self, X: Any, mean: Array, spread: Array) -> tuple[Array, Array]:
        """Its predictions less the pool's, and how firmly each row is kept to them."""
        assert self.shifts is not None
        old = self._comparable(X, mean)
        return old - mean, self.shifts.hold(map(self._table, [X]), old, mean, spread)

    def _table(self, X: Any) -> Any:
        return without_offset(X) if is_table(without_offset(X)) else self.member.features(X)

    def _comparable(self, X: Any, mean: Array) -> Array:
        """Its predictions, completed by the pool's if it lacks probabilities or a class."""
        said = self.said(X)
        if self.classes:
            known = np.isin([*map(label_key, self.classes)], [*map(label_key, self.own_classes)])
            if not hasattr(self.model, "predict_proba") and np.isin(said, (0, 1)).all():
                behind = (mean * known * (1 - said)).max(axis=1) - (mean * said).sum(axis=1)
                push = np.clip((behind + _LEAD) / (behind + 1 + 1e-12), 0, 1)[:, None]
                said = push * said + (1 - push) * mean * known
            # It has a say only among the classes that both know.
            shared, total = mean @ known, said.sum(axis=1)
            scaled = said * (shared / np.maximum(total, 1e-300))[:, None]
            said = np.where(known & (total > 0)[:, None], scaled, mean)
        return said


def _unused(cause: str) -> Finding:
    message = f"The old model was not used as an anchor: {cause}."
    return Finding("anchor_unused", message, "The new model follows the data alone.")
