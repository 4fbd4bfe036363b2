"""Measure a module's BatchNorm statistics anew, while its dropout stays off.

PyTorch's ``update_bn`` would let a last batch of two rows count as much as a full one.
"""

from collections.abc import Iterable

import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from seedwise.core.errors import InputError
from seedwise.nets.batches import Batch


def batch_norms(module: nn.Module) -> list[_BatchNorm]:
    return [part for part in module.modules() if isinstance(part, _BatchNorm)]


def recompute_batch_norm(
    module: nn.Module, batches: Iterable[Batch], only: list[_BatchNorm] | None = None
) -> None:
    """Each row counts alike, whatever its batch's size. The module is left in evaluation mode."""
    module.eval()
    norms, rows = batch_norms(module) if only is None else only, 0
    momenta = [norm.momentum for norm in norms]
    for batch in (batch for batch in batches if batch.size > 1) if norms else ():
        for norm in norms:
            if not rows:
                norm.reset_running_stats()
            norm.train().momentum = batch.size / (rows + batch.size)
        rows += batch.size
        args, kwargs = batch.like(module).arguments(module)
        with torch.no_grad():
            module(*args, **kwargs)
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.eval().momentum = momentum
    if norms and not rows:
        raise InputError(
            "The training data has no batch of several rows.",
            "Give a loader that can be read again, with batches of 2 or more.",
        )
