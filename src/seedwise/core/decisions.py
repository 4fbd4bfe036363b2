"""Turn outputs into decisions, at the user's threshold."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from seedwise.core.errors import InputError, unknown_choice
from seedwise.core.labels import label_key, sort_labels
from seedwise.core.types import Array, Kind, Label, Metric

Threshold: TypeAlias = float | Sequence[float]
"""A decision threshold. Multi-label scores may have one for each label."""


class Scoring(NamedTuple):
    """How predictions are turned into decisions, and how they are scored. None is the default."""

    threshold: Threshold | None = None
    positive: Label | None = None
    metric: Metric | None = None


class DecisionRule:
    """The rule by which a pool's outputs become decisions.

    A score at or above the threshold is positive. Without a threshold the most probable class
    wins and a tie goes to the label that sorts first, so column order never matters.

    Attributes:
        positive: The positive class, if the user named one.
        positive_column: The column of the positive class. Of two classes, it is by default the one
            that sorts last, as in scikit-learn. None if there is no positive class.
    """

    def __init__(
        self,
        kind: Kind,
        classes: Sequence[Label],
        threshold: Threshold | None,
        positive: Label | None,
    ) -> None:
        self.kind = kind
        self.classes = classes
        columns = {label_key(label): column for column, label in enumerate(classes)}
        sorted_columns = [columns[label_key(label)] for label in sort_labels(classes)]
        self.sorted_columns = np.array(sorted_columns, dtype=np.intp)
        self.positive: Label | None = None
        self.positive_column: int | None = None
        if positive is not None:
            if kind == "values":
                raise InputError("Regression has no positive class.", "Do not name one.")
            if label_key(positive) not in columns:
                cause = f"The positive class {positive!r} is not one of the classes."
                raise unknown_choice(cause, positive, classes)
            self.positive_column = columns[label_key(positive)]
            self.positive = classes[self.positive_column]
        elif len(classes) == 2 and kind != "multilabel":
            self.positive_column = int(self.sorted_columns[1])
        self.threshold = None if threshold is None else self._validate_threshold(threshold)

    @property
    def decides(self) -> bool:
        """Whether there are decisions at all. Regression has them only with a threshold."""
        return self.kind != "values" or self.threshold is not None

    def __call__(self, outputs: Array) -> Array:
        """Decide each row: the index of a class, or booleans for multi-label and regression."""
        if self.kind == "multilabel":
            return outputs >= np.asarray(self.threshold or 0.5, outputs.dtype)
        if self.threshold is None:
            return np.asarray(self.sorted_columns[outputs[..., self.sorted_columns].argmax(-1)])
        column = self.positive_column or 0
        above = outputs[..., column] >= np.asarray(self.threshold, outputs.dtype)
        return above if self.kind == "values" else np.where(above, column, 1 - column)

    def positives(self, decisions: Array) -> Array | None:
        """Which decisions are positive, as members x rows x labels. None without such a class."""
        if self.kind == "values":
            return decisions[..., None]
        if self.kind != "multilabel":
            column = self.positive_column
            return None if column is None else np.asarray(decisions[..., None] == column)
        return decisions if self.positive_column is None else decisions[..., [self.positive_column]]

    def _validate_threshold(self, given: Threshold) -> Threshold:
        threshold = np.asarray(given, float)
        if self.kind == "labels":
            raise InputError("Hard labels have no scores to threshold.", "Leave the threshold out.")
        if self.kind != "multilabel" and len(self.classes) > 2:
            raise InputError(
                f"A threshold decides between two classes, and there are {len(self.classes)}.",
                "Leave the threshold out.",
            )
        if threshold.ndim and (self.kind != "multilabel" or threshold.size != len(self.classes)):
            remedy = "Give a single one, or one for each label of multi-label scores."
            raise InputError(f"There are {threshold.size} thresholds.", remedy)
        low, high = (-np.inf, np.inf) if self.kind == "values" else (0, 1)
        if not ((threshold > low) & (threshold < high)).all():
            remedy = f"Give a number between {low} and {high}."
            raise InputError(f"The threshold {threshold.tolist()} is out of range.", remedy)
        return tuple(threshold.tolist()) if threshold.ndim else float(threshold)


Decider = DecisionRule  # Pools that version 0.1.0 pickled hold the class under this name.
