"""Measure a module's BatchNorm statistics anew, while its dropout stays off."""

from collections.abc import Iterable
from itertools import chain, islice
from typing import Self

from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.optim.swa_utils import update_bn

from seedwise.core.errors import InputError
from seedwise.nets.batches import Batch


def recompute_batch_norm(module: nn.Module, batches: Iterable[Batch]) -> None:
    """The module is left in evaluation mode."""
    if any(isinstance(part, _BatchNorm) for part in module.modules()):
        usable = ([batch] for batch in batches if batch.size > 1)
        if not (first := list(islice(usable, 1))):
            raise InputError(
                "The training data has no batch of several rows.",
                "Give a loader that can be read again, with batches of 2 or more.",
            )
        update_bn(chain(first, usable), _Measuring(module))
    module.eval()


def only_batch_norm_trains(module: nn.Module, mode: bool = True) -> None:
    for part in module.modules():
        part.training = mode and isinstance(part, _BatchNorm)


class _Measuring(nn.Module):
    """Lets ``update_bn`` feed a module any batch."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, batch: Batch) -> None:
        args, kwargs = batch.like(self.module).arguments(self.module)
        self.module(*args, **kwargs)

    def train(self, mode: bool = True) -> Self:
        only_batch_norm_trains(self, mode)
        return self
