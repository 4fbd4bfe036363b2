"""Snapshots of the state that vectorised training cannot keep separately for each member.

A stack holds each member's parameters and buffers, but runs one member's Python code for them all.
That is exact only if all other state is equal between the members, and never changes.
"""

import random
import types
from collections import deque
from enum import Enum
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seedwise.nets.references import reachable, referents

_BOOKKEEPING = vars(nn.Module()).keys() - {"training"}
_CONSTANTS = (
    *(types.NoneType, int, str, bytes, slice, range, Enum, np.dtype, torch.dtype, torch.device),
    *(types.ModuleType, types.BuiltinFunctionType, types.MethodDescriptorType, np.ufunc),
)
_CONTAINERS = (dict, list, tuple, set, frozenset, deque, types.CellType, types.MethodType, partial)


def python_state(module: nn.Module, loss: object) -> list[object]:
    """A snapshot of the module's plain attributes and of the loss, to be compared with ``==``."""
    parts = [*module.modules()]
    attributes = [
        {name: value for name, value in vars(part).items() if name not in _BOOKKEEPING}
        for part in parts
    ]
    # Values are listed for each holder, because the walk visits a shared small integer only once.
    return [
        [*map(_describe, referents(holder))]
        for holder in reachable((attributes, loss), {*map(id, parts)})
        if referents(holder)
    ]


def global_generators() -> object:
    """A snapshot of Python's and NumPy's generators, whose draws all members would share."""
    _, keys, *position = np.random.get_state(legacy=True)
    return random.getstate(), np.asarray(keys).tobytes(), position


def _describe(value: Any) -> object:
    if isinstance(value, _CONSTANTS):
        return value
    if isinstance(value, float | complex | np.generic | type):
        return repr(value)
    if isinstance(value, types.FunctionType):
        return value.__code__
    if isinstance(value, np.ndarray):
        return value.shape, hash(value.tobytes())
    if _is_plain_tensor(value):
        content = value.detach().cpu().contiguous().flatten().view(torch.uint8)
        return value.shape, hash(content.numpy().tobytes())
    opaque = isinstance(value, Tensor | random.Random) or not hasattr(value, "__dict__")
    if opaque and not isinstance(value, _CONTAINERS):
        return object()  # Its state cannot be read, so it equals nothing.
    return type(value).__qualname__


def _is_plain_tensor(value: Any) -> bool:
    """Whether it is a dense tensor, and not one that a pass under vmap left behind."""
    dense = type(value) in (Tensor, nn.Parameter) and value.layout == torch.strided
    return dense and torch.func.debug_unwrap(value) is value
