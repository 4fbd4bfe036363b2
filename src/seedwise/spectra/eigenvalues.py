"""The eigenvalues of W'W, from a Gram matrix of the smaller side that is built in blocks."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from seedwise.core.types import Array
from seedwise.spectra.weights import Tensor

_LEAST_ROWS = 512  # Thinner blocks spend their time on adding to the Gram matrix.


class NotFiniteError(ArithmeticError):
    """Some of the weights are NaN or infinite."""


class Spectrum(NamedTuple):
    """The squared singular values, largest first, and the longer side without its zero lines."""

    values: Array
    rows: int


def of_tensor(matrix: Tensor) -> Spectrum:
    """A tall matrix is never whole in memory."""
    height, width = matrix.shape
    return _of_rows(matrix.blocks(_LEAST_ROWS)) if height >= width else of_array(matrix.rows())


def of_array(matrix: Array) -> Spectrum:
    """
    >>> of_array(np.array([[3, 0, 0], [0, 4, 0]]))
    Spectrum(values=array([16.,  9.]), rows=2)
    """
    tall = matrix if len(matrix) >= matrix.shape[1] else matrix.T
    step = max(_LEAST_ROWS, 2**19 // tall.shape[1])
    return _of_rows(tall[start : start + step] for start in range(0, len(tall), step))


def of_product(left: Array, right: Array) -> Spectrum:
    """Of ``left @ right``, where the side that they share is short."""
    first, second = (np.linalg.qr(factor.astype(float)).R for factor in (left, right.T))
    return of_array(first @ second.T)


def _of_rows(blocks: Iterable[Array]) -> Spectrum:
    gram: Array | None = None
    live = 0
    for block in blocks:
        live += int((block != 0).any(axis=1).sum())
        rows = block.astype(np.float64, copy=False)
        gram = rows.T @ rows if gram is None else np.add(gram, rows.T @ rows, out=gram)
    if gram is None or not np.isfinite(gram.trace()):
        raise NotFiniteError
    values = np.maximum(np.linalg.eigvalsh(gram)[::-1], 0)
    return Spectrum(values, max(live, int(np.count_nonzero(gram.diagonal()))))
