"""The types of the arguments that the PyTorch calls share."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Protocol, TypeAlias

import torch
from torch import nn
from torch.utils.data import Dataset

from seedwise.core.pool import Pool
from seedwise.core.types import Location, Predictor, Shaped

DataSource: TypeAlias = Iterable[Any] | Dataset[Any] | Shaped
"""A loader or any other iterable of batches, a data set, ``(X, y)``, or ``X`` alone.

A batch is a tensor, a tuple that ends in its targets, or a dict that may hold ``labels``.
"""

Device: TypeAlias = torch.device | str | int
"""Anything that ``torch.device`` accepts, such as ``"cpu"`` or ``"cuda:0"``."""

OutputKind: TypeAlias = Literal["probabilities", "logits", "multilabel", "values"]
"""What a module's outputs are."""


class HoldsModule(Protocol):
    """A result whose ``model`` is a module, such as a soup or a student."""

    @property
    def model(self) -> Any: ...


ModuleSource: TypeAlias = (
    nn.Module | Location | Mapping[str, Any] | Callable[[], nn.Module] | Predictor | HoldsModule
)
"""A module, a checkpoint's path, a state dict, a function that loads a module, a fitted
``seedwise.torch`` estimator, or a result that holds a module."""

ModuleSources: TypeAlias = (
    Pool | Location | Iterable[ModuleSource] | Mapping[str, ModuleSource] | nn.Module
)
"""A pool of modules, a glob pattern of checkpoints, or several modules or checkpoints in a
sequence or in a mapping by name. ``nn.ModuleList`` and ``nn.ModuleDict`` count as such."""
