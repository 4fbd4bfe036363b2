"""The loss surface: a module's mean loss over fixed rows, with nothing random in it."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError, check_choice, model_errors
from seedwise.core.seeds import global_seed
from seedwise.core.truth import PADDING, padding_cause
from seedwise.core.types import Kind
from seedwise.landscape.fixed_batches import FixedBatches
from seedwise.nets.batches import Batch, array_of, forward, require_targets
from seedwise.nets.modes import repeatable, torch_seed
from seedwise.nets.outputs import (
    KINDS,
    AmbiguousOutputError,
    Head,
    UnreadableOutputError,
    check_class_numbers,
    scores_in,
)
from seedwise.nets.types import DataSource

BatchMetric: TypeAlias = Callable[[Any, Any], Any]
"""A function from a module's outputs and the targets to a number, such as a loss."""

_LOSS_REMEDY = "Give a loss function of (outputs, targets) that accepts these outputs and targets."


@contextmanager
def measurement_mode(seed: int) -> Iterator[None]:
    """Turn gradients on and autocast off, whatever the caller's mode, and seed all generators."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast(accelerator.type, enabled=False) if accelerator else nullcontext(),
        repeatable(),
        torch_seed(seed),
        global_seed(seed),
    ):
        yield


class Surface(FixedBatches):
    """The mean loss over fixed rows, for any module that is shaped like the first.

    Attributes:
        head: How the outputs are read. None unless they are one score per class, or one value,
            for each row.
        ambiguous: Whether ``head`` is None only because there are no targets to infer it from.
        ignore_index: The class number that marks a target as padding.
    """

    def __init__(
        self,
        module: nn.Module,
        data: DataSource,
        loss: BatchMetric | None,
        rows: int | None,
        kind: Kind | None,
    ) -> None:
        check_choice("kind", kind or KINDS[0], KINDS)
        super().__init__(data, rows)
        self._loss, self._is_summed = loss, False
        self.ignore_index = getattr(loss, "ignore_index", PADDING)
        if isinstance(loss, nn.Module) and next(loss.buffers(), None) is not None:
            self._loss = copy.deepcopy(loss).to(next(module.parameters()))
        with torch.no_grad():
            first, again = (_tensors_in(self.output(module, self.batches[0])) for _ in range(2))
        close = partial(torch.allclose, rtol=1e-3, atol=1e-5, equal_nan=True)
        if not all(map(close, first, again)):
            raise InputError(
                "The module's outputs are random even in evaluation mode.",
                "Make its dropout and noise depend on self.training.",
            )
        self.head, self._head_error, targets = None, None, self.targets
        if targets is not None and targets.ndim == 2 and targets.shape[1] > 1 and kind is None:
            soft_labels = (targets >= 0).all() and (targets.sum(dim=1) - 1).abs().max() < 1e-3
            kind = "logits" if soft_labels else None
        try:
            self.head = Head.of(module, Batch(self.batches[0].copy().inputs, targets), kind)
        except UnreadableOutputError as error:
            self._head_error = error
        self.ambiguous = isinstance(self._head_error, AmbiguousOutputError)

    @torch.no_grad()
    def check_loss(self, module: nn.Module) -> None:
        """Check that the loss can be computed, and detect whether it sums over rows."""
        if self._loss is None:
            require_targets(self.batches[0].target, "The data")
        if self._loss is None and self._head_error and not _has_own_loss(module, self.batches[0]):
            raise InputError(self._head_error.cause, "Pass its training loss as loss=.")
        self._check_targets()
        for batch in filter(self.batch_weight, self.batches):
            if not (single := self._raw_loss(module, batch)).isfinite():
                raise InputError("The loss is not finite.", "Check the rows for NaN.")
            if single:  # A sum doubles when every row is repeated, and a mean does not.
                double = self._raw_loss(module, batch.rows(torch.arange(batch.size).repeat(2)))
                self._is_summed = bool(torch.isclose(double, 2 * single, 1e-2, 0))
                return

    def _check_targets(self) -> None:
        """Refuse targets that the default loss, or a loss's class weights, cannot take."""
        head = self.head if self._loss is None else None
        weights = self._class_weights()
        for target in (batch.target for batch in self.batches if batch.target is not None):
            if weights is not None and not target.is_floating_point():
                check_class_numbers(array_of(self.drop_padding(target)), len(weights))
            elif head and head.kind == "probabilities" and target[0].numel() == 1:
                check_class_numbers(array_of(self.drop_padding(target)), head.classes)
            elif head and target[0].numel() != head.classes:
                cause = f"A row has {target[0].numel()} targets for {head.classes} outputs."
                raise InputError(cause, _LOSS_REMEDY)
            elif head and head.kind != "values" and (target == PADDING).any():
                raise InputError(padding_cause("The targets hold"), "Leave those rows out.")
        if not any(map(self.batch_weight, self.batches)):
            raise InputError("Every target is padding.", "Give rows that have targets.")

    def drop_padding(self, classes: Tensor) -> Tensor:
        return classes[classes.long() != self.ignore_index]

    def output(self, module: nn.Module, batch: Batch) -> Any:
        """The raw output, or its ``logits``. The module gets a copy that it may overwrite."""
        output = forward(module, batch.copy())
        return output.get("logits", output) if isinstance(output, Mapping) else output

    def loss(self, module: nn.Module, batch: Batch) -> Tensor:
        return self._raw_loss(module, batch) / (batch.size if self._is_summed else 1)

    def weighted_batches(self) -> list[tuple[Batch, float]]:
        """The batches that contribute to the mean loss, each with its fraction of it."""
        weights = [*map(self.batch_weight, self.batches)]
        return [(b, w / sum(weights)) for b, w in zip(self.batches, weights, strict=True) if w]

    @torch.no_grad()
    def mean_loss(self, module: nn.Module) -> float:
        return sum(float(self.loss(module, b)) * weight for b, weight in self.weighted_batches())

    def batch_weight(self, batch: Batch) -> float:
        """The denominator of a batch's mean loss: its rows, or its targets' class weights."""
        target = batch.target
        if self._is_summed or target is None or not self._holds_classes(target):
            return batch.size
        counted, by_class = self.drop_padding(target), self._class_weights()
        return len(counted) if by_class is None else float(by_class.cpu()[counted.long()].sum())

    def _holds_classes(self, target: Tensor) -> bool:
        """Whether these are class numbers, which may be padding. In regression, -100 is a value."""
        if self.head is None or (self._loss is not None and self.head.kind != "values"):
            return not target.is_floating_point()
        return self.head.kind == "probabilities" and target[0].numel() == 1

    def _class_weights(self) -> Tensor | None:
        weighted = isinstance(self._loss, nn.CrossEntropyLoss | nn.NLLLoss)
        return getattr(self._loss, "weight", None) if weighted else None

    def _raw_loss(self, module: nn.Module, batch: Batch) -> Tensor:
        if self._loss is None and self.head is None:
            batch = batch.like(module)
            with model_errors("The module's own loss", _LOSS_REMEDY):
                own: Tensor = module(**batch.inputs, labels=batch.target).loss
            return own
        output, target = self.output(module, batch), batch.like(module).target
        if self._loss is None:
            assert self.head is not None
            assert target is not None
            scores = scores_in(output, batch.size)
            numbered = self.head.kind == "probabilities" and target[0].numel() == 1
            target = target.flatten().long() if numbered else target.to(scores)
            return self.head.loss(scores, target)
        if isinstance(output, Tensor) and target is not None and output.numel() == target.numel():
            output, target = output.reshape(target.shape), target.to(output)  # Never broadcast.
        with model_errors("Calling the loss", _LOSS_REMEDY):
            value: Tensor = self._loss(output, target).mean()
        return value


def _has_own_loss(module: nn.Module, batch: Batch) -> bool:
    """Whether the module computes its own loss from ``labels``, as Hugging Face models do."""
    return "0" not in batch.inputs and "labels" in inspect.signature(module.forward).parameters


def _tensors_in(output: object) -> list[Tensor]:
    """The tensors in an output, which may nest them in dicts, lists and tuples."""
    parts = [*output.values()] if isinstance(output, Mapping) else output
    if isinstance(parts, list | tuple):
        return [tensor for part in parts for tensor in _tensors_in(part)]
    return [output] if isinstance(output, Tensor) else []
