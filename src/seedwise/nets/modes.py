"""Borrow a module, the random state or the threads, and give each back as it was found."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from seedwise.core.errors import InputError, ModelError, first_line
from seedwise.nets.batches import Batch, forward
from seedwise.nets.copies import Module, deep_copy
from seedwise.nets.hooks import remove_gradient_hooks


def checked_device(device: Any) -> torch.device | None:
    try:
        return None if device is None else torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = f"The device {device!r} cannot be used: {first_line(error)}."
        raise InputError(cause, "Give one that this machine has, such as 'cpu'.") from error


def trainable_copy(module: Module, device: Any = None) -> Module:
    """A copy with all of the module's hooks.

    A deep copy leaves an RNN's weights scattered. Moving it, even nowhere, packs them again.
    """
    return deep_copy(module).to(checked_device(device))


def copy_module(module: Module, device: Any = None) -> Module:
    """A copy to measure. It has no gradient hooks, so its derivatives are the true ones."""
    duplicate = trainable_copy(module, device)
    remove_gradient_hooks(duplicate)
    return duplicate


def to_device(module: nn.Module, device: Any) -> nn.Module:
    """The module itself if it is on that device or none is named, and otherwise a copy that is."""
    wanted = checked_device(device)
    if wanted is None or all(weight.device == wanted for weight in module.parameters()):
        return module
    return trainable_copy(module, wanted)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[nn.Module]:
    """Each part gets its own mode back, so that a frozen BatchNorm stays frozen."""
    modes = {part: part.training for part in module.modules()}
    try:
        yield module.eval()
    finally:
        for part, training in modes.items():
            part.training = training


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    devices = range(torch.accelerator.device_count() if accelerator else 0)
    with torch.random.fork_rng(devices, device_type=accelerator.type if accelerator else "cuda"):
        torch.manual_seed(seed)
        yield


@contextmanager
def threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def repeatable() -> AbstractContextManager[None]:
    """By default, cuDNN may add up a convolution's gradient in another order each time."""
    return _cudnn(deterministic=True, benchmark=False)


@contextmanager
def differentiable(module: nn.Module) -> Iterator[None]:
    """Twice over, and in evaluation mode, which fused attention and cuDNN's RNNs are not."""
    recurrent = any(isinstance(part, nn.RNNBase) for part in module.modules())
    with sdpa_kernel(SDPBackend.MATH), _cudnn(enabled=False) if recurrent else nullcontext():
        yield


@contextmanager
def _cudnn(**flags: bool) -> Iterator[None]:
    """PyTorch's own ``cudnn.flags`` would also reset those that are not named."""
    before = {name: getattr(torch.backends.cudnn, name) for name in flags}
    try:
        for name, value in flags.items():
            setattr(torch.backends.cudnn, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(torch.backends.cudnn, name, value)


@contextmanager
def channels_last(module: nn.Module, trial: Batch) -> Iterator[None]:
    """Lay out a module's convolutions in the order that runs fastest, if its code allows that."""
    if _convolution_weights(module) and _runs_channels_last(copy_module(module), trial):
        _lay_out(module, torch.channels_last)
    try:
        yield
    finally:
        _lay_out(module, torch.contiguous_format)


def _runs_channels_last(probe: nn.Module, trial: Batch) -> bool:
    _lay_out(probe, torch.channels_last)
    try:
        with torch.no_grad():
            forward(probe.eval(), trial)
    except ModelError:  # Such as a view of the activations.
        return False
    return True


def _lay_out(module: nn.Module, order: torch.memory_format) -> None:
    for weight in _convolution_weights(module):
        weight.data = torch.empty_like(weight, memory_format=order).copy_(weight.data)


def _convolution_weights(module: nn.Module) -> list[nn.Parameter]:
    """Without those that are computed: reading a spectrally normalised weight changes its layer."""
    layers = (part for part in module.modules() if isinstance(part, nn.Conv2d))
    own = (named for layer in layers for named in layer.named_parameters(recurse=False))
    return [weight for name, weight in own if name == "weight"]
