"""Safetensors files, without PyTorch.

The library checks a file, but its readers map all of it into memory and give NumPy no bf16 or fp8.
So values are read from their offsets.
"""

import json
from pathlib import Path

import numpy as np
from safetensors import safe_open

from seedwise.core.types import Array
from seedwise.io.opening import reading
from seedwise.spectra.weights.floats import NARROW
from seedwise.spectra.weights.tensors import Tensor

_PLAIN = {
    f"{letter}{8 * size}": f"<{letter.lower()}{size}" for letter in "FIU" for size in (1, 2, 4, 8)
}


def read_safetensors(path: Path) -> dict[str, Tensor]:
    with reading(path, "safetensors"), safe_open(path, "numpy"), path.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        start = stream.tell()
    header.pop("__metadata__", None)
    return {
        name: _tensor(path, t["dtype"], (*t["shape"],), start + t["data_offsets"][0])
        for name, t in header.items()
    }


def _tensor(path: Path, type_name: str, shape: tuple[int, ...], offset: int) -> Tensor:
    stored, decoded = NARROW.get(type_name, (_PLAIN.get(type_name, "u1"), np.asarray))
    size = np.dtype(stored).itemsize

    def cells(start: int, stop: int) -> Array:
        return decoded(np.fromfile(path, stored, stop - start, offset=offset + start * size))

    known = type_name in NARROW or type_name in _PLAIN
    kind = "integer" if type_name[0] in "IU" else "real" if known else type_name.lower()
    return Tensor(shape, kind, size, cells)
