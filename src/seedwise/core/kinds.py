"""Work out what an array of predictions holds, where there is one reading only."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np

from seedwise.core.errors import InputError, check_choice
from seedwise.core.labels import is_missing, unique_labels
from seedwise.core.results import Finding
from seedwise.core.truth import has_padding, pads_two_classes
from seedwise.core.types import Array, Kind

KINDS: tuple[Kind, ...] = get_args(Kind)

_BLOCK_CELLS = 2**20
_SLACK = 1e-6
_ROUNDING_PER_CLASS = 0.005  # Probabilities saved with two decimals miss 1 by up to this, a class.
_FEW_LABELS = 20
_NEVER_NEGATIVE = "run above 1 and are never negative"


def row_blocks(members: int, rows: int, width: int) -> Iterator[slice]:
    """Runs of rows small enough that all members' predictions for them stay in the cache."""
    step = max(1, _BLOCK_CELLS // (members * width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


@dataclass
class PredictionSummary:
    """What one pass over the predictions shows. Making it refuses gaps and infinities."""

    predictions: Array
    members: Sequence[str]
    ids: Array

    def __post_init__(self) -> None:
        self.numeric = self.predictions.dtype.kind in "biuf"
        self.wide = self.predictions.ndim == 3
        self.low, self.high = np.inf, -np.inf
        self.unnormalised: str | None = None
        count, rows = self.predictions.shape[:2]
        width = self.predictions.shape[2] if self.wide else 1
        for part in row_blocks(count, rows, width):
            self._look_at(self.predictions[:, part], part.start)

    def _look_at(self, block: Array, start: int) -> None:
        low, high = (float(block.min()), float(block.max())) if self.numeric else (np.nan, np.nan)
        if not np.isfinite(high - low) and (missing := is_missing(block)).any():
            raise InputError(
                f"{self._place(missing, start)} has a missing or infinite prediction (NaN).",
                "Leave that member out, or drop the row from every member.",
            )
        self.low, self.high = min(self.low, low), max(self.high, high)
        if self.wide and self.numeric and self.unnormalised is None:
            width = block.shape[2]
            sums = block @ np.ones(width, np.result_type(block, np.float32))
            allowed = min(_ROUNDING_PER_CLASS * width, 0.05) + _SLACK
            if max(sums.max() - 1, 1 - sums.min()) > allowed:
                self.unnormalised = self._place(np.abs(sums - 1) > allowed, start)

    def _place(self, wrong: Array, start: int) -> str:
        member, row = np.argwhere(wrong)[0][:2]
        return f"Member {self.members[member]!r}, row {self.ids[start + row]},"

    @property
    def bounded(self) -> bool:
        return self.low >= -_SLACK and self.high <= 1 + _SLACK

    @cached_property
    def whole(self) -> bool:
        return all(_whole(member) for member in self.predictions)


def resolve_kind(
    survey: PredictionSummary, kind: str | None, y: Array | None, has_classes: bool
) -> tuple[str, list[Finding]]:
    """The kind, given or inferred, once the predictions are seen to fit it."""
    findings: list[Finding] = []
    if kind is None:
        kind = _infer_wide(survey, y) if survey.wide else _infer_flat(survey, y, has_classes)
        if y is None and kind in _ASSUMED:
            findings.append(Finding("kind_inferred", *_ASSUMED[kind]))
    check_choice("kind", kind, KINDS)
    _check(survey, kind)
    return kind, findings


_ASSUMED = {
    "logits": (
        "The predictions were read as logits, because some are negative.",
        "If each column is a label of its own, apply the sigmoid first. If they are the values of "
        "several regression targets, make a pool of each column.",
    ),
    "multilabel": (
        "The predictions were read as multi-label scores, because rows do not sum to 1.",
        "If each row has one class, save full probabilities instead.",
    ),
    "values": (
        "The predictions were read as regression values.",
        "If they are a binary classifier's margins, set the kind to 'logits'.",
    ),
}


def _infer_wide(survey: PredictionSummary, y: Array | None) -> str:
    if not survey.numeric:
        raise InputError(
            "The predictions have several columns, and some hold text.",
            "Give one column of labels, or one column of numbers for each class.",
        )
    several_true = y is not None and y.ndim == 2 and bool((y.sum(axis=1) != 1).any())
    if survey.bounded:
        one_true = y is not None and y.ndim == 1
        one_class = survey.unnormalised is None and not several_true
        return "probabilities" if one_true or one_class else "multilabel"
    if several_true:
        return "multilabel"
    if survey.low < 0:
        return "logits"
    raise _ambiguous(_NEVER_NEGATIVE, "'logits', or scale rows to sum to 1")


def _infer_flat(survey: PredictionSummary, y: Array | None, has_classes: bool) -> str:
    if not survey.numeric:
        return "labels"
    truth = None if y is None else len(unique_labels(y)[0])
    padded = y is not None and (has_padding(y) if survey.bounded else pads_two_classes(y))
    if truth == 3 and padded:  # Two classes and padding must not pass for regression.
        truth = 2
    numeric_truth = y is not None and y.dtype.kind in "iuf"
    if y is not None and numeric_truth and not _whole(y):
        return "values"
    if survey.whole:
        found = len(np.unique(survey.predictions[0]))
        numbered = survey.low >= 0 and survey.high < 2 * found + _FEW_LABELS
        repeated = found <= max(_FEW_LABELS, len(survey.ids) // 10)
        if has_classes or found <= _FEW_LABELS or (numbered and repeated):
            return "labels"
        raise _ambiguous("are whole numbers with many values", "'labels' or 'values'")
    if has_classes or (truth is not None and (truth <= 2 or not numeric_truth)):
        if survey.bounded:
            return "probabilities"
        if survey.low < 0:
            return "logits"
        raise _ambiguous(_NEVER_NEGATIVE, "'logits', or scale them to run from 0 to 1")
    if y is None and survey.bounded:
        raise _ambiguous("are one number from 0 to 1 for each row", "'probabilities' or 'values'")
    return "values"


def _check(survey: PredictionSummary, kind: str) -> None:
    if kind != "labels" and not survey.numeric:
        raise InputError(f"{kind.capitalize()} must be numbers.", "Set the kind to 'labels'.")
    if survey.wide and kind in ("labels", "values"):
        raise InputError(
            f"{kind.capitalize()} need one column a member, not {survey.predictions.shape[2]}.",
            "Pick one column, or give another kind.",
        )
    if not survey.wide and kind == "multilabel":
        raise InputError(
            "Multi-label scores need one column a label.",
            "For a single label, set the kind to 'probabilities'.",
        )
    if kind in ("probabilities", "multilabel") and not survey.bounded:
        raise InputError(
            f"The scores run from {survey.low:.3g} to {survey.high:.3g}, outside 0 to 1.",
            "Apply the sigmoid first." if kind == "multilabel" else "Are they 'logits'?",
        )
    if kind == "probabilities" and survey.unnormalised:
        raise InputError(
            f"{survey.unnormalised} has probabilities that do not sum to 1.",
            "Save every class's column. Multi-label scores need one column of truth a label.",
        )


def _whole(values: Array) -> bool:
    return values.dtype.kind != "f" or bool((values == np.rint(values)).all())


def _ambiguous(because: str, options: str) -> InputError:
    return InputError(
        f"The predictions {because}, which has more than one reading.",
        f"Set kind (--kind) to {options}.",
    )
