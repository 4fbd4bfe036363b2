"""New sparse rows and new documents: each is part of one real row and part of another."""

from typing import Any

import numpy as np

from seedwise.core.types import Array

_MOST_REPLACED = 0.5


class SparseRows:
    def __init__(self, X: Any, rng: np.random.Generator) -> None:
        self.X, self.rng = X, rng
        self.width = max(1, X.nnz // X.shape[0])

    def around(self, bases: Array) -> Any:
        replaced = self.rng.uniform(0, _MOST_REPLACED, len(bases))
        own = self._thinned(bases, 1 - replaced)
        other = self._thinned(self.rng.permutation(bases), replaced)
        return own + (other - other.multiply(own.astype(bool)))

    def _thinned(self, rows: Array, chance: Array) -> Any:
        part = self.X[rows]
        part.data *= self.rng.random(part.nnz) < np.repeat(chance, np.diff(part.indptr))
        part.eliminate_zeros()
        return part


class Documents:
    def __init__(self, X: Any, rng: np.random.Generator) -> None:
        self.words, self.rng = [text.split() for text in X], rng
        self.width = max(1, sum(map(len, self.words)) // len(self.words))

    @staticmethod
    def describes(X: Any) -> bool:
        return len(getattr(X, "shape", ())) < 2 and all(isinstance(row, str) for row in X)

    def around(self, bases: Array) -> list[str]:
        shares = self.rng.uniform(0, _MOST_REPLACED, len(bases))
        return [*map(self._spliced, bases, self.rng.permutation(bases), shares)]

    def _spliced(self, base: int, other: int, share: float) -> str:
        """A document with a run of its words replaced by a run of another's."""
        own, foreign = self.words[base], self.words[other]
        cut, put = (self._run(len(words), share) for words in (own, foreign))
        return " ".join([*own[: cut.start], *foreign[put], *own[cut.stop :]])

    def _run(self, words: int, share: float) -> slice:
        length = round(share * words)
        start = int(self.rng.integers(words - length + 1))
        return slice(start, start + length)
