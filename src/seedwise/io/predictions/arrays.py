"""Open a file of predictions: NumPy and JSON files are read here, and tables elsewhere."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from seedwise.core.errors import InputError, unknown_choice
from seedwise.core.types import Array
from seedwise.display.options import option
from seedwise.display.text import format_list
from seedwise.io.failures import parsing
from seedwise.io.opening import format_of, load_json, load_numpy
from seedwise.io.tables.files import Reader, table_from_frame
from seedwise.io.tables.raw import RawTable, named_like_id

NUMPY = (".npy", ".npz")
JSON = (".json", ".jsonl")

_PREDICTIONS = ("predictions", "probabilities", "probs", "logits", "preds", "scores", "y_pred")


@dataclass(frozen=True)
class ArrayFile:
    """Named arrays from one file."""

    path: Path
    arrays: Mapping[str, Array]

    def first(self, *names: str) -> Array | None:
        """The array with the first of these names that the file has."""
        return next((self.arrays[name] for name in names if name in self.arrays), None)

    def ids(self, given: str | bool | None) -> Array | None:
        """The array of this name, or else the first that is named like ids."""
        if isinstance(given, str):
            return self.select([given])[given]
        return None if given is False else self.first(*filter(_is_id_name, self.arrays))

    def select(self, names: Sequence[str]) -> dict[str, Array]:
        """The arrays with these names, all of which must exist."""
        for name in names:
            if name not in self.arrays:
                raise unknown_choice(f"{self.path} has no array {name!r}.", name, self.arrays)
        return {name: self.arrays[name] for name in names}

    def guess_main(self, *skip: str | bool | None) -> dict[str, Array]:
        """The array that is named like predictions, or else all arrays if they have one shape.

        Ids, classes and the names in ``skip`` are left out.
        """
        skip = (*skip, "classes")
        left = {k: v for k, v in self.arrays.items() if k not in skip and not _is_id_name(k)}
        if named := [name for name in _PREDICTIONS if name in left]:
            return {named[0]: left[named[0]]}
        if len({array.shape for array in left.values()}) != 1:
            raise self.ambiguity_error(self.arrays)
        return left

    def ambiguity_error(self, names: Collection[str]) -> InputError:
        """The error for a file in which any of these arrays may hold the predictions."""
        remedy = f"Name the one with the predictions, with {option('columns', flag='column')}."
        return InputError(f"{self.path} holds the arrays {format_list(names)}.", remedy)


Source: TypeAlias = RawTable | ArrayFile
"""An opened file of predictions or of the truth."""


def _is_id_name(name: str) -> bool:
    return name == "indices" or named_like_id(name.removesuffix("s"))


def open_source(path: Path, read_table: Reader) -> Source:
    """Read a file of any format. JSON that is laid out as a table is returned as a table."""
    if format_of(path) in NUMPY:
        loaded = load_numpy(path)
        return ArrayFile(path, loaded if isinstance(loaded, dict) else {"predictions": loaded})
    if format_of(path) in JSON:
        return _from_json(path, load_json(path, "JSON"))
    return read_table(path)


def _from_json(path: Path, data: Any) -> Source:
    if isinstance(data, list) and data and isinstance(data[0], dict):
        with parsing(path, "JSON"):
            frame = pd.json_normalize(data)
        return table_from_frame(path, frame)
    if isinstance(data, list):
        return ArrayFile(path, {"predictions": _to_array(path, data)})
    if not isinstance(data, dict) or not data:
        raise InputError(f"{path} holds no list or mapping.", "Save one prediction for each row.")
    if any(isinstance(data.get(name), list) for name in _PREDICTIONS):
        return ArrayFile(
            path, {k: _to_array(path, v) for k, v in data.items() if isinstance(v, list)}
        )
    entry = next(iter(data.values()))
    # The keys are either row ids or column names. Assume that there are more rows than columns.
    by_id = not isinstance(entry, list | dict) or len(entry) < len(data)
    if by_id and not isinstance(entry, dict):
        predictions = _to_array(path, [*data.values()])
        return ArrayFile(path, {"ids": np.array(list(data)), "predictions": predictions})
    with parsing(path, "JSON"):
        frame = pd.DataFrame.from_dict(data, orient="index" if by_id else "columns")
        frame = frame.reset_index(names="Unnamed: 0") if isinstance(entry, dict) else frame
    return table_from_frame(path, frame)


def _to_array(path: Path, values: list[Any]) -> Array:
    """Convert a JSON list. A null among numbers becomes NaN, which the pool then reports."""
    with parsing(path, "JSON", TypeError, ValueError, OverflowError):
        array = np.array(values)
        if array.dtype == object and not any(isinstance(value, str) for value in array.flat):
            return array.astype(float)
    return array
