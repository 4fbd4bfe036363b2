"""Send modules to and from worker processes with their hooks and parametrizations.

Pickling drops the hooks of tensors without a warning, and it refuses parametrized modules.
"""

from collections.abc import Callable
from typing import Any

import torch
from joblib import wrap_non_picklable_objects
from torch import nn
from torch.nn.utils import parametrize

from seedwise.nets.copies import deep_copy
from seedwise.nets.hooks import TensorHooks, tensor_hooks


def picklable(value: Any) -> Any:
    """Wrap a module, or a function that may close over one, so that it unpickles intact."""
    parametrized = []
    if isinstance(value, nn.Module) and _has_computed_weights(value):
        value = deep_copy(value)
        parametrized = [part for part in value.modules() if parametrize.is_parametrized(part)]
        for part in parametrized:
            part.__class__ = parametrize.type_before_parametrizations(part)
    hooks = tensor_hooks(value)
    if not hooks and not parametrized:
        return value
    # Hooks are often lambdas, which only cloudpickle can store.
    return wrap_non_picklable_objects(_PackedValue(value, hooks, parametrized), keep_wrapper=False)


def _has_computed_weights(module: nn.Module) -> bool:
    """Whether it is parametrized, or keeps a tensor from its last pass, as pruning does."""
    kept = (value for part in module.modules() for value in vars(part).values())
    in_graph = any(isinstance(value, torch.Tensor) and not value.is_leaf for value in kept)
    return in_graph or any(map(parametrize.is_parametrized, module.modules()))


class _PackedValue:
    """Unpickles as the result of ``_unpack``."""

    def __init__(self, *contents: Any) -> None:
        self.contents = contents

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return _unpack, self.contents


def _unpack(value: Any, hooks: list[TensorHooks], parametrized: list[Any]) -> Any:
    for each in hooks:
        each.register()
    for part in parametrized:
        # Registering a placeholder restores the submodule's parametrized class and properties.
        parametrizations = part.parametrizations
        del part.parametrizations
        for name in parametrizations:
            part.register_buffer(name, torch.empty(0))
            parametrize.register_parametrization(part, name, nn.Identity())
        part.parametrizations = parametrizations
    return value
