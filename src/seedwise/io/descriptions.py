"""The JSON description of a stored pool, run or checkpoint, and the npz files that hold one."""

import json
from collections.abc import Mapping
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.types import Array, Location
from seedwise.io.atomic import replacing
from seedwise.io.failures import damaged_file, parsing
from seedwise.io.opening import load_archive


def parse_description(text: str | bytes, path: Path, what: str, newest: int) -> dict[str, Any]:
    """Parse a JSON object, and refuse it if its format version is above ``newest``."""
    with parsing(path, what):
        description = dict(json.loads(text))
    check_fields(description, {"version": int}, path, what)
    if (version := description["version"]) > newest:
        cause = f"{path} has format version {version}, and this seedwise reads up to {newest}."
        raise InputError(cause, "Upgrade seedwise.")
    return description


def save_with_description(
    path: Location, name: str, description: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    """Write an npz file of the arrays, with the description as one more array called ``name``."""
    with replacing(path) as scratch, scratch.open("wb") as stream:
        np.savez(stream, **{name: np.array(json.dumps(description)), **arrays})


def load_with_description(
    path: Path, name: str, what: str, newest: int
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Read the description and the arrays that ``save_with_description`` wrote."""
    arrays = load_archive(path, what)
    if name not in arrays or arrays[name].shape or arrays[name].dtype.kind != "U":
        raise damaged_file(path, what, f"it has no description named {name}")
    return parse_description(arrays[name].item(), path, what, newest), arrays


def check_fields(
    fields: Mapping[str, Any], types: Mapping[str, Any], path: Path, what: str, owner: str = "it"
) -> None:
    """Refuse a mapping that lacks one of the ``types``' fields, or has it with another type."""
    for name, expected in types.items():
        if name not in fields:
            raise damaged_file(path, what, f"{owner} has no {name}")
        if not _has_type(fields[name], expected):
            raise damaged_file(path, what, f"its {name} is {fields[name]!r}")


def _has_type(value: object, expected: Any) -> bool:
    if isinstance(expected, UnionType):
        return any(_has_type(value, option) for option in get_args(expected))
    if get_origin(expected) is list:
        return isinstance(value, list) and all(_has_type(v, *get_args(expected)) for v in value)
    return isinstance(value, int | float if expected is float else get_origin(expected) or expected)
