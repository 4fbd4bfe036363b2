"""The eigenvalues of W'W, from a Gram matrix of the smaller side that is built in blocks."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from seedwise.core.types import Array
from seedwise.spectra.weights import LazyTensor

_MIN_BLOCK_ROWS = 512  # Thinner blocks spend their time on adding to the Gram matrix.


class Spectrum(NamedTuple):
    """The squared singular values, largest first, and the longer side's non-zero length."""

    values: Array
    rows: int


def tensor_spectrum(matrix: LazyTensor) -> Spectrum:
    """Compute the spectrum. A tall matrix is streamed, and is never held in memory at once."""
    if matrix.shape[0] < matrix.shape[1]:
        return array_spectrum(matrix.rows())
    return _spectrum_from_blocks(matrix.blocks(_MIN_BLOCK_ROWS))


def array_spectrum(matrix: Array) -> Spectrum:
    """Compute the spectrum of a matrix that is in memory.

    >>> array_spectrum(np.array([[3, 0, 0], [0, 4, 0]]))
    Spectrum(values=array([16.,  9.]), rows=2)
    """
    tall = matrix if len(matrix) >= matrix.shape[1] else matrix.T
    step = max(_MIN_BLOCK_ROWS, 2**19 // tall.shape[1])
    return _spectrum_from_blocks(tall[start : start + step] for start in range(0, len(tall), step))


def product_spectrum(left: Array, right: Array) -> Spectrum:
    """Compute the spectrum of ``left @ right`` from its thin factors, without forming it."""
    first, second = (np.linalg.qr(factor.astype(float)).R for factor in (left, right.T))
    return array_spectrum(first @ second.T)


def _spectrum_from_blocks(blocks: Iterable[Array]) -> Spectrum:
    gram: Array | None = None
    nonzero_rows = 0
    for block in blocks:
        nonzero_rows += int((block != 0).any(axis=1).sum())
        rows = block.astype(np.float64, copy=False)
        gram = rows.T @ rows if gram is None else np.add(gram, rows.T @ rows, out=gram)
    if gram is None or not np.isfinite(gram.trace()):
        raise FloatingPointError("Some of the weights are NaN or infinite.")
    values = np.maximum(np.linalg.eigvalsh(gram)[::-1], 0)
    return Spectrum(values, max(nonzero_rows, int(np.count_nonzero(gram.diagonal()))))
