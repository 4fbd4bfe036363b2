"""Synthetic sparse rows and documents: each is part of one real row and part of another."""

from functools import partial
from typing import Any

import numpy as np

from seedwise.core.containers import is_table
from seedwise.core.types import Array

_MAX_REPLACED = 0.5


class SparseSampler:
    def __init__(self, X: Any) -> None:
        self.X = X
        self.width = max(1, X.nnz // X.shape[0])

    def around(self, bases: Array, seeds: Array) -> Any:
        rng = np.random.default_rng(seeds.sum())
        replaced = rng.uniform(0, _MAX_REPLACED, len(bases))
        own = self._thin(bases, 1 - replaced, rng)
        other = self._thin(rng.permutation(bases), replaced, rng)
        return own + (other - other.multiply(own.astype(bool)))

    def _thin(self, rows: Array, keep: Array, rng: np.random.Generator) -> Any:
        part = self.X[rows]
        part.data *= rng.random(part.nnz) < np.repeat(keep, np.diff(part.indptr))
        part.eliminate_zeros()
        return part


class DocumentSampler:
    def __init__(self, X: Any) -> None:
        self.words = [text.split() for text in X]
        self.width = max(1, sum(map(len, self.words)) // len(self.words))

    @staticmethod
    def accepts(X: Any) -> bool:
        return not is_table(X) and all(isinstance(row, str) for row in X)

    def around(self, bases: Array, seeds: Array) -> list[str]:
        rng = np.random.default_rng(seeds.sum())
        fractions = rng.uniform(0, _MAX_REPLACED, len(bases))
        return [*map(partial(self._splice, rng), bases, rng.permutation(bases), fractions)]

    def _splice(self, rng: np.random.Generator, base: int, other: int, fraction: float) -> str:
        """A document with a span of its words replaced by a span of another's."""
        own, foreign = self.words[base], self.words[other]
        cut, put = (_span(rng, len(words), fraction) for words in (own, foreign))
        return " ".join([*own[: cut.start], *foreign[put], *own[cut.stop :]])


def _span(rng: np.random.Generator, words: int, fraction: float) -> slice:
    length = round(fraction * words)
    start = int(rng.integers(words - length + 1))
    return slice(start, start + length)
