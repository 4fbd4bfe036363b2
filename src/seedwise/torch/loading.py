"""Turn the modules, checkpoints or pool that a user gives into modules that load lazily."""

import glob
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from torch import nn

from seedwise.core.errors import InputError
from seedwise.core.labels import natural_sort_key
from seedwise.core.lazy_models import LazyModels
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Kind
from seedwise.display.text import pluralise
from seedwise.learners.network.estimators import Network
from seedwise.measure.ensembles.votes import normalise_weights
from seedwise.nets.types import ModuleSources
from seedwise.nets.weights import load_module
from seedwise.ship.ensembles.predictor import Combination
from seedwise.ship.ensembles.teacher import models_of


def resolve_members(
    given: ModuleSources, like: nn.Module | None = None
) -> tuple[list[str], Sequence[nn.Module]]:
    """The members' names, and their modules, each of which is loaded when it is indexed."""
    if isinstance(given, Pool):
        return [*given.members], modules_of(given)
    if isinstance(given, str | PathLike):
        given = sorted(glob.glob(fspath(given)), key=natural_sort_key)  # noqa: PTH207
    if isinstance(given, nn.Module) and not isinstance(given, nn.ModuleList | nn.ModuleDict):
        given = [given]
    if not isinstance(given, Iterable):
        raise InputError(f"The members are a {type(given).__name__}.", "Give modules, or a pool.")
    named = dict(given.items()) if hasattr(given, "items") else None
    members = [*named.values()] if named is not None else list(given)
    if len(members) < 2:
        raise InputError(f"Found {pluralise(len(members), 'member')}.", "Give two or more.")
    are_paths = all(isinstance(member, str | PathLike) for member in members)
    numbered = [f"member_{i}" for i in range(len(members))]
    names = [*map(str, named or (members if are_paths else numbered))]
    return names, LazyModels([_loader(member, like) for member in members])


def known_kind(given: object) -> Kind | None:
    """The kind of the members' outputs, if they are a pool or a list of fitted estimators."""
    if isinstance(given, Pool):
        return given.kind
    members = given if isinstance(given, list | tuple) else ()
    kinds = {member.head_.kind if isinstance(member, Network) else None for member in members}
    return kinds.pop() if len(kinds) == 1 else None


def modules_of(pool: Pool) -> LazyModels:
    models = models_of(pool)
    return LazyModels([partial(lambda i: _module_in(models[i]), i) for i in range(len(models))])


def pool_and_weights(teacher: Pool | Combination) -> tuple[Pool, Array | None]:
    """Split a combination into its pool and its weights. A plain pool has no weights."""
    if isinstance(teacher, Pool):
        return teacher, None
    if not isinstance(teacher, Combination):
        cause = f"The pool is a {type(teacher).__name__}."
        raise InputError(cause, "Make one from the modules with seedwise.torch.pool.")
    if teacher.aggregator.decision_rule is not None:
        raise InputError("Modules can be averaged, but cannot vote.", "Choose other weights.")
    return teacher.pool, normalise_weights(teacher.pool, teacher.weights)


def same_layers(first: nn.Module, second: nn.Module) -> bool:
    own, other = ([(n, t.shape) for n, t in m.state_dict().items()] for m in (first, second))
    return own == other


def check_same_layers(member: nn.Module, other: nn.Module, name: str, other_name: str) -> None:
    if not same_layers(member, other):
        cause = f"{name} has other layers than {other_name}, so their weights cannot be averaged."
        raise InputError(cause, "Give modules of one architecture.")


def _loader(member: Any, like: nn.Module | None) -> Callable[[], nn.Module]:
    if isinstance(member, str | PathLike | Mapping):
        if not isinstance(like, nn.Module):
            raise InputError("Stored weights need a module to load into.", "Pass one as like=.")
        if isinstance(member, Mapping):
            return partial(load_module, member, like)
        if not Path(member).exists():
            raise InputError(f"{member} does not exist.", "Check the path.")
        return partial(load_module, Path(member).absolute(), like)
    if callable(member) and not isinstance(member, nn.Module):
        return lambda: _module_in(member())
    module = _module_in(member)
    return lambda: module


def _module_in(member: Any) -> nn.Module:
    """The module itself, or the one in a fitted estimator or in a result such as an average."""
    for found in (member, getattr(member, "module_", None), getattr(member, "model", None)):
        if isinstance(found, nn.Module):
            return found
    raise InputError(f"A member is a {type(member).__name__}.", "Give a PyTorch module.")
