"""The design matrix or Gram matrix of a linear or kernel model, and its encoded targets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from seedwise.core.errors import InputError, first_line
from seedwise.core.frames import to_cpu
from seedwise.core.labels import is_missing
from seedwise.core.memory import check_memory
from seedwise.core.types import Array

MAX_CELLS = 2**30  # This many take 8.6 GB in double precision.
SUBSAMPLE = "Use a sample of the rows."


@dataclass(frozen=True)
class Design:
    """A matrix of features, or a Gram matrix.

    Attributes:
        ridge: The penalty on the squared weights, which is added to the summed squared error.
        intercept: Whether the model has a constant that is not penalised.
        cross_kernel: The model's own implementation of ``kernel_with``, if it has one.
        prior_variance: The prior variance of the weights, if the model fixes it.
    """

    matrix: Array
    is_gram: bool
    ridge: float = 0.0
    intercept: bool = False
    cross_kernel: Callable[[Any], tuple[Array, Array]] | None = None
    prior_variance: float | None = None

    def take_rows(self, rows: Array) -> "Design":
        def cross_kernel(new: object) -> tuple[Array, Array]:
            cross, diagonal = self.kernel_with(new)
            return cross[:, rows], diagonal

        matrix = self.matrix[np.ix_(rows, rows)] if self.is_gram else self.matrix[rows]
        return replace(self, matrix=matrix, cross_kernel=cross_kernel)

    def kernel_with(self, new: object) -> tuple[Array, Array]:
        """Return the kernel of new rows with the training rows, and of each with itself."""
        remedy = "Give new= as a tuple: the new x training kernel, and the new rows' own diagonal."
        if self.cross_kernel is not None:
            cross, diagonal = self.cross_kernel(new)
        elif not self.is_gram:
            cross, diagonal = linear_kernel(as_matrix(new, "new features"), self.matrix)
        elif isinstance(new, tuple):
            cross, diagonal = as_matrix(new[0], "new rows' kernel"), np.asarray(new[1], float)
        else:
            raise InputError("The kernel of the new rows is not known.", remedy)
        if cross.shape != (len(diagonal), len(self.matrix)):
            raise InputError(f"The new rows' kernel has shape {cross.shape}.", remedy)
        return cross, diagonal


def as_matrix(values: object, what: str) -> Array:
    """Convert to a finite matrix. Single precision is kept, since it sets the rank's tolerance."""
    check_size(np.prod(getattr(values, "shape", 0), dtype=float), what)
    try:
        matrix = _to_dense(values)
        matrix = matrix if matrix.dtype == np.float32 else matrix.astype(float)
    except (ValueError, TypeError) as error:
        cause = f"The {what} are not numbers: {first_line(error)}."
        raise InputError(cause, "Encode them.") from error
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        remedy = "Give rows x columns, without missing values."
        raise InputError(f"The {what} are not a finite matrix.", remedy)
    return matrix


def check_size(cells: float, what: str, remedy: str = SUBSAMPLE) -> None:
    if cells > MAX_CELLS:
        cause = f"The {what} would take {8 * cells / 1e9:,.0f} GB, and the limit is 8.6 GB."
        raise InputError(cause, remedy)
    check_memory(8 * cells, f"Holding the {what}", remedy)


def check_decomposition(rows: int, columns: int) -> None:
    """Check memory for the matrix, and three more of its size for factors and LAPACK's work."""
    check_memory(4 * 8 * rows * columns, f"Decomposing a {rows:,} x {columns:,} matrix", SUBSAMPLE)


def check_new_rows(new: int, training: int) -> None:
    step = f"The kernel of {new:,} new rows with {training:,} training rows"
    check_memory(8 * new * training, step, "Give fewer new rows at a time.")


def encode_targets(targets: object, classifier: bool = False) -> Array:
    """Return rows x outputs. Labels become columns of -1 and 1, as in ``RidgeClassifier``."""
    y = _to_dense(targets)
    if not y.ndim or not y.size:
        raise InputError("There is no target.", "Give y, with one entry for each row.")
    y = y[:, 0] if y.shape[1:] == (1,) else y
    if is_missing(y).any():
        raise InputError("Some targets are missing or infinite.", "Leave those rows out.")
    y = np.array(y.tolist()) if y.dtype == object else y
    if y.ndim == 1 and (classifier or y.dtype.kind not in "iuf"):
        classes, codes = np.unique(y, return_inverse=True)
        remedy = "Check that y holds classes, or give it as numbers to a regressor."
        check_size(len(y) * len(classes), f"targets of {len(classes):,} classes", remedy)
        columns = [1] if len(classes) == 2 else range(len(classes))
        y = np.where(codes[:, None] == columns, 1.0, -1.0)
    return as_matrix(y.reshape(len(y), -1), "targets").astype(float)


def linear_kernel(new: Array, features: Array) -> tuple[Array, Array]:
    """Return the inner products of new rows with the training rows, and of each with itself."""
    if new.shape[1] != (width := features.shape[1]):
        raise InputError(f"The new rows have {new.shape[1]} features.", f"Give {width}.")
    check_new_rows(len(new), len(features))
    new = new.astype(float)
    return new @ features.T, np.square(new).sum(axis=1)


def _to_dense(values: Any) -> Array:
    return np.asarray(values.toarray() if issparse(values) else to_cpu(values))
