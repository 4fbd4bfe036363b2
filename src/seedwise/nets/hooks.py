"""List and restore hooks.

PyTorch has public functions to register hooks but none to list them, so ``_registries`` reads its
private attributes.
"""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from torch import Tensor, nn

from seedwise.nets.references import reachable

_ON_TENSORS = ("_backward_hooks", "_post_accumulate_grad_hooks")
_FORWARD = ("_forward_pre_hooks", "_forward_hooks")
_BACKWARD = ("_backward_pre_hooks", "_backward_hooks")


class TensorHooks(NamedTuple):
    """A tensor's hooks, which ``copy.deepcopy`` and ``pickle`` both drop."""

    tensor: Tensor
    on_gradient: list[Callable[..., Any]]
    after_accumulation: list[Callable[..., Any]]

    def register(self) -> None:
        """Register the hooks on the tensor, even if it is currently frozen."""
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
        TensorHooks(tensor, *([*hooks.values()] for hooks in _registries([tensor], _ON_TENSORS)))
        for tensor in leaves
        if any(_registries([tensor], _ON_TENSORS))
    ]


def has_hooks(module: nn.Module) -> bool:
    """Whether a hook runs in the module's forward or backward pass."""
    return any(_registries(module.modules(), _FORWARD) + _gradient_registries(module))


def remove_gradient_hooks(module: nn.Module) -> None:
    for hooks in _gradient_registries(module):
        hooks.clear()


def _gradient_registries(module: nn.Module) -> list[dict[int, Any]]:
    return _registries(module.parameters(), _ON_TENSORS) + _registries(module.modules(), _BACKWARD)


def _registries(owners: Iterable[object], names: tuple[str, ...]) -> list[dict[int, Any]]:
    """The dicts in which PyTorch keeps the hooks of these modules or tensors."""
    try:
        return [getattr(owner, name) or {} for owner in owners for name in names]
    except AttributeError:
        message = "Hooks cannot be listed in this version of PyTorch, so any may be mishandled."
        warnings.warn(f"{message} Upgrade seedwise if your module has hooks.", stacklevel=2)
        return []
