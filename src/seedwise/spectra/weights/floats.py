"""Real numbers in the narrow formats that NumPy lacks.

ml_dtypes has them, but importing it takes as long as analysing a small model.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from seedwise.core.types import Array


def _bfloat16(bits: Array) -> Array:
    return np.left_shift(bits, 16, dtype=np.uint32).view(np.float32)


def _float8(fraction_bits: int, bias: int, not_finite: list[int]) -> Callable[[Array], Array]:
    codes = np.arange(256)
    exponent, fraction = np.divmod(codes % 128, 2**fraction_bits)
    sizes = (fraction / 2**fraction_bits + (exponent > 0)) * 2.0 ** (exponent.clip(1) - bias)
    values = np.where(codes < 128, sizes, -sizes).astype(np.float32)
    values[not_finite] = np.nan
    return partial(np.take, values)


NARROW: dict[str, tuple[str, Callable[[Array], Array]]] = {
    "BF16": ("<u2", _bfloat16),
    "F8_E4M3": ("u1", _float8(3, 7, [127, 255])),
    "F8_E5M2": ("u1", _float8(2, 15, [*range(124, 128), *range(252, 256)])),
    "F8_E4M3FNUZ": ("u1", _float8(3, 8, [128])),
    "F8_E5M2FNUZ": ("u1", _float8(2, 16, [128])),
    "F8_E8M0": ("u1", lambda bits: np.where(bits == 255, np.nan, 2.0 ** (bits - 127.0))),
}
"""By safetensors' name: the type that holds the bits, and what turns those into values."""
