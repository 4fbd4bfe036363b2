"""A pool on disk: one npz file of plain arrays, with its description in JSON."""

import zipfile
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.types import Label, Location
from seedwise.io import models as stored
from seedwise.io.atomic import consistent_folder
from seedwise.io.descriptions import check_fields, load_with_description, save_with_description
from seedwise.io.failures import damaged_file
from seedwise.io.opening import file_inside, reading

VERSION = 1
POOL_FILE = "pool.npz"

_DESCRIPTION = "seedwise_pool"
_ARRAYS = ("predictions", "y", "ids", "groups")
_FIELDS = {
    "kind": str,
    "classes": list[Label],
    "members": list[str],
    "threshold": float | list[float] | None,
    "positive": Label | None,
    "varied": str | None,
    "metric": str | None,
    "findings": list[dict[str, str]],
}
STORED_FIELDS = (*_ARRAYS, *_FIELDS)
_WHAT = "a saved pool"


def write_pool(path: Location, fields: Mapping[str, Any]) -> None:
    """Write a pool, given as the arguments of its constructor."""
    if not isinstance(fields["metric"], str | None):
        raise InputError(
            "The pool's metric is a function, and code is never stored.",
            "Give the pool a metric by name first: pool.using(metric='roc_auc').save(path).",
        )
    description = {"version": VERSION, **{name: fields[name] for name in _FIELDS}}
    description["findings"] = [asdict(finding) for finding in fields["findings"]]
    arrays = {}
    for name in _ARRAYS:
        if (array := fields[name]) is not None:
            arrays[name] = array.astype(str) if array.dtype == object else array
    if (models := fields["models"]) is not None:
        data = stored.to_bytes(tuple(models), "Save the predictions alone, with models=False.")
        arrays["models"] = np.frombuffer(data, np.uint8)
    save_with_description(path, _DESCRIPTION, description, arrays)


def read_pool(location: Location) -> dict[str, Any]:
    """Read a pool, as the arguments of its constructor."""
    path = _pool_file(Path(location))
    description, archive = load_with_description(path, _DESCRIPTION, _WHAT, VERSION)
    check_fields(description, _FIELDS, path, _WHAT)
    finding_fields = get_type_hints(Finding)
    for finding in description["findings"]:
        check_fields(finding, finding_fields, path, _WHAT, "a finding")
    if np.ndim(archive.get("predictions", 0)) < 2:
        raise damaged_file(path, _WHAT, "it has no predictions")
    models = archive.get("models")
    return {
        **{name: archive.get(name) for name in _ARRAYS},
        **{name: description[name] for name in _FIELDS},
        "models": None if models is None else stored.from_bytes(models.tobytes(), path),
        "findings": [Finding(*map(one.get, finding_fields)) for one in description["findings"]],
    }


def is_pool(location: Path) -> bool:
    path = _pool_file(location)
    if not zipfile.is_zipfile(path):
        return False
    with reading(path, "a zip archive"), zipfile.ZipFile(path) as archive:
        return f"{_DESCRIPTION}.npy" in archive.namelist()


def _pool_file(path: Path) -> Path:
    return file_inside(consistent_folder(path), POOL_FILE) if path.is_dir() else path
