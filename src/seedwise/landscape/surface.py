"""The loss that is explored, over fixed rows, with a copy of a module that has nothing random."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from seedwise.core.errors import InputError, check_choice, model_errors
from seedwise.core.seeds import global_seed
from seedwise.core.truth import PADDING, padding_cause
from seedwise.landscape.sample import Sample
from seedwise.nets.batches import Batch, forward
from seedwise.nets.modes import repeatable, seeded, trainable_copy
from seedwise.nets.outputs import (
    KINDS,
    AmbiguousOutputError,
    Head,
    UnreadableOutputError,
    scores_in,
)
from seedwise.torch.reading import copied

Measure: TypeAlias = Callable[[Any, Any], Any]
"""From a module's output and the targets to a number."""

_LOSS_REMEDY = "The loss cannot be worked out: give a loss of (outputs, targets) that fits them."


@contextmanager
def exploring(seed: int) -> Iterator[None]:
    """With gradients and without autocast whatever the caller's mode, and seeded for the while."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast(accelerator.type, enabled=False) if accelerator else nullcontext(),
        repeatable(),
        seeded(seed),
        global_seed(seed),
    ):
        yield


def working_copy(module: Any, device: Any) -> nn.Module:
    """In evaluation mode, in single precision or more, and with dense gradients."""
    if not isinstance(module, nn.Module) or next(module.parameters(), None) is None:
        raise InputError(f"This {type(module).__name__} has no weights.", "Give a PyTorch module.")
    own = trainable_copy(module, device).eval()
    if not all(weight.isfinite().all() for weight in own.parameters()):
        raise InputError("A module's weights hold NaN or infinity.", "Its training diverged.")
    for part in own.modules():
        if isinstance(part, nn.Embedding | nn.EmbeddingBag):
            part.sparse = False
    return own.float() if any(weight.itemsize < 4 for weight in own.parameters()) else own


class Surface(Sample):
    """The mean loss over a sample.

    Attributes:
        head: None for outputs other than one score a class, or one value, for each row.
        ambiguous: Whether that is only because there are no targets to show what they are.
        ignored: The class number that marks a target as not counting.
    """

    def __init__(
        self, module: nn.Module, data: Any, loss: Measure | None, rows: int | None, kind: str | None
    ) -> None:
        check_choice("kind", kind or KINDS[0], KINDS)
        super().__init__(data, rows)
        self._loss, self._summed, self.ignored = loss, False, getattr(loss, "ignore_index", PADDING)
        if isinstance(loss, nn.Module) and next(loss.buffers(), None) is not None:
            self._loss = copy.deepcopy(loss).to(next(module.parameters()))
        with torch.no_grad():
            twice = [tree_leaves(self.output(module, self.batches[0])) for _ in range(2)]
        for first, again in zip(*twice, strict=True):
            if isinstance(first, Tensor) and not torch.allclose(first, again, 1e-3, 1e-5, True):
                raise InputError(
                    "The module answers at random even in evaluation mode.",
                    "Make its dropout and noise follow self.training.",
                )
        self.head, self._unread, targets = None, None, self.targets
        if targets is not None and targets.ndim == 2 and targets.shape[1] > 1 and kind is None:
            soft = (targets >= 0).all() and (targets.sum(dim=1) - 1).abs().max() < 1e-3
            kind = "logits" if soft else None
        try:
            self.head = Head.of(module, Batch(copied(self.batches[0]).inputs, targets), kind)
        except UnreadableOutputError as error:
            self._unread = error
        self.ambiguous = isinstance(self._unread, AmbiguousOutputError)

    def check_loss(self, module: nn.Module) -> None:
        """Also finds whether the user's loss adds up its rows, where a mean is wanted."""
        if self._loss is None and self.batches[0].target is None:
            raise InputError("The rows have no targets.", "Give (X, y), or labelled batches.")
        if self._loss is None and self._unread and not _has_own_loss(module, self.batches[0]):
            raise InputError(self._unread.cause, "Give the loss that it was trained on, as loss=.")
        self._check_targets()
        with torch.no_grad():
            for batch in filter(self._weight, self.batches):
                if not (single := self._given(module, batch)).isfinite():
                    raise InputError("The loss is not finite.", "Check the rows for NaN.")
                if single:
                    double = self._given(module, batch.rows(torch.arange(batch.size).repeat(2)))
                    self._summed = bool(torch.isclose(double, 2 * single, 1e-2, 0))
                    return

    def _check_targets(self) -> None:
        """Refuse targets that the default loss, or a loss's class weights, cannot take."""
        head = self.head if self._loss is None else None
        weights = self._class_weights()
        for target in (batch.target for batch in self.batches if batch.target is not None):
            if weights is not None and not target.is_floating_point():
                self._check_classes(target, len(weights))
            elif head and head.kind == "probabilities" and target[0].numel() == 1:
                self._check_classes(target, head.classes)
            elif head and target[0].numel() != head.classes:
                cause = f"A row has {target[0].numel()} targets for {head.classes} outputs."
                raise InputError(cause, _LOSS_REMEDY)
            elif head and head.kind != "values" and (target == PADDING).any():
                raise InputError(padding_cause("The targets hold"), "Leave those rows out.")
        if not any(map(self._weight, self.batches)):
            raise InputError("Every target is padding.", "Give rows that have targets.")

    def _check_classes(self, target: Tensor, classes: int) -> None:
        if not torch.isin(target[target.long() != self.ignored], torch.arange(classes)).all():
            raise InputError(
                f"The loss cannot be worked out: the targets do not fit {classes} classes.",
                f"Give targets from 0 to {classes - 1}, as the module's columns are numbered.",
            )

    def output(self, module: nn.Module, batch: Batch) -> Any:
        """As the module gives it, or its ``logits``. It may write over its inputs."""
        output = forward(module, copied(batch))
        return output.get("logits", output) if isinstance(output, Mapping) else output

    def loss(self, module: nn.Module, batch: Batch) -> Tensor:
        return self._given(module, batch) / (batch.size if self._summed else 1)

    def shares(self) -> list[tuple[Batch, float]]:
        """The batches that count, each with its share of the mean over all."""
        weights = [*map(self._weight, self.batches)]
        return [(b, w / sum(weights)) for b, w in zip(self.batches, weights, strict=True) if w]

    def mean_loss(self, module: nn.Module) -> float:
        with torch.no_grad():
            return sum(float(self.loss(module, batch)) * share for batch, share in self.shares())

    def counts(self, batch: Batch) -> bool:
        return bool(self._weight(batch))

    def _weight(self, batch: Batch) -> float:
        """What a batch's mean is over: its rows, or as in cross-entropy, its targets' weights."""
        target = batch.target
        if self._summed or target is None or not self._holds_classes(target):
            return batch.size
        counted, by_class = target[target.long() != self.ignored], self._class_weights()
        return len(counted) if by_class is None else float(by_class.cpu()[counted.long()].sum())

    def _holds_classes(self, target: Tensor) -> bool:
        """Whether an ignored target may be among these. In regression, -100 is a value."""
        if self.head is None or (self._loss is not None and self.head.kind != "values"):
            return not target.is_floating_point()
        return self.head.kind == "probabilities" and target[0].numel() == 1

    def _class_weights(self) -> Tensor | None:
        weighted = isinstance(self._loss, nn.CrossEntropyLoss | nn.NLLLoss)
        return getattr(self._loss, "weight", None) if weighted else None

    def _given(self, module: nn.Module, batch: Batch) -> Tensor:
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
            return self.head.loss(
                scores, target.flatten().long() if numbered else target.to(scores)
            )
        if isinstance(output, Tensor) and target is not None and output.numel() == target.numel():
            output, target = output.reshape(target.shape), target.to(output)  # Never broadcast.
        with model_errors("Calling the loss", _LOSS_REMEDY):
            value: Tensor = self._loss(output, target).mean()
        return value


def _has_own_loss(module: nn.Module, batch: Batch) -> bool:
    """As Hugging Face's language models have."""
    return "0" not in batch.inputs and "labels" in inspect.signature(module.forward).parameters
