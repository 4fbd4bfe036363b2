"""What a module's outputs mean, and the loss that goes with them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from seedwise.core.errors import InputError, check_choice, first_line
from seedwise.core.types import Array
from seedwise.nets.batches import Batch, array_of
from seedwise.nets.modes import evaluating

_KINDS = ("probabilities", "logits", "multilabel", "values")


def scores_in(output: Any, rows: int | None = None) -> Tensor:
    """Rows x columns, from a tensor, a Hugging Face output, a dict or a tuple."""
    if isinstance(output, Mapping):
        output = output.get("logits")
    output = getattr(output, "logits", output)
    output = output[0] if isinstance(output, tuple | list) else output
    remedy = "It must give one score a class, or one value, for each row."
    if not isinstance(output, Tensor):
        raise InputError("The module's output has no logits.", remedy)
    rows = len(output) if rows is None else rows
    one_each = rows == 1 or output.shape[:1] == (rows,)  # A squeeze takes away a single row.
    if not one_each or sum(size > 1 for size in output.shape[1:]) > 1:
        raise InputError(
            f"For {rows} rows, the module's output has shape {tuple(output.shape)}.", remedy
        )
    return output.reshape(rows, -1)


def called(module: nn.Module, batch: Batch) -> Tensor:
    args, kwargs = batch.trimmed().like(module).arguments(module)
    return scores_in(module(*args, **kwargs), batch.size)


@dataclass(frozen=True)
class Head:
    """How to read a module's scores.

    Attributes:
        kind: ``"probabilities"`` of classes, ``"multilabel"`` or ``"values"``.
        squashed: Whether the module ends in a softmax or a sigmoid of its own.
    """

    kind: str
    width: int
    squashed: bool

    @classmethod
    def of(cls, module: nn.Module, trial: Batch, kind: str | None = None) -> Self:
        """Without a ``kind``, the scores' shape and the targets must settle it."""
        try:
            with evaluating(module), torch.no_grad(), _Squashes() as seen:
                scores = called(module, Batch(trial.inputs).rows(slice(2)))
        except (RuntimeError, TypeError, IndexError) as error:
            cause = f"The module cannot take these rows: {first_line(error)}."
            raise InputError(cause, "Give batches like those that it is trained on.") from error
        squashed, width = seen.gave(scores), scores.shape[1]
        kind = kind or _kind(width, squashed, trial.target)
        check_choice("kind", kind, _KINDS)
        if kind == "values" and width > 1:
            raise InputError(
                f"The module gives {width} values a row.", "Regression has one target."
            )
        return cls(
            "probabilities" if kind == "logits" else kind, width, squashed and kind != "values"
        )

    @property
    def classes(self) -> int:
        return max(2, self.width) if self.kind == "probabilities" else self.width

    def logits(self, scores: Tensor) -> Tensor:
        """In single precision or more, and with a column for each of two classes."""
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
        if self.squashed:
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
            return np.concatenate([array_of(self.outputs(called(module, b))) for b in batches])


def _kind(width: int, squashed: bool, target: Tensor | None) -> str:
    if target is None:
        if width == 1 and not squashed:
            raise InputError(
                "The module gives one number a row, which has more than one reading.",
                "Set kind to 'logits' or 'values'.",
            )
        return "probabilities"
    binary = bool(((target == 0) | (target == 1)).all())
    if width == 1:
        return "probabilities" if binary else "values"
    if target[0].numel() == 1 or bool((target.sum(dim=1) == 1).all() and binary):
        return "probabilities"
    return "multilabel" if binary else "values"


class _Squashes(TorchFunctionMode):
    """Notes what each softmax and sigmoid returns. Small logits can look like probabilities."""

    def __init__(self) -> None:
        super().__init__()
        self.results: list[Tensor] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        if getattr(func, "__name__", "").removeprefix("special_") in (
            "softmax",
            "sigmoid",
            "sigmoid_",
            "expit",
        ):
            self.results.append(result)
        return result

    def gave(self, scores: Tensor) -> bool:
        alike = (r for r in self.results if r.numel() == scores.numel())
        return any(torch.equal(result.flatten(), scores.flatten()) for result in alike)
