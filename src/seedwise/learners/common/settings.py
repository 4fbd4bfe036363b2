"""Read and change the settings of every step in a model: seeds, threads and remedies."""

import zlib
from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import Any

import pandas as pd
from sklearn.frozen import FrozenEstimator

from seedwise.core.seeds import derive_seed
from seedwise.core.types import Model
from seedwise.core.wrappers import is_unfitted_search
from seedwise.learners.base.cloning import clone_unfitted
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.base.identity import describe_settings, portable_repr
from seedwise.learners.base.steadier import Level
from seedwise.learners.registry import family_of

_COPYING = ("copy", "copy_X", "copy_x")  # Members share their data, so none may work in place.


def steps_of(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every estimator and splitter inside ``value``, itself included, each with its path."""
    if isinstance(value, type | FrozenEstimator):
        return
    if hasattr(value, "get_params"):
        yield path, value
        value = value.get_params(deep=False)
    elif hasattr(value, "random_state"):
        yield path, value
    if isinstance(value, list | tuple | Mapping):
        for name, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from steps_of(part, f"{path}/{name}")


def seed_steps(model: Model, seed: int, *, overwrite: bool) -> None:
    """Give each random step an integer seed of its own. The outermost gets ``seed`` itself.

    The seeds are integers because clones of a ``RandomState`` would all draw the same numbers.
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
    """Whether the settings alone show that no seed in the model has any effect."""
    seeded = [step for _, step in steps_of(model) if _seeds(step)]
    return bool(seeded) and all(family_of(s).ignores_seed(params_of(s), rows) for s in seeded)


def limit_threads(model: Model) -> int:
    """Apply the family's defaults to a member, and return its number of threads.

    That is 1 unless the user set a number. The thread count can change a fitted model, so it must
    never depend on the machine or on the number of workers.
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
    devices = (params_of(s).get(name) for _, s in steps_of(model) for name in family_of(s).devices)
    return any(device is not None and str(device).lower() != "cpu" for device in devices)


def fits_in_threads(model: Model, fit_params: Mapping[str, Any]) -> bool:
    """Whether members can share a process. They cannot if any of the user's own code may run."""
    family = family_of(model)
    if not (family.fits_in_threads and type(model).__module__.startswith(family.modules)):
        return False
    given = (*params_of(model).items(), *fit_params.items())
    values = (v for _, value in given for v in (value if isinstance(value, list) else [value]))
    return not any(map(callable, values)) and not dict(given).get("callbacks")


def set_threads(model: Model, count: int) -> None:
    """Replace every thread count in a model that ``limit_threads`` has already been applied to."""
    for _, step in list(steps_of(model)):
        params = params_of(step)
        names = [n for n in (*family_of(step).threads, "n_jobs") if params.get(n) is not None]
        if names:
            step.set_params(**dict.fromkeys(names, count))


def with_remedy(model: Model, name: str) -> tuple[Model, dict[str, Any]]:
    """A clone with its family's remedy of this name applied, and the settings that changed."""
    model, changed = clone_unfitted(model), dict[str, Any]()
    for _, step in list(steps_of(model)):
        if remedy := family_of(step).remedies.get(name):
            params = params_of(step)
            changes = {key: new for key, new in remedy(params).items() if params.get(key) != new}
            step.set_params(**changes)
            changed |= changes
    return model, changed


def remedy_names(model: Model) -> list[str]:
    names = (name for _, step in steps_of(model) for name in family_of(step).remedies)
    return list(dict.fromkeys(names))


def levels_of(model: Model, fitted: Model) -> list[Level]:
    """The levels of regularisation for an unfitted model's learner, given a fit of that model.

    A hyperparameter search has none, since it sets the learner's settings itself.
    """
    if any(map(is_unfitted_search, Unwrapped.of(model).wrappers)):
        return []
    learner = Unwrapped.of(fitted).learner
    return list(family_of(learner).levels(learner))


def rivals_of(model: Model, fitted: Model) -> list[Mapping[str, Any]]:
    """Simple changes of settings that a user could make by hand, to steady the same model."""
    learner, levels = Unwrapped.of(fitted).learner, levels_of(model, fitted)
    own = family_of(learner).rivals(learner) if levels else ()
    return list(own or (level.single for level in levels))


def with_settings(model: Model, settings: Mapping[str, Any]) -> Model:
    """An unfitted copy of a model, whose learner has these settings."""
    model = clone_unfitted(model)
    Unwrapped.of(model).learner.set_params(**settings)
    return model


def format_settings(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items()) or "your own settings"


def same_recipe(*models: Model, apart_from: Collection[str] = ()) -> bool:
    """Whether models have the same steps and settings, apart from these and incidental ones."""
    described = (describe_settings(m, lambda s: {*_incidental(s), *apart_from}) for m in models)
    return len({*map(portable_repr, described)}) == 1


def _incidental(step: Model) -> set[str]:
    """The settings that may differ between two runs of one recipe.

    These are seeds, threads and verbosity, and the settings that depend on the rows: an encoder's
    categories, and those for rare classes.
    """
    family = family_of(step)
    by_family = chain(family.threads, *family.defaults, family.for_rare_classes)
    levels = "kw_args" if getattr(step, "func", None) is pd.cut else "categories"
    return {*_seeds(step), "n_jobs", levels, *by_family}


def params_of(step: Any) -> Mapping[str, Any]:
    if hasattr(step, "get_params"):
        return dict(step.get_params(deep=False))
    return {"random_state": step.random_state}


def _seeds(step: Any) -> dict[str, Any]:
    """A step's seeds by name, including one that its ``get_params`` omits while it is unset."""
    params, hidden = params_of(step), family_of(step).seed
    names = [n for n in params if n in ("random_state", "seed") or n.endswith("_seed")]
    return {name: params[name] for name in names} or ({hidden: None} if hidden else {})
