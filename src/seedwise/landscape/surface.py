"""The loss that is explored: fixed rows, and a copy of a module that has nothing random in it."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError, first_line
from seedwise.core.results import Finding
from seedwise.nets.batches import Batch, array_of, batches_of
from seedwise.nets.modes import checked_device, seeded
from seedwise.nets.outputs import Head, scores_in
from seedwise.torch.reading import copied
from seedwise.training.members import global_seed

Measure: TypeAlias = Callable[[Any, Any], Any]
"""From a module's output and the targets to a number."""

_MOST_CELLS = 2**29
_REDRAWN = Finding(
    "augmented",
    "The loader gives other rows on each pass, so one pass was kept and used throughout.",
    "To measure the plain training loss, give a loader without augmentation.",
)


@contextmanager
def exploring(seed: int) -> Iterator[None]:
    """With gradients on whatever the caller's mode, and the random state given back afterwards."""
    with torch.inference_mode(False), torch.enable_grad(), seeded(seed), global_seed(seed):
        yield


def working_copy(module: Any, device: Any) -> nn.Module:
    """In evaluation mode, and in single precision or more."""
    if not isinstance(module, nn.Module) or next(module.parameters(), None) is None:
        raise InputError(f"This {type(module).__name__} has no weights.", "Give a PyTorch module.")
    own = copy.deepcopy(module).eval().to(checked_device(device))
    if not all(weight.isfinite().all() for weight in own.parameters()):
        raise InputError("A module's weights hold NaN or infinity.", "Its training diverged.")
    return own.float() if any(weight.itemsize < 4 for weight in own.parameters()) else own


class Surface:
    """The mean loss and error over rows that are read once, in a random order.

    Attributes:
        head: None for outputs other than one score a class, or one value, for each row.
    """

    def __init__(
        self,
        module: nn.Module,
        data: Any,
        loss: Measure | None = None,
        rows: int | None = None,
        kind: str | None = None,
    ) -> None:
        self.findings = (_REDRAWN,) * _is_redrawn(data)
        self.batches = _first_rows(data, rows)
        self.size = sum(batch.size for batch in self.batches)
        self._loss, self._summed = loss, False
        with torch.no_grad(), _refusing("The module cannot take these rows"):
            first, again = (self.output(module, self.batches[0]) for _ in range(2))
        if isinstance(first, Tensor) and not torch.allclose(first, again, 1e-3, 1e-5, True):
            raise InputError(
                "The module answers at random even in evaluation mode.",
                "Make its dropout and noise follow self.training.",
            )
        self.head, self._unread = None, None
        try:
            self.head = Head.of(module, Batch(self.batches[0].inputs, self._some_targets()), kind)
        except InputError as error:
            self._unread = error

    def check_loss(self, module: nn.Module) -> None:
        """Also finds whether the user's loss adds up its rows, where a mean is wanted."""
        if self._loss is None and self.batches[0].target is None:
            raise InputError("The rows have no targets.", "Give (X, y), or labelled batches.")
        if self._loss is None and self._unread and not _has_own_loss(module, self.batches[0]):
            raise InputError(self._unread.cause, "Give the loss that it was trained on, as loss=.")
        once = self.batches[0].rows(slice(8))
        twice = once.rows(torch.arange(once.size).repeat(2))
        with torch.no_grad(), _refusing("The loss cannot be worked out"):
            single, double = self.loss(module, once), self.loss(module, twice)
        if not single.isfinite():
            raise InputError("The loss is not finite.", "Check the rows for NaN.")
        self._summed = bool(single != 0 and torch.isclose(double, 2 * single, 1e-2, 0))

    def output(self, module: nn.Module, batch: Batch) -> Any:
        """As the module gives it, or its ``logits``."""
        args, kwargs = batch.like(module).arguments(module)
        output = module(*args, **kwargs)
        return output.get("logits", output) if isinstance(output, Mapping) else output

    def loss(self, module: nn.Module, batch: Batch) -> Tensor:
        batch = batch.like(module)
        if self._loss is None and self.head is None:
            own: Tensor = module(**batch.inputs, labels=batch.target).loss
            return own
        output, target = self.output(module, batch), batch.target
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
        value: Tensor = self._loss(output, target).mean()
        return value / batch.size if self._summed else value

    def mean(self, of: Callable[[Batch], Any]) -> float:
        with torch.no_grad():
            return sum(float(of(batch)) * batch.size for batch in self.batches) / self.size

    def error(self, module: nn.Module, measure: Measure | None = None) -> float:
        """In percent: of wrong decisions or, for values, of the variance that is unexplained."""
        kind = self.head.kind if self.head else "values"

        def of(batch: Batch) -> Any:
            output, target = self.output(module, batch), batch.like(module).target
            if measure is not None:
                return measure(output, target)
            said = self.head.outputs(scores_in(output, batch.size)) if self.head else output
            if target is None or (kind == "values" and said.numel() != target.numel()):
                raise InputError(
                    "What counts as an error is not known for this module's outputs.",
                    "Give error=, a function from outputs and targets to a share.",
                )
            target = target.reshape(batch.size, -1)
            if kind == "probabilities":
                truth = target[:, 0] if target.shape[1] == 1 else target.argmax(dim=1)
                return (said.argmax(dim=1) != truth).float().mean()
            if kind == "multilabel":
                return ((said >= 0.5) != (target >= 0.5)).float().mean()
            return (said.reshape(target.shape) - target).square().mean() / spread

        targets = [batch.target for batch in self.batches if batch.target is not None]
        plain = measure is None and kind == "values" and len({t.shape[1:] for t in targets}) == 1
        spread = float(torch.cat(targets).double().var(0, correction=0).mean()) if plain else 1.0
        return 100 * self.mean(of)

    def _some_targets(self) -> Tensor | None:
        """More than one batch's, which may hold a single value."""
        targets = [batch.target for batch in self.batches[:64] if batch.target is not None]
        alike = [target for target in targets if target.shape[1:] == targets[0].shape[1:]]
        return torch.cat(alike) if alike else None


def _first_rows(data: Any, rows: int | None) -> list[Batch]:
    if rows is not None and rows < 2:
        raise InputError(f"Cannot measure on {rows} rows.", "Ask for 2 or more.")
    batches, count, cells = [], 0, 0
    for batch in batches_of(data, shuffled=True):
        batches.append(copied(batch.rows(slice(rows and rows - count))))
        count, cells = count + batch.size, cells + sum(t.numel() for t in batch.inputs.values())
        if rows and count >= rows:
            break
        if cells > _MOST_CELLS:
            raise InputError(
                f"The data holds over {_MOST_CELLS:,} numbers, and is kept in memory.",
                "Measure on a sample: a few thousand are enough for rows=.",
            )
    if not batches:
        raise InputError("The data has no rows.", "Give a loader that can be read again.")
    return batches


def _is_redrawn(data: Any) -> bool:
    def start(seed: int) -> list[bytes]:
        with seeded(seed), global_seed(seed):
            first = next(batches_of(data), Batch({}))
        return [array_of(values).tobytes() for values in first.inputs.values()]

    return not isinstance(data, Iterator) and start(0) != start(1)


def _has_own_loss(module: nn.Module, batch: Batch) -> bool:
    """As Hugging Face's language models have."""
    return "0" not in batch.inputs and "labels" in inspect.signature(module.forward).parameters


@contextmanager
def _refusing(cause: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (RuntimeError, TypeError, IndexError, ValueError, AttributeError) as error:
        remedy = "Give batches like its training ones, and a loss of (outputs, targets)."
        raise InputError(f"{cause}: {first_line(error)}.", remedy) from error
