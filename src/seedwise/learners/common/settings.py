"""Reach every step nested in a model: to seed it, and to keep it within its threads."""

import re
import zlib
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from sklearn.frozen import FrozenEstimator

from seedwise.core.seeds import derive_seed
from seedwise.core.types import Model
from seedwise.learners.base.cloning import clone_unfitted
from seedwise.learners.registry import family_of

_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_COPYING = ("copy", "copy_X", "copy_x")  # Members share their data, so none may work in place.


def steps_of(thing: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every estimator and splitter inside ``thing``, itself included, each with its path."""
    if isinstance(thing, type | FrozenEstimator):
        return
    if hasattr(thing, "get_params"):
        yield path, thing
        thing = thing.get_params(deep=False)
    elif hasattr(thing, "random_state"):
        yield path, thing
    if isinstance(thing, list | tuple | Mapping):
        for name, part in thing.items() if isinstance(thing, Mapping) else enumerate(thing):
            yield from steps_of(part, f"{path}/{name}")


def seed_steps(model: Model, seed: int, *, overwrite: bool) -> None:
    """Give each random step an integer seed of its own. The outermost gets ``seed`` itself.

    Integers, because clones of a ``RandomState`` would share one stream.
    """
    for path, step in list(steps_of(model)):
        for i, (name, value) in enumerate(_seeds(step).items()):
            if overwrite or value is None:
                salt = zlib.crc32(f"{path}/{name}".encode())
                own = derive_seed(seed, salt) if path or i else seed
                if hasattr(step, "set_params"):
                    step.set_params(**{name: own})
                else:
                    setattr(step, name, own)


def ignores_seed(model: Model, rows: int) -> bool:
    """Whether it is certain, without trying, that no seed in the model changes anything."""
    seeded = [step for _, step in steps_of(model) if _seeds(step)]
    return bool(seeded) and all(family_of(s).ignores_seed(params_of(s), rows) for s in seeded)


def limit_threads(model: Model) -> int:
    """Make a member quiet, and single-threaded unless the user gave it a count. Returns that count.

    A thread count can change a model, so it never follows from the machine or the worker count.
    """
    threads = 1
    for _, step in list(steps_of(model)):
        family, params = family_of(step), params_of(step)
        given = {name: value for name, value in params.items() if value is not None}
        counts = {name: given[name] for name in (*family.threads, "n_jobs") if name in given}
        threads = max([threads, *counts.values()])
        changes = {name: 1 for name, count in counts.items() if count < 1}
        changes |= {name: True for name in _COPYING if given.get(name) is False}
        for names, value in {family.threads: 1, **family.defaults}.items():
            if names and given.keys().isdisjoint(names):
                changes[names[0]] = value
        if changes:
            step.set_params(**changes)
    return threads


def on_accelerator(model: Model) -> bool:
    places = (params_of(s).get(name) for _, s in steps_of(model) for name in family_of(s).devices)
    return any(place is not None and str(place).lower() != "cpu" for place in places)


def set_threads(model: Model, count: int) -> None:
    """Replace every thread count in a model that ``limit_threads`` has been through."""
    for _, step in list(steps_of(model)):
        params = params_of(step)
        names = [n for n in (*family_of(step).threads, "n_jobs") if params.get(n) is not None]
        if names:
            step.set_params(**dict.fromkeys(names, count))


def with_remedy(model: Model, name: str) -> tuple[Model, dict[str, Any]]:
    """A copy with its family's remedy of this name, and the settings that changed."""
    model, changed = clone_unfitted(model), dict[str, Any]()
    for _, step in list(steps_of(model)):
        if (remedy := family_of(step).remedies.get(name)) and (changes := remedy(params_of(step))):
            step.set_params(**changes)
            changed |= changes
    return model, changed


def remedy_names(model: Model) -> list[str]:
    return [
        *dict.fromkeys(name for _, step in steps_of(model) for name in family_of(step).remedies)
    ]


def same_recipe(first: Model, second: Model) -> bool:
    """Whether two models have the same steps and settings, apart from seeds and threads.

    An encoder's levels and the settings for rare classes may differ too, as they follow the rows.
    """
    return bool(_recipe(first) == _recipe(second))


def _recipe(thing: Any) -> object:
    if isinstance(thing, list | tuple):
        return [*map(_recipe, thing)]
    if isinstance(thing, type) or not hasattr(thing, "get_params"):
        return _ADDRESS.sub("", repr(thing))
    family, own = family_of(thing), params_of(thing)
    free = {*_seeds_in(own), "n_jobs", "categories", *family.threads, *chain(*family.defaults)}
    free.update(family.for_rare_classes)
    return type(thing), {name: _recipe(value) for name, value in own.items() if name not in free}


def params_of(step: Any) -> Mapping[str, Any]:
    if hasattr(step, "get_params"):
        return dict(step.get_params(deep=False))
    return {"random_state": step.random_state}


def _seeds(step: Any) -> dict[str, Any]:
    hidden = family_of(step).seed
    return _seeds_in(params_of(step)) or ({hidden: None} if hidden else {})


def _seeds_in(params: Mapping[str, Any]) -> dict[str, Any]:
    return {n: v for n, v in params.items() if n in ("random_state", "seed") or n.endswith("_seed")}
