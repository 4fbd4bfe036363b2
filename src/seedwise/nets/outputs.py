"""Interpret a module's outputs as class scores or values, and compute the matching loss."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self, get_args

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seedwise.core.errors import InputError, check_choice
from seedwise.core.truth import check_no_padding, padding_cause, pads_two_classes
from seedwise.core.types import Array, Kind
from seedwise.nets.activations import find_activation, record_activations
from seedwise.nets.batches import Batch, array_of, forward
from seedwise.nets.modes import evaluating
from seedwise.nets.types import OutputKind

KINDS = get_args(OutputKind)

# The values of ``problem_type`` in a Hugging Face model's configuration.
_PROBLEM_TYPES: dict[str, Kind] = {
    "multi_label_classification": "multilabel",
    "regression": "values",
}


class UnreadableOutputError(InputError):
    """The module's output is not one score per class, or one value, for each row."""


class AmbiguousOutputError(UnreadableOutputError):
    """There are no targets to show whether several outputs per row are logits or values."""


def scores_in(output: Any, rows: int | None = None) -> Tensor:
    """Extract a rows x columns matrix from a tensor, a Hugging Face output, a dict or a tuple."""
    if isinstance(output, Mapping):
        output = output.get("logits")
    output = getattr(output, "logits", output)
    output = output[0] if isinstance(output, tuple | list) else output
    remedy = "It must give one score per class, or one value, for each row."
    if not isinstance(output, Tensor):
        raise UnreadableOutputError("The module's output has no logits.", remedy)
    rows = len(output) if rows is None else rows
    has_rows = rows == 1 or output.shape[:1] == (rows,)  # squeeze() drops the axis of a single row.
    if not has_rows or sum(size > 1 for size in output.shape[1:]) > 1:
        raise UnreadableOutputError(
            f"For {rows} rows, the module's output has shape {tuple(output.shape)}.", remedy
        )
    return output.reshape(rows, -1)


def module_scores(module: nn.Module, batch: Batch) -> Tensor:
    return scores_in(forward(module, batch.trim_padding()), batch.size)


@dataclass(frozen=True)
class Head:
    """How to read a module's scores.

    Attributes:
        kind: ``"probabilities"`` of classes, ``"multilabel"`` or ``"values"``.
        width: The number of scores per row.
        has_activation: Whether the module ends in a softmax or a sigmoid of its own.
    """

    kind: Kind
    width: int
    has_activation: bool

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Migrate the networks in pickled run folders of version 0.1.0."""
        vars(self).update({"has_activation": state.pop("squashed", None)} | state)

    @classmethod
    def of(cls, module: nn.Module, trial: Batch, kind: Kind | None = None) -> Self:
        """Run the module on two rows. Without a ``kind``, infer it from the scores and targets."""
        rows = Batch(trial.inputs).rows(slice(2)).trim_padding()
        with evaluating(module), torch.no_grad(), record_activations() as activations:
            output = forward(module, rows)
        scores = scores_in(output, rows.size)
        activation, width = find_activation(scores, activations), scores.shape[1]
        problem = getattr(getattr(module, "config", None), "problem_type", None)
        kind = kind or _PROBLEM_TYPES.get(str(problem))
        if kind is None and trial.target is None:
            kind = _kind_from_output(output, scores, activation)
        elif kind is None:
            kind = _kind_from_targets(width, trial.target)
        check_choice("kind", kind, KINDS)
        if kind == "values" and width > 1:
            raise UnreadableOutputError(
                f"The module gives {width} values per row.", "Regression has one target."
            )
        has_activation = activation is not None and kind != "values"
        return cls("probabilities" if kind == "logits" else kind, width, has_activation)

    @property
    def classes(self) -> int:
        return max(2, self.width) if self.kind == "probabilities" else self.width

    def logits(self, scores: Tensor) -> Tensor:
        """Logits in at least single precision. A single binary logit becomes two columns."""
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
        if self.has_activation:
            exclusive = self.kind == "probabilities" and self.width > 1
            scores = scores.clamp(min=1e-30).log() if exclusive else scores.logit(1e-7)
        return functional.pad(scores, (self.classes - self.width, 0))

    def outputs(self, scores: Tensor) -> Tensor:
        """Convert scores to probabilities. Regression values stay as they are."""
        logits = self.logits(scores)
        if self.kind == "values":
            return logits
        return logits.sigmoid() if self.kind == "multilabel" else logits.softmax(dim=1)

    def loss(self, scores: Tensor, target: Tensor) -> Tensor:
        """The mean loss. The target is class numbers, or soft targets shaped like ``outputs``."""
        logits = self.logits(scores)
        if self.kind == "probabilities":
            return functional.cross_entropy(logits, target)
        target = target.reshape(logits.shape).to(logits.dtype)
        if self.kind == "values":
            return functional.mse_loss(logits, target)
        return functional.binary_cross_entropy_with_logits(logits, target)

    def predict(self, module: nn.Module, batches: Iterable[Batch]) -> Array:
        """Predict probabilities or values for all the batches, in evaluation mode."""
        with evaluating(module), torch.no_grad():
            outputs = [array_of(self.outputs(module_scores(module, batch))) for batch in batches]
        return np.concatenate(outputs)


def check_class_numbers(y: Array, classes: int) -> None:
    """Refuse targets that are not the numbers of a module's output columns."""
    check_no_padding(y, "The targets hold")
    if not np.isin(y, np.arange(classes)).all():
        raise InputError(
            f"The targets do not fit the module's {classes} classes.",
            f"Give targets from 0 to {classes - 1}, the numbers of its output columns.",
        )


def _kind_from_output(output: Any, scores: Tensor, activation: str | None) -> Kind:
    """Without targets, a module is a classifier only if its output is evidently class scores."""
    width = scores.shape[1]
    if activation is not None:
        return "multilabel" if width > 1 and activation == "sigmoid" else "probabilities"
    if width == 1:
        raise _ambiguous_scalar()
    named_logits = isinstance(output, Mapping) or hasattr(output, "logits")
    log_probabilities = scores.float().logsumexp(dim=1).abs().max() < 1e-5
    if named_logits or log_probabilities:
        return "probabilities"
    raise AmbiguousOutputError(
        f"The module gives {width} numbers per row, and without targets they could be the logits "
        "of classes, the logits of separate labels, or regression values.",
        "Give the targets, or set kind to 'logits' or 'multilabel'. Regression has one target.",
    )


def _kind_from_targets(width: int, target: Any) -> Kind:
    binary = bool(((target == 0) | (target == 1)).all())
    class_numbers = width > 1 and target[0].numel() == 1
    if not class_numbers and pads_two_classes(array_of(target)):
        raise UnreadableOutputError(
            padding_cause("The targets hold"),
            "Leave those rows out. If it is a regression value, set kind to 'values'.",
        )
    if width == 1:
        if not binary and len(target.unique()) == 2:
            raise _ambiguous_scalar()
        return "probabilities" if binary else "values"
    if class_numbers:
        fractions = target.is_floating_point() and bool((target != target.round()).any())
        return "values" if fractions else "probabilities"
    if binary:
        return "probabilities" if (target.sum(dim=1) == 1).all() else "multilabel"
    return "values"


def _ambiguous_scalar() -> InputError:
    return UnreadableOutputError(
        "The module gives one number per row, which is ambiguous: it could be a logit or a value.",
        "Give two classes as targets of 0 and 1, or set kind to 'logits' or 'values'.",
    )
