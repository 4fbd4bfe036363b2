"""Safetensors files, without PyTorch.

The library checks a file, but its readers map all of it into memory and give NumPy no fp8. So
values are read from their offsets.
"""

import json
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from safetensors import safe_open

from seedwise.core.types import Array
from seedwise.io.opening import reading
from seedwise.io.weights.tensors import Tensor, kind_of

_TYPES: dict[str, Any] = {
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **{f"{sign}{8 * size}": f"<{sign.lower()}{size}" for sign in "IU" for size in (1, 2, 4, 8)},
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F8_E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "F8_E8M0": ml_dtypes.float8_e8m0fnu,
}


def read_safetensors(path: Path) -> dict[str, Tensor]:
    with reading(path, "safetensors"), safe_open(path, "numpy"), path.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        start = stream.tell()
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        dtype = np.dtype(_TYPES.get(entry["dtype"], "u1"))
        kind = kind_of(dtype) if entry["dtype"] in _TYPES else entry["dtype"].lower()
        cells = partial(_cells, path, dtype, start + entry["data_offsets"][0])
        tensors[name] = Tensor(tuple(entry["shape"]), kind, dtype.itemsize, cells)
    return tensors


def _cells(path: Path, dtype: np.dtype[Any], offset: int, start: int, stop: int) -> Array:
    return np.fromfile(path, dtype, stop - start, offset=offset + start * dtype.itemsize)
