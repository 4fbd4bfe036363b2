"""Infer the kind of an array of predictions, or refuse it if the kind is ambiguous."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import get_args

import numpy as np

from seedwise.core.errors import InputError, check_choice
from seedwise.core.labels import is_missing, unique_labels
from seedwise.core.results import Finding
from seedwise.core.truth import has_padding, pads_two_classes
from seedwise.core.types import Array, Kind
from seedwise.display.options import option

KINDS: tuple[Kind, ...] = get_args(Kind)

_BLOCK_CELLS = 2**20
_TOLERANCE = 1e-6
_ROUNDING_PER_CLASS = 0.005  # The rounding error of a probability that is saved with two decimals.
_FEW_LABELS = 20
_NEVER_NEGATIVE = "exceed 1 but are never negative"


def row_blocks(members: int, rows: int, width: int) -> Iterator[slice]:
    """Split the rows into blocks so small that all members' predictions fit in the CPU cache."""
    step = max(1, _BLOCK_CELLS // (members * width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


class PredictionSummary:
    """Statistics from one pass over the predictions, which refuses missing and infinite values.

    Attributes:
        wide: Whether each member has several columns.
        unnormalised: The first member and row whose scores do not sum to 1, as a phrase.
    """

    def __init__(self, predictions: Array, members: Sequence[str], ids: Array) -> None:
        self.predictions, self.members, self.ids = predictions, members, ids
        self.numeric = predictions.dtype.kind in "biuf"
        self.wide = predictions.ndim == 3
        self.low, self.high = np.inf, -np.inf
        self.unnormalised: str | None = None
        width = predictions.shape[2] if self.wide else 1
        for part in row_blocks(len(members), len(ids), width):
            self._update(predictions[:, part], part.start)

    def _update(self, block: Array, start: int) -> None:
        low, high = (float(block.min()), float(block.max())) if self.numeric else (np.nan, np.nan)
        if not np.isfinite(high - low) and (missing := is_missing(block)).any():
            raise InputError(
                f"{self._locate(missing, start)} has a missing or infinite prediction (NaN).",
                "Leave that member out, or drop the row from every member.",
            )
        self.low, self.high = min(self.low, low), max(self.high, high)
        if self.wide and self.numeric and self.unnormalised is None:
            width = block.shape[2]
            sums = block @ np.ones(width, np.result_type(block, np.float32))
            allowed = min(_ROUNDING_PER_CLASS * width, 0.05) + _TOLERANCE
            if max(sums.max() - 1, 1 - sums.min()) > allowed:
                self.unnormalised = self._locate(np.abs(sums - 1) > allowed, start)

    def _locate(self, wrong: Array, start: int) -> str:
        member, row = np.argwhere(wrong)[0][:2]
        return f"Member {self.members[member]!r}, row {self.ids[start + row]},"

    @property
    def bounded(self) -> bool:
        """Whether all values lie between 0 and 1."""
        return self.low >= -_TOLERANCE and self.high <= 1 + _TOLERANCE

    @cached_property
    def whole(self) -> bool:
        """Whether all values are whole numbers."""
        return all(_is_whole(member) for member in self.predictions)


def resolve_kind(
    summary: PredictionSummary, kind: Kind | None, y: Array | None, has_classes: bool
) -> tuple[Kind, list[Finding]]:
    """Infer the kind unless it is given, and check that the predictions fit it.

    A kind that is inferred without the truth comes with a finding, if another kind is possible.
    """
    findings: list[Finding] = []
    if kind is None:
        kind = _infer_wide(summary, y) if summary.wide else _infer_flat(summary, y, has_classes)
        if y is None and kind in _ASSUMPTIONS:
            findings.append(Finding("kind_inferred", *_ASSUMPTIONS[kind]))
    check_choice("kind", kind, KINDS)
    _check_kind(summary, kind)
    return kind, findings


_ASSUMPTIONS = {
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


def _infer_wide(summary: PredictionSummary, y: Array | None) -> Kind:
    """Infer the kind of predictions that have several columns for each member."""
    if not summary.numeric:
        raise InputError(
            "The predictions have several columns, and some hold text.",
            "Give one column of labels, or one column of numbers for each class.",
        )
    several_true = y is not None and y.ndim == 2 and bool((y.sum(axis=1) != 1).any())
    if summary.bounded:
        one_true = y is not None and y.ndim == 1
        one_class = summary.unnormalised is None and not several_true
        return "probabilities" if one_true or one_class else "multilabel"
    if several_true:
        return "multilabel"
    if summary.low < 0:
        return "logits"
    raise _ambiguous_kind(_NEVER_NEGATIVE, "'logits', or scale rows to sum to 1")


def _infer_flat(summary: PredictionSummary, y: Array | None, has_classes: bool) -> Kind:
    """Infer the kind of predictions that have a single column for each member."""
    if not summary.numeric:
        return "labels"
    n_true = None if y is None else len(unique_labels(y)[0])
    padded = y is not None and (has_padding(y) if summary.bounded else pads_two_classes(y))
    if n_true == 3 and padded:  # Two classes and padding must not be mistaken for regression.
        n_true = 2
    numeric_truth = y is not None and y.dtype.kind in "iuf"
    if y is not None and numeric_truth and not _is_whole(y):
        return "values"
    if summary.whole:
        n_distinct = len(np.unique(summary.predictions[0]))
        numbered = summary.low >= 0 and summary.high < 2 * n_distinct + _FEW_LABELS
        repeated = n_distinct <= max(_FEW_LABELS, len(summary.ids) // 10)
        if has_classes or n_distinct <= _FEW_LABELS or (numbered and repeated):
            return "labels"
        raise _ambiguous_kind("are whole numbers with many distinct values", "'labels' or 'values'")
    if has_classes or (n_true is not None and (n_true <= 2 or not numeric_truth)):
        if summary.bounded:
            return "probabilities"
        if summary.low < 0:
            return "logits"
        raise _ambiguous_kind(_NEVER_NEGATIVE, "'logits', or scale them to lie from 0 to 1")
    if y is None and summary.bounded:
        raise _ambiguous_kind(
            "are one number from 0 to 1 for each row", "'probabilities' or 'values'"
        )
    return "values"


def _check_kind(summary: PredictionSummary, kind: Kind) -> None:
    if kind != "labels" and not summary.numeric:
        raise InputError(f"{kind.capitalize()} must be numbers.", "Set the kind to 'labels'.")
    if summary.wide and kind in ("labels", "values"):
        raise InputError(
            f"{kind.capitalize()} need one column per member, not {summary.predictions.shape[2]}.",
            "Pick one column, or give another kind.",
        )
    if not summary.wide and kind == "multilabel":
        remedy = "For a single label, set the kind to 'probabilities'."
        raise InputError("Multi-label scores need one column per label.", remedy)
    if kind in ("probabilities", "multilabel") and not summary.bounded:
        raise InputError(
            f"The scores run from {summary.low:.3g} to {summary.high:.3g}, outside 0 to 1.",
            "Apply the sigmoid first." if kind == "multilabel" else "Are they 'logits'?",
        )
    if kind == "probabilities" and summary.unnormalised:
        raise InputError(
            f"{summary.unnormalised} has probabilities that do not sum to 1.",
            "Save every class's column. Multi-label scores need one column of truth per label.",
        )


def _is_whole(values: Array) -> bool:
    return values.dtype.kind != "f" or bool((values == np.rint(values)).all())


def _ambiguous_kind(because: str, choices: str) -> InputError:
    cause = f"The predictions {because}, so their kind is ambiguous."
    return InputError(cause, f"Use {option('kind')} to say that they are {choices}.")
