"""The eigenvalues of W'W, from a Gram matrix of the smaller side that is built in blocks."""

from collections.abc import Iterable

import numpy as np

from seedwise.core.types import Array
from seedwise.io.weights import Tensor

_LEAST_ROWS = 512  # Thinner blocks spend their time on adding to the Gram matrix.


class NotFiniteError(ArithmeticError):
    """Some of the weights are NaN or infinite."""


def eigenvalues(matrix: Tensor) -> Array:
    """The squared singular values, largest first. A tall matrix is never whole in memory."""
    height, width = matrix.shape
    return _of_rows(matrix.blocks(_LEAST_ROWS)) if height >= width else of_array(matrix.rows())


def of_array(matrix: Array) -> Array:
    """
    >>> of_array(np.array([[3, 0, 0], [0, 4, 0]])).tolist()
    [16.0, 9.0]
    """
    tall = matrix if len(matrix) >= matrix.shape[1] else matrix.T
    step = max(_LEAST_ROWS, 2**19 // tall.shape[1])
    return _of_rows(tall[start : start + step] for start in range(0, len(tall), step))


def of_product(left: Array, right: Array) -> Array:
    """Of ``left @ right``, where the side that they share is short."""
    first, second = (np.linalg.qr(factor.astype(float)).R for factor in (left, right.T))
    return of_array(first @ second.T)


def _of_rows(blocks: Iterable[Array]) -> Array:
    gram: Array | None = None
    for block in blocks:
        rows = block.astype(np.float64, copy=False)
        gram = rows.T @ rows if gram is None else np.add(gram, rows.T @ rows, out=gram)
    if gram is None or not np.isfinite(gram.trace()):
        raise NotFiniteError
    return np.maximum(np.linalg.eigvalsh(gram)[::-1], 0)
