"""What a module's outputs mean, and the loss that goes with them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

from seedwise.core.errors import InputError, check_choice
from seedwise.core.truth import padding_cause, pads_two_classes
from seedwise.core.types import Array
from seedwise.nets.batches import Batch, array_of, forward
from seedwise.nets.modes import evaluating

_PROBLEMS = {"multi_label_classification": "multilabel", "regression": "values"}  # Hugging Face's.
KINDS = ("probabilities", "logits", "multilabel", "values")


class UnreadableOutputError(InputError):
    """The module's output is not one score a class, or one value, for each row."""


class AmbiguousOutputError(UnreadableOutputError):
    """There are no targets to show whether several outputs a row are logits or values."""


def scores_in(output: Any, rows: int | None = None) -> Tensor:
    """Rows x columns, from a tensor, a Hugging Face output, a dict or a tuple."""
    if isinstance(output, Mapping):
        output = output.get("logits")
    output = getattr(output, "logits", output)
    output = output[0] if isinstance(output, tuple | list) else output
    remedy = "It must give one score a class, or one value, for each row."
    if not isinstance(output, Tensor):
        raise UnreadableOutputError("The module's output has no logits.", remedy)
    rows = len(output) if rows is None else rows
    one_each = rows == 1 or output.shape[:1] == (rows,)  # A squeeze takes away a single row.
    if not one_each or sum(size > 1 for size in output.shape[1:]) > 1:
        raise UnreadableOutputError(
            f"For {rows} rows, the module's output has shape {tuple(output.shape)}.", remedy
        )
    return output.reshape(rows, -1)


def module_scores(module: nn.Module, batch: Batch) -> Tensor:
    return scores_in(forward(module, batch.trimmed()), batch.size)


@dataclass(frozen=True)
class Head:
    """How to read a module's scores.

    Attributes:
        kind: ``"probabilities"`` of classes, ``"multilabel"`` or ``"values"``.
        has_activation: Whether the module ends in a softmax or a sigmoid of its own.
    """

    kind: str
    width: int
    has_activation: bool

    @classmethod
    def of(cls, module: nn.Module, trial: Batch, kind: str | None = None) -> Self:
        """Without a ``kind``, the scores' shape and the targets must settle it."""
        rows = Batch(trial.inputs).rows(slice(2)).trimmed()
        with evaluating(module), torch.no_grad(), _Squashes() as seen:
            output = forward(module, rows)
        scores = scores_in(output, rows.size)
        last, width = seen.behind(scores), scores.shape[1]
        problem = getattr(getattr(module, "config", None), "problem_type", None)
        kind = kind or _PROBLEMS.get(str(problem))
        if kind is None and trial.target is None:
            kind = _kind_from_output(output, scores, last)
        elif kind is None:
            kind = _kind_from_targets(width, trial.target)
        check_choice("kind", kind, KINDS)
        if kind == "values" and width > 1:
            raise UnreadableOutputError(
                f"The module gives {width} values a row.", "Regression has one target."
            )
        has_activation = last is not None
        return cls(
            "probabilities" if kind == "logits" else kind,
            width,
            has_activation and kind != "values",
        )

    @property
    def classes(self) -> int:
        return max(2, self.width) if self.kind == "probabilities" else self.width

    def logits(self, scores: Tensor) -> Tensor:
        """In single precision or more, and with a column for each of two classes."""
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
        if self.has_activation:
            exclusive = self.kind == "probabilities" and self.width > 1
            scores = scores.clamp(min=1e-30).log() if exclusive else scores.logit(1e-7)
        return functional.pad(scores, (self.classes - self.width, 0))

    def outputs(self, scores: Tensor) -> Tensor:
        """Probabilities, or values."""
        logits = self.logits(scores)
        if self.kind == "values":
            return logits
        return logits.sigmoid() if self.kind == "multilabel" else logits.softmax(dim=1)

    def loss(self, scores: Tensor, target: Tensor) -> Tensor:
        """Against class numbers, or against what ``outputs`` should be."""
        logits = self.logits(scores)
        if self.kind == "probabilities":
            return functional.cross_entropy(logits, target)
        measure = (
            functional.mse_loss
            if self.kind == "values"
            else functional.binary_cross_entropy_with_logits
        )
        return measure(logits, target.reshape(logits.shape).to(logits.dtype))

    def answers(self, module: nn.Module, batches: Iterable[Batch]) -> Array:
        with evaluating(module), torch.no_grad():
            return np.concatenate(
                [array_of(self.outputs(module_scores(module, b))) for b in batches]
            )


def _kind_from_output(output: Any, scores: Tensor, last: str | None) -> str:
    """Without targets, only a module that shows itself to be a classifier is read as one."""
    width = scores.shape[1]
    if last is not None:
        return "multilabel" if width > 1 and last == "sigmoid" else "probabilities"
    if width == 1:
        raise _one_number()
    named_logits = isinstance(output, Mapping) or hasattr(output, "logits")
    log_probabilities = scores.float().logsumexp(dim=1).abs().max() < 1e-5
    if named_logits or log_probabilities:
        return "probabilities"
    raise AmbiguousOutputError(
        f"The module gives {width} numbers a row, and without targets they could be the logits of "
        "classes, the logits of separate labels, or regression values.",
        "Give the targets, or set kind to 'logits' or 'multilabel'. Regression has one target.",
    )


def _kind_from_targets(width: int, target: Any) -> str:
    binary = bool(((target == 0) | (target == 1)).all())
    class_numbers = width > 1 and target[0].numel() == 1
    if not class_numbers and pads_two_classes(array_of(target)):
        raise UnreadableOutputError(
            padding_cause("The targets hold"),
            "Leave those rows out. If it is a regression value, set kind to 'values'.",
        )
    if width == 1:
        if not binary and len(target.unique()) == 2:
            raise _one_number()
        return "probabilities" if binary else "values"
    if class_numbers:
        fractions = target.is_floating_point() and bool((target != target.round()).any())
        return "values" if fractions else "probabilities"
    if binary:
        return "probabilities" if (target.sum(dim=1) == 1).all() else "multilabel"
    return "values"


def _one_number() -> InputError:
    return UnreadableOutputError(
        "The module gives one number a row, which has more than one reading.",
        "Give two classes as targets of 0 and 1, or set kind to 'logits' or 'values'.",
    )


class _Squashes(TorchDispatchMode):
    """Notes what each softmax and sigmoid returns. Small logits can look like probabilities."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.results: list[tuple[str, Tensor]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if (name := func.__name__.partition(".")[0].strip("_")) in ("softmax", "sigmoid"):
            self.results.append((name, result.flatten()))
        return result

    def behind(self, scores: Tensor) -> str | None:
        """Which of them gave these scores, if either did."""
        if scores.shape[1] > 1 and scores.min() >= 0 and (scores.sum(dim=1) - 1).abs().max() < 1e-5:
            return "softmax"  # Or a mean of several.
        return next((name for name, r in self.results if torch.equal(r, scores.flatten())), None)
