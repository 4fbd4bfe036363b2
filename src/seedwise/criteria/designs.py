"""A linear or kernel model as the matrix that it is linear in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from seedwise.core.errors import InputError, first_line
from seedwise.core.labels import is_missing
from seedwise.core.memory import check_memory
from seedwise.core.types import Array

MOST_CELLS = 2**30  # Eight gigabytes.
_SAMPLE = "Use a sample of the rows."


@dataclass(frozen=True)
class Design:
    """Features, or a Gram matrix.

    Attributes:
        ridge: The penalty on the squared weights, beside the summed squared error.
        intercept: Whether there is a constant that is not penalised.
        prior: The variance of the weights, where the model sets it.
        against: From new rows to their kernel with the training rows, and with themselves.
    """

    matrix: Array
    is_gram: bool
    ridge: float = 0.0
    intercept: bool = False
    against: Callable[[Any], tuple[Array, Array]] | None = None
    prior: float | None = None

    def on(self, rows: Array) -> "Design":
        def against(new: Any) -> tuple[Array, Array]:
            cross, own = self.kernel_with(new)
            return cross[:, rows], own

        matrix = self.matrix[np.ix_(rows, rows)] if self.is_gram else self.matrix[rows]
        return replace(self, matrix=matrix, against=against)

    def kernel_with(self, new: Any) -> tuple[Array, Array]:
        if self.against is not None:
            cross, own = self.against(new)
        elif self.is_gram:
            if not isinstance(new, tuple):
                raise InputError("The kernel is not known.", "Give (new x training, its diagonal).")
            cross, own = checked(new[0], "new rows' kernel"), np.asarray(new[1], float)
        else:
            cross, own = products(checked(new, "new features"), self.matrix)
        if cross.shape != (len(own), len(self.matrix)):
            raise InputError(
                f"The new rows' kernel has shape {cross.shape}.", "Give new x training."
            )
        return cross, own


def checked(values: Any, what: str) -> Array:
    """A finite matrix. Single precision is kept, since it says how far the rank can be trusted."""
    check_size(np.prod(getattr(values, "shape", 0), dtype=float), what)
    try:
        matrix = _dense(values)
        matrix = matrix if matrix.dtype == np.float32 else matrix.astype(float)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"The {what} are not numbers: {first_line(error)}.", "Encode them."
        ) from error
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise InputError(
            f"The {what} are not a finite matrix.", "Give rows x columns, without gaps."
        )
    return matrix


def check_size(cells: float, what: str, remedy: str = _SAMPLE) -> None:
    if cells > MOST_CELLS:
        cause = f"The {what} would take {8 * cells / 1e9:,.0f} GB, and the limit is 8.6."
        raise InputError(cause, remedy)
    check_memory(8 * cells, f"Holding the {what}", remedy)


def check_decomposition(rows: int, columns: int) -> None:
    """The matrix, and at least three more of its size for the factors and LAPACK's work."""
    check_memory(4 * 8 * rows * columns, f"Decomposing a {rows:,} x {columns:,} matrix", _SAMPLE)


def check_new_rows(new: int, training: int) -> None:
    step = f"The kernel of {new:,} new rows with {training:,} training rows"
    check_memory(8 * new * training, step, "Ask about fewer new rows at a time.")


def targets(y: Any, classifier: bool = False) -> Array:
    """Rows x outputs. Labels become -1 and 1, as in ``RidgeClassifier``."""
    y = _dense(y)
    if not y.ndim or not y.size:
        raise InputError("There is no target.", "Give y, with one entry a row.")
    y = y[:, 0] if y.shape[1:] == (1,) else y
    if is_missing(y).any():
        raise InputError("Some targets are missing or infinite.", "Leave those rows out.")
    y = np.array(y.tolist()) if y.dtype == object else y
    if y.ndim == 1 and (classifier or y.dtype.kind not in "iuf"):
        classes, codes = np.unique(y, return_inverse=True)
        remedy = "Check that y holds classes, or give it as numbers to a regressor."
        check_size(len(y) * len(classes), f"targets of {len(classes):,} classes", remedy)
        y = 2.0 * (codes[:, None] == np.arange(len(classes))[len(classes) == 2 :]) - 1
    return checked(y.reshape(len(y), -1), "targets").astype(float)


def products(new: Array, features: Array) -> tuple[Array, Array]:
    if new.shape[1] != features.shape[1]:
        raise InputError(
            f"The new rows have {new.shape[1]} features.", f"Give {features.shape[1]}."
        )
    check_new_rows(len(new), len(features))
    new = new.astype(float)
    return new @ features.T, np.square(new).sum(axis=1)


def _dense(values: Any) -> Array:
    if hasattr(values, "requires_grad"):  # A tensor, such as a network's last hidden layer.
        values = values.numpy(force=True)
    return np.asarray(values.toarray() if issparse(values) else values)
