"""Turn outputs into decisions, at the user's threshold."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from seedwise.core.errors import InputError, unknown_choice
from seedwise.core.labels import label_key, sort_labels
from seedwise.core.types import Array, Label, Metric

Threshold: TypeAlias = float | Sequence[float]
"""One cut-off, or for multi-label scores one for each label."""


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
        positive_column: The positive class's column: the one named, or of two classes the one
            that sorts last, as in scikit-learn. None where no class is singled out.
    """

    def __init__(
        self,
        kind: str,
        classes: Sequence[Label],
        threshold: Threshold | None,
        positive: Label | None,
    ) -> None:
        self.kind = kind
        self.classes = classes
        columns = {label_key(label): column for column, label in enumerate(classes)}
        self.sorted_columns = np.array(
            [columns[label_key(c)] for c in sort_labels(classes)], dtype=np.intp
        )
        self.positive: Label | None = None
        self.positive_column: int | None = None
        if positive is not None:
            if kind == "values":
                raise InputError("Regression has no positive class.", "Leave positive out.")
            if label_key(positive) not in columns:
                raise unknown_choice(
                    f"The positive class {positive!r} is no class.", positive, classes
                )
            self.positive_column = columns[label_key(positive)]
            self.positive = classes[self.positive_column]
        elif len(classes) == 2 and kind != "multilabel":
            self.positive_column = int(self.sorted_columns[1])
        self.threshold = None if threshold is None else self._checked(np.asarray(threshold, float))

    @property
    def decides(self) -> bool:
        """Regression values are decisions only once they are cut at a threshold."""
        return self.kind != "values" or self.threshold is not None

    def __call__(self, outputs: Array) -> Array:
        """A class's column for each row, or booleans for multi-label scores and regression."""
        if self.kind == "multilabel":
            return outputs >= np.asarray(self.threshold or 0.5, outputs.dtype)
        if self.threshold is None:
            return np.asarray(self.sorted_columns[outputs[..., self.sorted_columns].argmax(-1)])
        column = self.positive_column or 0
        above = outputs[..., column] >= np.asarray(self.threshold, outputs.dtype)
        return above if self.kind == "values" else np.where(above, column, 1 - column)

    def positives(self, decisions: Array) -> Array | None:
        """Members x rows x labels: which decisions are positive, where that has a meaning."""
        if self.kind == "values":
            return decisions[..., None]
        if self.kind != "multilabel":
            column = self.positive_column
            return None if column is None else np.asarray(decisions[..., None] == column)
        return decisions if self.positive_column is None else decisions[..., [self.positive_column]]

    def _checked(self, threshold: Array) -> Threshold:
        if self.kind == "labels":
            raise InputError("Hard labels have no scores to cut.", "Leave the threshold out.")
        if self.kind != "multilabel" and len(self.classes) > 2:
            raise InputError(
                f"A threshold decides between two classes, and there are {len(self.classes)}.",
                "Leave the threshold out.",
            )
        if threshold.ndim and (self.kind != "multilabel" or threshold.size != len(self.classes)):
            raise InputError(
                f"There are {threshold.size} thresholds.",
                "Give one, or for multi-label scores one for each label.",
            )
        low, high = (-np.inf, np.inf) if self.kind == "values" else (0, 1)
        if not ((threshold > low) & (threshold < high)).all():
            raise InputError(
                f"The threshold {threshold.tolist()} is out of range.",
                f"Give a number between {low} and {high}.",
            )
        return tuple(threshold.tolist()) if threshold.ndim else float(threshold)
