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

_DOUBLE = float(np.finfo(float).eps)
_SPARE = 0.01  # A ridge that leaves under this share of the rows unfitted is mere jitter.


@dataclass(frozen=True, eq=False)
class Factorisation:
    """The Gram matrix as ``basis @ diag(eigenvalues) @ basis.T``, without its null space.

    Features are decomposed as they are, at a cost that is quadratic only in their shorter side
    and without squaring their condition number. An intercept is projected out, and costs one row.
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
            raise InputError(
                f"There are {len(matrix):,} rows and {len(targets):,} targets.",
                "Give two rows or more, and one target a row.",
            )
        # Under a ridge no direction is amplified, so the input's rounding cannot pass for one.
        trusted = _DOUBLE if design.ridge else eps
        if design.is_gram:
            values, basis = _eigen(matrix, eps)
            rank = int(np.count_nonzero(values > _slack(len(matrix), trusted) * values[0]))
        else:
            values, basis, rank = _singular(matrix, design.intercept, trusted)
        if not rank:
            raise InputError("The features are constant or zero.", "Give some that vary.")
        rank = min(rank, len(matrix) - design.intercept)
        return cls(design, targets, basis[:, :rank], values[:rank])

    @property
    def rows(self) -> int:
        return len(self.targets) - self.design.intercept

    @property
    def outputs(self) -> int:
        return int(self.targets.shape[1])

    @property
    def rank(self) -> int:
        return len(self.eigenvalues)

    @property
    def fitted_share(self) -> Array:
        """How much of the target the fit keeps, along each direction."""
        return np.asarray(self.eigenvalues / (self.eigenvalues + self.design.ridge))

    @property
    def interpolates(self) -> bool:
        return self.rank >= self.rows and self.fitted_share.mean() > 1 - _SPARE

    @cached_property
    def coordinates(self) -> Array:
        return np.asarray(self.basis.T @ self._centred)

    @property
    def squared_norm(self) -> float:
        """tr(Y' (G + ridge)^-1 Y), over the directions that the weights can fit."""
        return float((np.square(self.coordinates).T / (self.eigenvalues + self.design.ridge)).sum())

    @cached_property
    def beyond(self) -> Array:
        """The part of the targets that no weights can fit."""
        left = self._centred - self.basis @ self.coordinates
        return np.asarray(left * (self.rank < self.rows))

    @cached_property
    def copies(self) -> tuple[Array, Array]:
        """As ``first_copies``. In a Gram matrix, copies are rows that only rounding sets apart."""
        matrix = self.design.matrix
        if not self.design.is_gram:
            return first_copies(matrix)
        own, slack = matrix.diagonal(), 100 * np.finfo(matrix.dtype).eps
        alike = np.array(
            [np.argmax(own + row[i] - 2 * row <= slack * row[i]) for i, row in enumerate(matrix)]
        )
        return first_copies(alike)

    @cached_property
    def merged(self) -> tuple["Factorisation", Array, tuple[Finding, ...]]:
        """With duplicate rows as one if the model then interpolates, and each row's place there."""
        first, place = self.copies
        if 2 <= len(first) < len(place) and self.rank >= len(first) - self.design.intercept:
            means, finding = merged_targets(self.targets, place)
            distinct = Factorisation.of(self.design.on(first), means)
            if distinct.interpolates:
                return distinct, place, (finding,)
        return self, np.arange(len(place)), ()

    @property
    def _centred(self) -> Array:
        return np.asarray(self.targets - self.design.intercept * self.targets.mean(axis=0))


def first_copies(rows: Array) -> tuple[Array, Array]:
    """The first of each distinct row, in order, and each row's place among those."""
    flat = np.ascontiguousarray(rows.reshape(len(rows), -1) + 0)  # Minus zero is zero.
    _, first, place = np.unique(flat.view(f"V{flat[0].nbytes}").ravel(), True, True)
    return np.sort(first), np.argsort(np.argsort(first))[place]


def merged_targets(targets: Array, place: Array) -> tuple[Array, Finding]:
    means = np.zeros((place.max() + 1, targets.shape[1]))
    np.add.at(means, place, targets / np.bincount(place)[place, None])
    clash = "" if np.allclose(means[place], targets) else ", and targets that clash were averaged"
    message = (
        f"{pluralise(len(place) - len(means), 'duplicate row')} counted as the first copy{clash}."
    )
    return means, Finding("duplicates", message, "Copies are left out together.")


def _slack(size: int, eps: float) -> float:
    """Where rounding ends. In single precision, the worst case would throw real directions away."""
    return float(eps * (size if eps < 1e-10 else np.sqrt(size)))


def _singular(features: Array, intercept: bool, eps: float) -> tuple[Array, Array, int]:
    """The Gram matrix's eigenvalues and vectors, and a rank that no column's units can change."""
    centred = features - intercept * features.mean(axis=0)
    sizes, slack = linalg.norm(centred, axis=0), _slack(max(features.shape), eps)
    varies = sizes > _slack(len(features), _DOUBLE) * linalg.norm(features, axis=0)
    if not varies.any():
        return sizes, centred, 0
    columns = np.argsort(-sizes)  # Largest first keeps small directions accurate.
    columns = columns[varies[columns]]
    basis, values, _ = linalg.svd(centred[:, columns], full_matrices=False)
    even = values
    if values[min(len(values), len(features) - intercept) - 1] <= slack * values[0]:
        even = linalg.svdvals(centred[:, columns] / sizes[columns])
    return values**2, basis, int(np.count_nonzero((even > slack * even[0]) & (values > 0)))


def _eigen(gram: Array, eps: float) -> tuple[Array, Array]:
    square = gram.shape[0] == gram.shape[1]
    if square and np.abs(gram - gram.T).max() <= np.sqrt(eps) * np.abs(gram).max():
        values, basis = linalg.eigh(gram, driver="evd")
        if values.min() >= -np.sqrt(eps) * values.max():
            return values[::-1], basis[:, ::-1]
    raise InputError(
        "The Gram matrix is not square, symmetric and positive semi-definite.",
        "Give the kernel of the training rows with themselves, or features=.",
    )
