"""The Python objects that a module refers to: its attributes, its hooks and their closures."""

from collections import deque
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

from torch import Tensor, nn


def reachable(root: object, skipped: Container[int] = ()) -> Iterator[Any]:
    """Yield ``root`` and all that it refers to, once each and the nearest first.

    Objects whose ids are in ``skipped`` are neither yielded nor followed.
    """
    seen: dict[int, object] = {}  # Holding each object keeps its id from being reused.
    queue = deque([root])
    while queue:
        value = queue.popleft()
        if id(value) not in seen and id(value) not in skipped:
            seen[id(value)] = value
            yield value
            queue.extend(referents(value))


def referents(value: object) -> list[Any]:
    """The objects that ``value`` refers to directly. Classes and packages are not entered."""
    match value:
        case type() | ModuleType():
            return []
        case dict():
            return [*value, *value.values()]
        case list() | tuple() | set() | frozenset() | deque():
            return [*value]
        case FunctionType():
            defaults = value.__defaults__, value.__kwdefaults__
            return [*(value.__closure__ or ()), *defaults, *torch_globals(value).values()]
        case CellType():
            with suppress(ValueError):  # The variable has not been assigned yet.
                return [value.cell_contents]
            return []
        case MethodType():
            return [value.__self__]
        case partial():
            return [value.func, value.args, value.keywords]
    return [*getattr(value, "__dict__", {}).values()]


def torch_globals(function: FunctionType) -> dict[str, nn.Module | Tensor]:
    """The global variables that a function names and that hold a module or a tensor."""
    named = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    return {name: value for name, value in named.items() if isinstance(value, nn.Module | Tensor)}
