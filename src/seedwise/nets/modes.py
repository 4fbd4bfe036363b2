"""Borrow a module, the random state or the threads, and give each back as it was found."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from seedwise.core.errors import InputError, first_line
from seedwise.nets.batches import Batch

Module = TypeVar("Module", bound=nn.Module)


def checked_device(device: Any) -> torch.device | None:
    try:
        return None if device is None else torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = f"The device {device!r} cannot be used: {first_line(error)}."
        raise InputError(cause, "Give one that this machine has, such as 'cpu'.") from error


def copied(module: Module, device: Any = None) -> Module:
    """A deep copy leaves an RNN's weights scattered. Moving it, even nowhere, packs them again."""
    return copy.deepcopy(module).to(checked_device(device))


def placed(module: nn.Module, device: Any) -> nn.Module:
    """The module itself if it is on that device or none is named, and otherwise a copy that is."""
    wanted = checked_device(device)
    if wanted is None or all(weight.device == wanted for weight in module.parameters()):
        return module
    return copied(module, wanted)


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
    layers = [part for part in module.modules() if isinstance(part, nn.Conv2d)]

    def lay_out(order: torch.memory_format) -> None:
        for layer in layers:
            layer.weight.data = torch.empty_like(layer.weight, memory_format=order).copy_(
                layer.weight.data
            )

    try:
        if layers:
            lay_out(torch.channels_last)
            args, kwargs = trial.like(module).arguments(module)
            with evaluating(module), torch.no_grad():
                module(*args, **kwargs)
    except RuntimeError:  # Such as a view of the activations.
        lay_out(torch.contiguous_format)
    try:
        yield
    finally:
        lay_out(torch.contiguous_format)
