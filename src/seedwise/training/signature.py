"""Digests of data and settings that are the same in every process, so a checkpoint knows its run.

A pickle would not do: it changes with memory layout and string interning, and refuses lambdas.
Checkpoints hold these digests, so a change here needs a new checkpoint format.
"""

import re
import sys
from collections.abc import Mapping
from hashlib import sha256
from types import CodeType, FunctionType
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.frozen import FrozenEstimator

from seedwise.core.order import content_hashes
from seedwise.core.types import Model
from seedwise.learners.common.settings import steps_of

_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def digest(thing: object) -> str:
    """Equal for equal tables, for functions of equal code, and for objects in an equal state."""
    return sha256(repr(_described(thing, ())).encode()).hexdigest()


def settings_digest(model: Model) -> str:
    """Equal for models with equal settings, fitted or not."""
    return digest(_settings(model))


def libraries(model: Model) -> dict[str, str]:
    """The version of each other package that the model's steps come from."""
    packages = {type(step).__module__.partition(".")[0] for _, step in steps_of(model)}
    packages.discard("seedwise")
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in packages}
    return {name: str(version) for name, version in versions.items() if version}


def _settings(thing: Any) -> Any:
    """What a frozen step has learnt is a setting, as is the object behind a bound method."""
    if type(thing) in (list, tuple):
        return [*map(_settings, thing)]
    if isinstance(thing, type | FrozenEstimator) or not hasattr(thing, "get_params"):
        return thing
    params = {name: _settings(value) for name, value in thing.get_params(deep=False).items()}
    return type(thing), params, getattr(thing, "_sklearn_output_config", None)


def _described(thing: Any, within: tuple[int, ...]) -> object:
    if thing is None or isinstance(thing, str | bytes | int | float | np.generic | np.dtype):
        return repr(thing)
    if isinstance(thing, type):
        return thing.__qualname__
    if id(thing) in within:
        return "itself"
    if (table := _table(thing)) is not None:
        return table
    described = [_described(part, (*within, id(thing))) for part in _parts(thing)]
    unordered = isinstance(thing, Mapping | set | frozenset)
    return type(thing).__qualname__, sorted(map(repr, described)) if unordered else described


def _table(thing: Any) -> object:
    if hasattr(thing, "untyped_storage"):  # A PyTorch tensor, whose pickle holds its address.
        return str(thing.dtype), _table(thing.double().numpy(force=True))
    if nw.dependencies.is_into_dataframe(thing):
        schema = nw.from_native(thing, eager_only=True).schema
        layout: list[object] = [(name, str(dtype)) for name, dtype in schema.items()]
        # Boosters see a pandas category by its place among the others.
        layout += [
            [*d.categories]
            for d in getattr(thing, "dtypes", ())
            if isinstance(d, pd.CategoricalDtype)
        ]
    elif issparse(thing) or nw.dependencies.is_into_series(thing):
        layout = [thing.shape, str(thing.dtype)]
    elif isinstance(thing, np.ndarray) and thing.dtype.kind in "biuf":
        return (
            thing.shape,
            thing.dtype.name,
            sha256(np.ascontiguousarray(thing).ravel().data).hexdigest(),
        )
    else:
        return None
    return layout, sha256(content_hashes(thing).data).hexdigest()


def _parts(thing: Any) -> Any:
    if isinstance(thing, list | tuple | set | frozenset):
        return thing
    if isinstance(thing, np.ndarray):
        return [thing.tolist()]
    if isinstance(thing, Mapping):
        return thing.items()
    if isinstance(thing, FunctionType):
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        return thing.__name__, thing.__code__, thing.__defaults__, thing.__kwdefaults__, cells
    if isinstance(thing, CodeType):
        return thing.co_code, thing.co_consts, thing.co_names
    try:
        return [thing.__reduce_ex__(2)]
    except Exception:
        return [_ADDRESS.sub("", repr(thing))]
