"""Hash rows by their content, and decide from the hash alone whether a row is held out.

So duplicates stay together, row and column order do not matter, and a row keeps its side when the
table grows. The hash is part of that promise and must never change.
"""

from collections.abc import Mapping
from hashlib import blake2b

import numpy as np

from seedwise.core.labels import label_key, unique_labels
from seedwise.core.types import Array


def row_hashes(columns: Mapping[str, Array]) -> Array:
    """A 64-bit hash of each row. It takes numbers by value, and skips missing values."""
    total = np.zeros(len(next(iter(columns.values()))), np.uint64)
    for name, column in columns.items():
        if column.dtype.kind == "f":
            bits, missing = (column.astype(float) + 0.0).view(np.uint64), np.isnan(column)
        else:
            found, codes = unique_labels(column)
            bits = np.array([_digest(label_key(value)) for value in found], np.uint64)[codes]
            missing = np.array([value is None or value != value for value in found])[codes]
        total += np.where(missing, 0, mix_bits(bits ^ np.uint64(_digest(name))))
    return mix_bits(total)


def in_holdout(hashes: Array, share: float) -> Array:
    """Which rows are in a hold-out of about this share. A larger share only adds rows."""
    return np.asarray(hashes / 2.0**64 < share)


def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())


def mix_bits(bits: Array) -> Array:
    """SplitMix64's finaliser."""
    bits = bits.astype(np.uint64, copy=False)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> 31))
