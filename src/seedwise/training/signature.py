"""Digests of data and settings, by which a checkpoint recognises the run that wrote it.

A digest must be the same in every process. Hashing a pickle would not do, because a pickle depends
on memory layout and string interning, and cannot hold a lambda. Checkpoints store these digests, so
any change to their values needs a new checkpoint format.
"""

import sys
from collections.abc import Mapping
from hashlib import sha256
from types import CodeType, FunctionType
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse

from seedwise.core.frames import is_tensor
from seedwise.core.order import content_hashes
from seedwise.core.types import Model
from seedwise.learners.base.identity import describe_settings, portable_repr
from seedwise.learners.common.settings import steps_of


def digest(value: object) -> str:
    """A digest that is equal for equal tables, equal function code and equal object state."""
    return sha256(repr(_describe(value, ())).encode()).hexdigest()


def settings_digest(model: Model) -> str:
    """A digest that is equal for models with equal settings, whether or not they are fitted."""
    return digest(describe_settings(model))


def libraries(model: Model) -> dict[str, str]:
    """The version of each third-party package that the model's steps come from."""
    packages = {type(step).__module__.partition(".")[0] for _, step in steps_of(model)}
    packages.discard("seedwise")
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in packages}
    return {name: str(version) for name, version in versions.items() if version}


def _describe(value: Any, ancestors: tuple[int, ...]) -> object:
    """Nested text for any object. ``ancestors`` has the ids of its holders, to cut cycles."""
    if value is None or isinstance(value, str | bytes | int | float | np.generic | np.dtype):
        return repr(value)
    if isinstance(value, type):
        return value.__qualname__
    if id(value) in ancestors:
        return "itself"
    if (table := _describe_table(value)) is not None:
        return table
    parts = [_describe(part, (*ancestors, id(value))) for part in _parts(value)]
    unordered = isinstance(value, Mapping | set | frozenset)
    return type(value).__qualname__, sorted(map(repr, parts)) if unordered else parts


def _describe_table(value: Any) -> object:
    """The layout and content hash of an array, tensor or data frame. None for anything else."""
    if is_tensor(value):  # A tensor's pickle holds its memory address.
        return str(value.dtype), _describe_table(value.double().numpy(force=True))
    if nw.dependencies.is_into_dataframe(value):
        schema = nw.from_native(value, eager_only=True).schema
        layout: list[object] = [(name, str(dtype)) for name, dtype in schema.items()]
        # Boosters read a pandas category by its code, so the order of the categories matters.
        layout += [
            [*d.categories]
            for d in getattr(value, "dtypes", ())
            if isinstance(d, pd.CategoricalDtype)
        ]
    elif issparse(value) or nw.dependencies.is_into_series(value):
        layout = [value.shape, str(value.dtype)]
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return (
            value.shape,
            value.dtype.name,
            sha256(np.ascontiguousarray(value).ravel().data).hexdigest(),
        )
    else:
        return None
    return layout, sha256(content_hashes(value).data).hexdigest()


def _parts(value: Any) -> Any:
    """The values that make up an object."""
    if isinstance(value, list | tuple | set | frozenset):
        return value
    if isinstance(value, np.ndarray):
        return [value.tolist()]
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__name__, value.__code__, value.__defaults__, value.__kwdefaults__, cells
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    try:
        return [value.__reduce_ex__(2)]
    except Exception:
        return [portable_repr(value)]
