"""Recompute a module's BatchNorm statistics, with its dropout off.

PyTorch's ``update_bn`` is not used, because it weights a small last batch like a full one.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from seedwise.core.errors import InputError
from seedwise.nets.batches import Batch, forward


def batch_norms(module: nn.Module) -> list[Any]:
    """The BatchNorm layers that keep running statistics."""
    # The private base class also covers other libraries' variants.
    public = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)
    base: Any = getattr(nn.modules.batchnorm, "_BatchNorm", public)
    return [m for m in module.modules() if isinstance(m, base) and m.track_running_stats]


def recompute_batch_norm(module: nn.Module, batches: Iterable[Batch], norms: list[Any]) -> None:
    """Recompute these layers with all rows weighted equally, and leave evaluation mode on."""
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
            "The training data has no batch with more than one row.",
            "Give a loader that can be read again, with batches of 2 or more.",
        )
