"""Copy a module so that the copy trains as the original would, and independently of it.

``copy.deepcopy`` falls short in four ways. It drops the hooks of tensors and the attributes of
parameters. It refuses tensors that belong to a graph, such as a pruned layer's weight. And it
shares functions, so a hook or a lambda that closes over the module still uses the original.
"""

import copy
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any, TypeVar

from torch import Tensor, nn

from seedwise.core.errors import model_errors
from seedwise.nets.hooks import TensorHooks, tensor_hooks
from seedwise.nets.references import reachable, torch_globals

Module = TypeVar("Module", bound=nn.Module)


def deep_copy(module: Module) -> Module:
    """Make a deep copy whose tensors keep their hooks, and whose closures refer to the copy."""
    functions = {id(value) for value in reachable(module) if isinstance(value, FunctionType)}
    tensors = [value for value in reachable(module, functions) if isinstance(value, Tensor)]
    memo: dict[int, Any] = {id(t): t.detach().clone() for t in tensors if not t.is_leaf}
    with model_errors("Copying the module", "Give a module that copy.deepcopy can copy."):
        duplicate = copy.deepcopy(module, memo)
        for tensor in tensors:
            if isinstance(tensor, nn.Parameter) and id(tensor) in memo:
                vars(memo[id(tensor)]).update(copy.deepcopy(vars(tensor), memo))
    # deepcopy keeps the originals alive in a list, which it stores under the memo's own id.
    copies = {key: value for key, value in memo.items() if key != id(memo)}
    rebind = _Rebinder(copies)
    for value in copies.values():
        _rebind_functions(value, rebind)
    for tensor, *hooks in tensor_hooks(module):
        if id(tensor) in memo:
            TensorHooks(memo[id(tensor)], *map(rebind, hooks)).register()
    return duplicate


def _rebind_functions(holder: Any, rebind: "_Rebinder") -> None:
    """Replace the functions that a list, a dict or an object's attributes hold, in place."""
    if not isinstance(holder, list | dict):
        holder = getattr(holder, "__dict__", {})
    for key, value in [*(enumerate(holder) if isinstance(holder, list) else holder.items())]:
        if isinstance(value, FunctionType | partial | tuple):
            holder[key] = rebind(value)


class _Rebinder:
    """Makes the version of an object that refers to the copy of a module, not to the original.

    Only the objects on a path to the original are rebuilt. Whatever else a hook uses, such as a
    logger or a data set, is shared.
    """

    def __init__(self, copies: dict[int, Any]) -> None:
        self.copies = dict(copies)
        # deepcopy's partials and tuples may hold functions, which cannot be replaced in place.
        self.unrelated = {id(v): v for v in copies.values() if not isinstance(v, partial | tuple)}
        self.originals: list[object] = []  # Holding each one keeps its id from being reused.

    def __call__(self, value: Any) -> Any:
        if id(value) not in self.copies and self._leads_to_original(value):
            self.originals.append(value)
            self.copies[id(value)] = self._rebuild(value)
        return self.copies.get(id(value), value)

    def _leads_to_original(self, value: object) -> bool:
        visited = {}
        for found in reachable(value, self.unrelated):
            if id(found) in self.copies:
                return True
            visited[id(found)] = found
        self.unrelated |= visited
        return False

    def _rebuild(self, value: Any) -> Any:
        match value:
            case FunctionType():
                return self._rebuild_function(value)
            case MethodType():
                return MethodType(value.__func__, self(value.__self__))
            case partial():
                return partial(self(value.func), *self(value.args), **self(value.keywords))
            case tuple() if hasattr(value, "_fields"):
                return type(value)(*map(self, value))
            case tuple() | set() | frozenset():
                return type(value)(map(self, value))
        # A mutable object may be part of a cycle, so it is registered before it is filled.
        rebuilt: Any = CellType() if isinstance(value, CellType) else copy.copy(value)
        self.copies[id(value)] = rebuilt
        if isinstance(value, CellType):
            rebuilt.cell_contents = self(value.cell_contents)
        elif isinstance(value, dict):
            rebuilt.clear()
            rebuilt.update({self(key): self(item) for key, item in value.items()})
        elif hasattr(value, "__dict__"):
            vars(rebuilt).update({name: self(item) for name, item in vars(value).items()})
        else:
            rebuilt.clear()
            rebuilt.extend(map(self, value))
        return rebuilt

    def _rebuild_function(self, function: FunctionType) -> FunctionType:
        named = torch_globals(function).items()
        moved = {name: self.copies[id(value)] for name, value in named if id(value) in self.copies}
        rebuilt = FunctionType(
            function.__code__,
            function.__globals__ | moved if moved else function.__globals__,
            argdefs=self(function.__defaults__),
            closure=self(function.__closure__),
        )
        rebuilt.__kwdefaults__ = self(function.__kwdefaults__)
        vars(rebuilt).update(vars(function))
        return rebuilt
