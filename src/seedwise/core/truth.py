"""Name a pool's classes, and encode the true labels or values to match."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.labels import (
    is_masked,
    is_missing,
    label_key,
    label_positions,
    plain_label,
    sort_labels,
    unique_labels,
)
from seedwise.core.results import Finding
from seedwise.core.types import Array, Kind, Label
from seedwise.display.options import option
from seedwise.display.text import format_list, pluralise

PADDING = -100
"""The target that PyTorch's losses ignore by default, and that Hugging Face pads labels with."""


def padding_cause(subject: str) -> str:
    return f"{subject} {PADDING}, which marks padding (PyTorch's ignore_index) and is not a class."


def has_padding(labels: Array) -> bool:
    if labels.dtype.kind in "biuf":
        return labels.dtype.kind in "if" and bool((labels == PADDING).any())
    return label_key(PADDING) in map(label_key, unique_labels(labels)[0])


def check_no_padding(labels: Array, subject: str, remedy: str = "Leave those rows out.") -> None:
    """Refuse class labels that include padding. ``subject`` starts the sentence."""
    if has_padding(labels):
        raise InputError(padding_cause(subject), remedy)


def pads_two_classes(y: Array) -> bool:
    """Whether the numbers are two classes in a usual coding plus padding, and so not regression."""
    if y.dtype.kind not in "if" or not has_padding(y):
        return False
    others = {*np.unique(y).tolist()} - {PADDING}
    return any(others <= codes for codes in ({0, 1}, {-1, 1}, {1, 2}))


def check_padding(y: Array | None, predicted: Array | None, classes: Any) -> None:
    """Refuse padding in a classifier's truth or predicted labels, unless it is a named class."""
    if classes is not None and label_key(PADDING) in map(label_key, classes):
        return
    remedy = (
        f"Leave those rows out. If it is a real class, list it in {option('classes')}; if it is a "
        "regression value, set the kind to 'values'."
    )
    for labels, subject in ((y, "The truth holds"), (predicted, "The predictions hold")):
        if labels is not None:
            check_no_padding(labels, subject, remedy)


def validate_truth(y: Any, ids: Array) -> Array:
    """Convert the truth to an array with one entry, or one row of 0 and 1, for each id."""
    truth = np.asarray(y)
    truth = truth[:, 0] if truth.ndim == 2 and truth.shape[1] == 1 else truth
    if truth.ndim not in (1, 2) or len(truth) != len(ids):
        raise InputError(
            f"The truth has shape {truth.shape}, but the members predict {len(ids):,} rows.",
            "Give one true label or value for each predicted row.",
        )
    masked = y.mask.reshape(truth.shape) if is_masked(y) else False
    if (missing := is_missing(truth) | masked).any():
        raise InputError(
            f"The truth is missing for row {ids[np.argwhere(missing)[0][0]]}.",
            "Drop such rows, or leave the truth out.",
        )
    truth = np.array(truth.tolist()) if truth.dtype == object else truth
    if truth.ndim == 2 and not np.isin(truth, (0, 1)).all():
        if truth.dtype.kind == "i" or pads_two_classes(truth):
            remedy = "Give each token or label a row of its own, and leave the padded ones out."
            check_no_padding(truth, "The truth has several columns and holds", remedy)
        raise InputError(
            "The truth has several columns, and they hold values other than 0 and 1.",
            "Give one column of labels or values, or one column of 0 and 1 for each class.",
        )
    return truth


def label_classes(predictions: Array, y: Array | None) -> tuple[Label, ...]:
    """Every label that a member predicts or the truth holds."""
    predicted = sort_labels(label for member in predictions for label in unique_labels(member)[0])
    true = () if y is None or y.ndim == 2 else sort_labels(unique_labels(y)[0])
    if true and not {*map(label_key, true)} & {*map(label_key, predicted)}:
        raise InputError(
            f"The members predict {format_list(predicted)}, but the truth holds "
            f"{format_list(true)}.",
            "Use the same labels in both.",
        )
    return sort_labels([*true, *predicted])


def column_classes(
    predictions: Array, y: Array | None, positive: Label | None
) -> tuple[tuple[Label, ...], list[Finding]]:
    """Infer the classes of unnamed columns from the truth. A guessed order gives a finding."""
    width = predictions.shape[2] if predictions.ndim == 3 else 2
    if y is None and predictions.ndim == 2 and positive is not None:
        return (other_class_name(positive), plain_label(positive)), []
    if y is None or y.ndim == 2:
        return tuple(range(width)), []
    true = sort_labels(unique_labels(y)[0])
    keys, numbers = {*map(label_key, true)}, {*map(str, range(width))}
    if len(true) != width:
        if keys <= numbers and ("0" in keys or width == 2):
            return tuple(range(width)), []
        raise InputError(
            f"The predictions cover {pluralise(width, 'class')}, but the truth holds "
            f"{pluralise(len(true), 'label')}: {format_list(true)}.",
            f"Name the class of each column, in order, with {option('classes')}.",
        )
    if predictions.ndim == 2 and positive is not None:
        return tuple(sorted(true, key=lambda label: label_key(label) == label_key(positive))), []
    if keys == numbers:
        return tuple(sorted(true, key=lambda label: int(label_key(label)))), []
    message = (
        f"The columns have no class names, so they were read in sorted order: {format_list(true)}."
        if predictions.ndim == 3
        else f"The single score was read as that of {true[1]!r}."
    )
    advice = f"If that is wrong, name the classes with {option('classes')}."
    return true, [Finding("class_order", message, advice)]


def other_class_name(label: Label) -> Label:
    """A name for the other one of two classes."""
    return {"0": 1, "1": 0}.get(label_key(label), f"not {label}")


def check_classes(classes: Sequence[Any], predictions: Array, kind: Kind) -> tuple[Label, ...]:
    """Check that the classes are distinct and match the columns. Return them as plain labels."""
    named = tuple(map(plain_label, classes))
    width = predictions.shape[2] if predictions.ndim == 3 else 2
    if len({*map(label_key, named)}) != len(named):
        raise InputError(f"The classes {format_list(named)} repeat a name.", "Name each one once.")
    if kind != "labels" and len(named) != width:
        raise InputError(
            f"There are {pluralise(len(named), 'class name')} for {pluralise(width, 'class')}.",
            "Give one name for each column, or two names for a single score.",
        )
    return named


def class_codes(labels: Array, classes: Sequence[Label], whose: str) -> Array:
    """Each label's position among the classes."""
    codes = label_positions(labels, classes)
    if (codes < 0).any():
        unknown = format_list(unique_labels(labels[codes < 0])[0])
        raise InputError(
            f"{whose} holds {unknown}, but the classes are {format_list(classes)}.",
            f"Use {option('classes')} to name the classes as the labels spell them.",
        )
    return codes


def encode_truth(y: Array, kind: Kind, classes: Sequence[Label]) -> Array:
    """Encode the truth as class indices, as booleans if multi-label, or as regression floats."""
    if kind == "values":
        if y.ndim == 2 or y.dtype.kind not in "biuf":
            remedy = "Check the truth, or give another kind."
            raise InputError("Regression needs one true number for each row.", remedy)
        return y.astype(float)
    if kind != "multilabel" and y.ndim == 1:
        return class_codes(y, classes, "The truth")
    if y.shape[1:] != (len(classes),):
        raise InputError(
            f"The predictions cover {pluralise(len(classes), 'class')}, but the truth has shape "
            f"{y.shape}.",
            "Give one column of 0 and 1 for each class.",
        )
    if kind == "multilabel":
        return y.astype(bool)
    if (y.sum(axis=1) != 1).any():
        raise InputError(
            "Some rows of the truth mark several classes, or none.", "Set the kind to 'multilabel'."
        )
    return np.asarray(y.argmax(axis=1))
