"""Synthetic sparse rows and documents: each is part of one real row and part of another."""

from typing import Any

import numpy as np

from seedwise.core.containers import is_table
from seedwise.core.types import Array

_MAX_REPLACED = 0.5


class SparseSampler:
    def __init__(self, X: Any, rng: np.random.Generator) -> None:
        self.X, self.rng = X, rng
        self.width = max(1, X.nnz // X.shape[0])

    def around(self, bases: Array) -> Any:
        replaced = self.rng.uniform(0, _MAX_REPLACED, len(bases))
        own = self._thin(bases, 1 - replaced)
        other = self._thin(self.rng.permutation(bases), replaced)
        return own + (other - other.multiply(own.astype(bool)))

    def _thin(self, rows: Array, keep: Array) -> Any:
        part = self.X[rows]
        part.data *= self.rng.random(part.nnz) < np.repeat(keep, np.diff(part.indptr))
        part.eliminate_zeros()
        return part


class DocumentSampler:
    def __init__(self, X: Any, rng: np.random.Generator) -> None:
        self.words, self.rng = [text.split() for text in X], rng
        self.width = max(1, sum(map(len, self.words)) // len(self.words))

    @staticmethod
    def accepts(X: Any) -> bool:
        return not is_table(X) and all(isinstance(row, str) for row in X)

    def around(self, bases: Array) -> list[str]:
        fractions = self.rng.uniform(0, _MAX_REPLACED, len(bases))
        return [*map(self._splice, bases, self.rng.permutation(bases), fractions)]

    def _splice(self, base: int, other: int, fraction: float) -> str:
        """A document with a span of its words replaced by a span of another's."""
        own, foreign = self.words[base], self.words[other]
        cut, put = (self._span(len(words), fraction) for words in (own, foreign))
        return " ".join([*own[: cut.start], *foreign[put], *own[cut.stop :]])

    def _span(self, words: int, fraction: float) -> slice:
        length = round(fraction * words)
        start = int(self.rng.integers(words - length + 1))
        return slice(start, start + length)
