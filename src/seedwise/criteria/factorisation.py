"""The one decomposition from which every criterion of a linear or kernel model follows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from seedwise.core.errors import InputError
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.criteria.designs import Design, check_decomposition
from seedwise.display.text import pluralise

_DOUBLE_EPS = float(np.finfo(float).eps)
_MAX_JITTER = 0.01  # A ridge that removes fewer of the degrees of freedom still interpolates.


@dataclass(frozen=True, eq=False)
class Factorisation:
    """The Gram matrix as ``basis @ diag(eigenvalues) @ basis.T``, without its null space.

    Features are decomposed directly, at a cost that is quadratic only in their shorter side and
    without squaring their condition number. An intercept is projected out, which uses up one row.

    Attributes:
        design: The features or the Gram matrix, with the model's ridge and intercept.
        targets: Rows x outputs, with labels as they were encoded.
        basis: The eigenvectors, as columns.
        eigenvalues: The eigenvalues that exceed rounding error, largest first.
    """

    design: Design
    targets: Array
    basis: Array
    eigenvalues: Array

    @classmethod
    def of(cls, design: Design, targets: Array) -> Self:
        check_decomposition(*design.matrix.shape)
        matrix, eps = np.asarray(design.matrix, float), float(np.finfo(design.matrix.dtype).eps)
        if len(matrix) != len(targets) or len(targets) < 2:
            cause = f"There are {len(matrix):,} rows and {len(targets):,} targets."
            raise InputError(cause, "Give two rows or more, and one target for each.")
        # A ridge amplifies no direction, so the input's own rounding error is harmless under one.
        rank_eps = _DOUBLE_EPS if design.ridge else eps
        if design.is_gram:
            values, basis = _decompose_gram(matrix, eps)
            rank = int(np.count_nonzero(values > _tolerance(len(matrix), rank_eps) * values[0]))
        else:
            values, basis, rank = _decompose_features(matrix, design.intercept, rank_eps)
        if not rank:
            raise InputError("The features are constant or zero.", "Give some that vary.")
        rank = min(rank, len(matrix) - int(design.intercept))
        return cls(design, targets, basis[:, :rank], values[:rank])

    @property
    def rows(self) -> int:
        """The number of rows, minus one for an intercept."""
        return len(self.targets) - int(self.design.intercept)

    @property
    def outputs(self) -> int:
        return int(self.targets.shape[1])

    @property
    def rank(self) -> int:
        return len(self.eigenvalues)

    @property
    def spectrum(self) -> Array:
        """The eigenvalues plus the ridge."""
        return self.eigenvalues + self.design.ridge

    @property
    def shrinkage(self) -> Array:
        """The fraction of the targets that the fit keeps, along each eigenvector."""
        return np.asarray(self.eigenvalues / self.spectrum)

    @property
    def interpolates(self) -> bool:
        return self.rank >= self.rows and self.shrinkage.mean() > 1 - _MAX_JITTER

    @cached_property
    def coordinates(self) -> Array:
        """The targets in the basis of eigenvectors."""
        return np.asarray(self.basis.T @ _centre(self.targets, self.design.intercept))

    @property
    def squared_norm(self) -> float:
        """tr(Y' (G + ridge)^-1 Y), over the directions that the weights can fit."""
        return float((np.square(self.coordinates).T / self.spectrum).sum())

    @cached_property
    def out_of_span(self) -> Array:
        """The part of the targets that no weights can fit."""
        rest = _centre(self.targets, self.design.intercept) - self.basis @ self.coordinates
        return np.asarray(rest) if self.rank < self.rows else np.zeros_like(rest)

    @cached_property
    def residuals(self) -> Array:
        """The targets minus the fitted values."""
        removed = (self.design.ridge / self.spectrum)[:, None] * self.coordinates
        return np.asarray(self.out_of_span + self.basis @ removed)

    @cached_property
    def duplicates(self) -> tuple[Array, Array]:
        """The ``unique_rows``. In a Gram matrix, rows at a distance of zero are duplicates."""
        matrix = self.design.matrix
        if not self.design.is_gram:
            return unique_rows(matrix)
        diagonal, tolerance = matrix.diagonal(), 100 * np.finfo(matrix.dtype).eps
        same = (diagonal + row[i] - 2 * row <= tolerance * row[i] for i, row in enumerate(matrix))
        return unique_rows(np.array([*map(np.argmax, same)]))

    @cached_property
    def without_duplicates(self) -> tuple["Factorisation", Array, tuple[Finding, ...]]:
        """The factorisation of the distinct rows, each row's index among them, and a finding.

        Duplicates are merged only if the model then interpolates. Otherwise nothing changes.
        """
        first, index = self.duplicates
        if 2 <= len(first) < len(index) and self.rank >= len(first) - int(self.design.intercept):
            means, findings = merge_targets(self.targets, index)
            distinct = Factorisation.of(self.design.take_rows(first), means)
            if distinct.interpolates:
                return distinct, index, findings
        return self, np.arange(len(index)), ()


def unique_rows(rows: Array) -> tuple[Array, Array]:
    """Return where each distinct row first occurs, in order, and each row's index among those."""
    flat = np.ascontiguousarray(rows.reshape(len(rows), -1) + 0)  # Adding 0 turns -0.0 into 0.0.
    as_bytes = flat.view(f"V{flat[0].nbytes}").ravel()
    _, first, index = np.unique(as_bytes, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[index]


def merge_targets(targets: Array, index: Array) -> tuple[Array, tuple[Finding, ...]]:
    """Average the targets of the rows that share an index, with a finding if any rows do."""
    means = np.zeros((index.max() + 1, targets.shape[1]))
    np.add.at(means, index, targets / np.bincount(index)[index, None])
    count = len(index) - len(means)
    note = "" if np.allclose(means[index], targets) else ", and targets that differ were averaged"
    message = f"{pluralise(count, 'duplicate row')} counted as the first copy{note}."
    finding = Finding("duplicates", message, "Copies are left out together.")
    return means, (finding,) if count else ()


def _centre(values: Array, intercept: bool) -> Array:
    return values - values.mean(axis=0) if intercept else values


def _tolerance(size: int, eps: float) -> float:
    """Return the relative size below which a singular value is rounding error.

    In single precision the worst-case bound, ``eps * size``, would discard real directions.
    """
    return float(eps * (size if eps < 1e-10 else np.sqrt(size)))


def _decompose_features(features: Array, intercept: bool, eps: float) -> tuple[Array, Array, int]:
    """Return the Gram matrix's eigenvalues, eigenvectors and rank, whatever the columns' scales."""
    centred = _centre(features, intercept)
    norms, tolerance = linalg.norm(centred, axis=0), _tolerance(max(features.shape), eps)
    varies = norms > _tolerance(len(features), _DOUBLE_EPS) * linalg.norm(features, axis=0)
    if not varies.any():
        return norms, centred, 0
    columns = np.argsort(-norms)  # Putting the largest first keeps small directions accurate.
    columns = columns[varies[columns]]
    basis, values, _ = linalg.svd(centred[:, columns], full_matrices=False)
    scaled = values
    if values[min(len(values), len(features) - int(intercept)) - 1] <= tolerance * values[0]:
        scaled = linalg.svdvals(centred[:, columns] / norms[columns])
    return values**2, basis, int(np.count_nonzero((scaled > tolerance * scaled[0]) & (values > 0)))


def _decompose_gram(gram: Array, eps: float) -> tuple[Array, Array]:
    square = gram.shape[0] == gram.shape[1]
    if square and np.abs(gram - gram.T).max() <= np.sqrt(eps) * np.abs(gram).max():
        values, basis = linalg.eigh(gram, driver="evd")
        if values.min() >= -np.sqrt(eps) * values.max():
            return values[::-1], basis[:, ::-1]
    cause = "The Gram matrix is not square, symmetric and positive semi-definite."
    raise InputError(cause, "Give the kernel of the training rows with themselves, or features=.")
