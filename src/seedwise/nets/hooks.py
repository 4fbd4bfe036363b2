"""Read and restore hooks. PyTorch has public functions to register them, but none to list them."""

from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

from torch import Tensor, nn

from seedwise.nets.references import reachable


class TensorHooks(NamedTuple):
    """A tensor's hooks, which ``copy.deepcopy`` and ``pickle`` both drop."""

    tensor: Tensor
    on_gradient: list[Callable[..., Any]]
    after_accumulation: list[Callable[..., Any]]

    def register(self) -> None:
        """Put the hooks on the tensor, also if it is frozen for now."""
        trainable = self.tensor.requires_grad
        self.tensor.requires_grad_()
        for hook in self.on_gradient:
            self.tensor.register_hook(hook)
        for hook in self.after_accumulation:
            self.tensor.register_post_accumulate_grad_hook(hook)
        self.tensor.requires_grad_(trainable)


def tensor_hooks(root: object) -> list[TensorHooks]:
    """The hooks of each leaf tensor that ``root`` refers to, if it has any."""
    leaves = (value for value in reachable(root) if isinstance(value, Tensor) and value.is_leaf)
    return [
        TensorHooks(tensor, *([*hooks.values()] for hooks in _registries(tensor)))
        for tensor in leaves
        if any(_registries(tensor))
    ]


def has_hooks(module: nn.Module) -> bool:
    """Whether a hook runs in the module's forward or backward pass."""
    forward = (part._forward_pre_hooks or part._forward_hooks for part in module.modules())
    return any(chain(forward, _gradient_registries(module)))


def remove_gradient_hooks(module: nn.Module) -> None:
    for hooks in _gradient_registries(module):
        hooks.clear()


def _gradient_registries(module: nn.Module) -> list[dict[int, Any]]:
    registries = [hooks for weight in module.parameters() for hooks in _registries(weight)]
    for part in module.modules():
        registries += [part._backward_pre_hooks, part._backward_hooks]
    return registries


def _registries(tensor: Tensor) -> tuple[dict[int, Any], dict[int, Any]]:
    return tensor._backward_hooks or {}, tensor._post_accumulate_grad_hooks or {}
