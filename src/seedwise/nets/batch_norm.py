"""Measure a module's BatchNorm statistics anew, while its dropout stays off.

PyTorch's ``update_bn`` would let a last batch of two rows count as much as a full one.
"""

from collections.abc import Iterable

import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from seedwise.core.errors import InputError
from seedwise.nets.batches import Batch, forward


def batch_norms(module: nn.Module) -> list[_BatchNorm]:
    """The layers that keep statistics."""
    norms = (part for part in module.modules() if isinstance(part, _BatchNorm))
    return [norm for norm in norms if norm.track_running_stats]


def recompute_batch_norm(
    module: nn.Module, batches: Iterable[Batch], norms: list[_BatchNorm]
) -> None:
    """Each row counts alike, whatever its batch's size. The module is left in evaluation mode."""
    module.eval()
    momenta, rows = [norm.momentum for norm in norms], 0
    for batch in (batch for batch in batches if batch.size > 1):
        for norm in norms:
            if not rows:
                norm.reset_running_stats()
            norm.train().momentum = batch.size / (rows + batch.size)
        rows += batch.size
        with torch.no_grad():
            forward(module, batch)
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.eval().momentum = momentum
    if not rows:
        raise InputError(
            "The training data has no batch of several rows.",
            "Give a loader that can be read again, with batches of 2 or more.",
        )
