"""The running mean of modules' weights, and of their normalisation statistics."""

from typing import Self

import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError
from seedwise.nets.modes import to_eval, trainable_copy

_STATISTICS = ("running_mean", "running_var")


class RunningMean:
    """A mean that is kept in at least single precision, since in half late updates round to zero.

    Other buffers, such as pruning masks and counters, have no useful mean. They are taken from
    the module that was added last.
    """

    def __init__(self, module: nn.Module) -> None:
        self.n_averaged = 1
        self.tensors = {
            name: values.detach().to(torch.promote_types(values.dtype, torch.float32), copy=True)
            for name, values in _averaged_tensors(module).items()
        }
        self.buffers = _other_buffers(module)

    def add(self, module: nn.Module) -> None:
        self._include(_averaged_tensors(module), 1)
        self.buffers = _other_buffers(module)

    def merge(self, other: Self) -> Self:
        self._include(other.tensors, other.n_averaged)
        self.buffers = other.buffers
        return self

    @torch.no_grad()
    def to_module(self, like: nn.Module) -> nn.Module:
        """A copy of ``like`` that holds the mean, in evaluation mode."""
        module = to_eval(trainable_copy(like))
        self._check_names(own := _averaged_tensors(module))
        for name, values in own.items():
            values.copy_(self.tensors[name])
        for name, values in module.named_buffers():
            if name in self.buffers and self.buffers[name].shape == values.shape:
                values.copy_(self.buffers[name])
        return module

    @torch.no_grad()
    def _include(self, tensors: dict[str, Tensor], count: int) -> None:
        self._check_names(tensors)
        self.n_averaged += count
        for name, mean in self.tensors.items():
            mean.lerp_(tensors[name].to(mean), count / self.n_averaged)

    def _check_names(self, tensors: dict[str, Tensor]) -> None:
        if changed := sorted(tensors.keys() ^ self.tensors.keys()):
            raise InputError(
                f"Only some of the weights being averaged include {changed[0]!r}.",
                "Start averaging once the module's layers, ties and pruning are set up.",
            )


def _other_buffers(module: nn.Module) -> dict[str, Tensor]:
    return {n: t.detach().clone() for n, t in module.named_buffers() if not n.endswith(_STATISTICS)}


def _averaged_tensors(module: nn.Module) -> dict[str, Tensor]:
    statistics = {n: t for n, t in module.named_buffers() if n.endswith(_STATISTICS)}
    tensors = dict(module.named_parameters()) | statistics
    return {name: t for name, t in tensors.items() if t.is_floating_point() or t.is_complex()}
