"""Parse the JSON that describes a stored pool, run or checkpoint, and check its fields' types."""

import json
from collections.abc import Mapping
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.io.failures import damaged_file, parsing


def parse_description(text: str | bytes, path: Path, what: str, newest: int) -> dict[str, Any]:
    """A JSON mapping whose format version is at most ``newest``."""
    with parsing(path, what):
        description = dict(json.loads(text))
    check_fields(description, {"version": int}, path, what)
    if description["version"] > newest:
        raise InputError(
            f"{path} has format version {description['version']}, and this seedwise reads up to "
            f"{newest}.",
            "Upgrade seedwise.",
        )
    return description


def archived_description(
    archive: Mapping[str, Array], name: str, path: Path, what: str, newest: int
) -> dict[str, Any]:
    """The description that an npz file holds as the array ``name``."""
    if name not in archive or archive[name].shape or archive[name].dtype.kind != "U":
        raise damaged_file(path, what, f"it has no description named {name}")
    return parse_description(archive[name].item(), path, what, newest)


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
