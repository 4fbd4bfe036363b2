"""Read safetensors files without PyTorch.

The safetensors library checks each file. Its own readers map the whole file into memory and cannot
give bfloat16 or fp8 to NumPy, so the values are read here, from their offsets.
"""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors import safe_open

from seedwise.core.types import Array
from seedwise.io.opening import reading
from seedwise.spectra.weights.tensors import LazyTensor

_NUMPY = {f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "FIU" for size in (1, 2, 4, 8)}
_FP8 = {
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}


def read_safetensors(path: Path) -> dict[str, LazyTensor]:
    with reading(path, "safetensors"), safe_open(path, "numpy"), path.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        start = stream.tell()
    header.pop("__metadata__", None)
    return {
        name: _tensor(path, t["dtype"], (*t["shape"],), start + t["data_offsets"][0])
        for name, t in header.items()
    }


def _tensor(path: Path, type_name: str, shape: tuple[int, ...], offset: int) -> LazyTensor:
    stored, decode = _decoder(type_name)
    size = np.dtype(stored).itemsize

    def cells(start: int, stop: int) -> Array:
        return decode(np.fromfile(path, stored, stop - start, offset=offset + start * size))

    known = type_name in (*_NUMPY, *_FP8, "BF16")
    kind = "integer" if type_name[0] in "IU" else "real" if known else type_name.lower()
    return LazyTensor(shape, kind, size, cells)


def _decoder(type_name: str) -> tuple[str, Callable[[Array], Array]]:
    """Return the NumPy type that holds the stored bits, and the function from those to values."""
    if type_name == "BF16":  # It is the upper half of a float32, so it needs no slow import.
        return "<u2", lambda bits: np.left_shift(bits, 16, dtype=np.uint32).view(np.float32)
    if type_name in _FP8:  # Looking the 256 values up is five times faster than converting.
        import ml_dtypes

        values = np.arange(256, dtype=np.uint8).view(getattr(ml_dtypes, _FP8[type_name]))
        return "u1", values.astype(np.float32).take
    return _NUMPY.get(type_name, "u1"), np.asarray
