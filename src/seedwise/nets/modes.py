"""Copy modules to a device, and change modes, seeds and backend flags temporarily."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

import torch
from torch import nn
from torch.backends import cudnn
from torch.nn.attention import SDPBackend, sdpa_kernel

from seedwise.core.errors import InputError, ModelError, first_line
from seedwise.nets.batches import Batch, forward
from seedwise.nets.copies import Module, deep_copy
from seedwise.nets.hooks import remove_gradient_hooks
from seedwise.nets.types import Device


def _resolve_device(device: Device | None) -> torch.device | None:
    try:
        return None if device is None else torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = f"The device {device!r} cannot be used: {first_line(error)}."
        raise InputError(cause, "Give one that this machine has, such as 'cpu'.") from error


def trainable_copy(module: Module, device: Device | None = None) -> Module:
    """Copy the module with all of its hooks.

    A deep copy leaves an RNN's weights non-contiguous. ``to`` packs them again, even if no device
    is given.
    """
    return deep_copy(module).to(_resolve_device(device))


def copy_module(module: Module, device: Device | None = None) -> Module:
    """Copy the module without its gradient hooks, so that its derivatives are the true ones."""
    duplicate = trainable_copy(module, device)
    remove_gradient_hooks(duplicate)
    return duplicate


def to_device(module: nn.Module, device: Device | None) -> nn.Module:
    """Return a copy on the device, or the module itself if it is there or none is given."""
    wanted = _resolve_device(device)
    if wanted is None or all(weight.device == wanted for weight in module.parameters()):
        return module
    return trainable_copy(module, wanted)


def to_eval(module: Module) -> Module:
    """Call ``eval`` and return the module, which one that overrides ``train`` may fail to do."""
    module.eval()
    return module


@contextmanager
def evaluating(module: nn.Module) -> Iterator[nn.Module]:
    """Use evaluation mode, then restore each submodule's own, so frozen BatchNorm stays frozen."""
    modes = {part: part.training for part in module.modules()}
    try:
        yield to_eval(module)
    finally:
        for part, training in modes.items():
            part.training = training


@contextmanager
def torch_seed(seed: int) -> Iterator[None]:
    """Seed PyTorch's generators on every device, and restore their state afterwards."""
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
    """Make cuDNN deterministic. By default, it may sum a convolution's gradient in any order."""
    return _cudnn(deterministic=True, benchmark=False)


@contextmanager
def differentiable(module: nn.Module) -> Iterator[None]:
    """Use kernels that can be differentiated twice, and in evaluation mode.

    Fused attention and cuDNN's RNNs cannot be.
    """
    recurrent = any(isinstance(part, nn.RNNBase) for part in module.modules())
    with sdpa_kernel(SDPBackend.MATH), _cudnn(enabled=False) if recurrent else nullcontext():
        yield


@contextmanager
def _cudnn(**flags: bool) -> Iterator[None]:
    """Set only these flags. PyTorch's ``cudnn.flags`` would also reset all the others."""
    with ExitStack() as restore:
        for name, value in flags.items():
            restore.callback(setattr, cudnn, name, getattr(cudnn, name))
            setattr(cudnn, name, value)
        yield


@contextmanager
def channels_last(module: nn.Module, trial: Batch) -> Iterator[None]:
    """Store convolution weights in the faster channels-last format, if the module runs with it."""
    if _convolution_weights(module) and _runs_channels_last(copy_module(module), trial):
        _set_memory_format(module, torch.channels_last)
    try:
        yield
    finally:
        _set_memory_format(module, torch.contiguous_format)


def _runs_channels_last(probe: nn.Module, trial: Batch) -> bool:
    _set_memory_format(probe, torch.channels_last)
    try:
        with torch.no_grad():
            forward(to_eval(probe), trial)
    except ModelError:  # For example, the module calls view() on its activations.
        return False
    return True


def _set_memory_format(module: nn.Module, layout: torch.memory_format) -> None:
    for weight in _convolution_weights(module):
        weight.data = torch.empty_like(weight, memory_format=layout).copy_(weight.data)


def _convolution_weights(module: nn.Module) -> list[nn.Parameter]:
    """Skip computed weights, since reading a spectrally normalised one changes its layer."""
    layers = (part for part in module.modules() if isinstance(part, nn.Conv2d))
    own = (named for layer in layers for named in layer.named_parameters(recurse=False))
    return [weight for name, weight in own if name == "weight"]
