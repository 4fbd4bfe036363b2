"""Row hashes, truncated so far that no single value can be recovered from them.

A fingerprint is the leading bits of a row's hash. There are few enough bits that 3% to 6% of all
other rows match some fingerprint, so whoever tries many values for one cell finds many that fit.

The bits have no salt. So a false match lasts as long as the row that causes it, and several runs on
a growing table reveal little more than one of them.

The number of bits follows from the number of rows, and is part of the run folder's format.
"""

import numpy as np

from seedwise.core.types import Array

_SPARE_BITS = 4


def fingerprints(keys: Array) -> Array:
    """Truncate and sort the hashes of distinct rows. Doing so a second time changes nothing."""
    return np.sort(_truncate(keys, len(keys)))


def match(keys: Array, known: Array) -> Array:
    """Which of the ``keys`` have the fingerprint of a ``known`` row. No known row is missed."""
    return np.isin(_truncate(keys, len(known)), fingerprints(known))


def false_match_rate(known: Array) -> float:
    """The chance that a new row has the fingerprint of a ``known`` one."""
    return len(np.unique(fingerprints(known))) / 2.0 ** _bits(len(known))


def _bits(rows: int) -> int:
    return (rows - 1).bit_length() + _SPARE_BITS


def _truncate(keys: Array, rows: int) -> Array:
    dropped = np.uint64(64 - _bits(rows))
    return np.asarray(keys >> dropped << dropped)
