"""New images and other signals, and new rows of tokens: what networks take beside tables."""

from typing import Any

import numpy as np

from seedwise.core.types import Array

_MOST_BLENDED = 0.5
_SAMPLE, _SHORTEST_AXIS, _ALIKE, _CELLS_A_STEP = 200, 16, 0.5, 16
_MOST_HIDDEN, _MOST_REPLACED = 0.3, 0.15


class Blends:
    """Each is mostly one real row and partly another, both moved a little.

    Their layout is not known, so they move along the axes on which neighbouring cells are alike.
    """

    def __init__(self, X: Array, rng: np.random.Generator) -> None:
        self.X, self.rng, self.width = X, rng, X[0].size
        sample = X[:: 1 + len(X) // _SAMPLE].astype(np.float32)
        sample -= sample.mean(axis=0)
        self.axes = [
            axis
            for axis in range(1, X.ndim)
            if X.shape[axis] >= _SHORTEST_AXIS
            and (sample * np.roll(sample, 1, axis)).sum() > _ALIKE * np.square(sample).sum()
        ]

    @staticmethod
    def describes(X: Any) -> bool:
        return isinstance(X, np.ndarray) and X.ndim > 2 and (X.dtype.kind == "f" or X.dtype == "u1")

    def around(self, bases: Array) -> Array:
        own, other = map(self._moved, (bases, self.rng.integers(len(self.X), size=len(bases))))
        share = _MOST_BLENDED * self.rng.random((len(bases), *[1] * (own.ndim - 1)), np.float32)
        blend = (1 - share) * own + share * other
        return np.asarray(blend if own.dtype.kind == "f" else blend.round(), own.dtype)

    def _moved(self, numbers: Array) -> Array:
        rows = self.X[numbers]
        for axis in self.axes:
            ways = self.rng.integers(-1, 2, len(rows))
            step = 1 + int(self.rng.integers(max(1, rows.shape[axis] // _CELLS_A_STEP)))
            for way in (-1, 1):
                rows[ways == way] = np.roll(rows[ways == way], way * step, axis)
        return rows


class Tokens:
    """Real rows with some tokens masked and some replaced. The first and last are never touched.

    Without the id of a mask token, a token is masked by hiding it from attention.
    """

    def __init__(self, X: Array, rng: np.random.Generator, mask_token: int | None = None) -> None:
        self.X, self.rng, self.mask_token = X, rng, mask_token
        self.width = X["input_ids"][0].size
        self.vocabulary = X["input_ids"][self._inner(X)]

    @staticmethod
    def describes(X: Any) -> bool:
        return isinstance(X, np.ndarray) and "input_ids" in (X.dtype.names or ())

    def around(self, bases: Array) -> Array:
        rows = self.X[bases]
        inner = self._inner(rows)
        masked, replaced = (
            inner & (self.rng.random(inner.shape) < most * self.rng.random((len(rows), 1)))
            for most in (_MOST_HIDDEN, _MOST_REPLACED)
        )
        rows["input_ids"][replaced] = self.rng.choice(self.vocabulary, replaced.sum())
        if self.mask_token is not None:
            rows["input_ids"][masked] = self.mask_token
        elif "attention_mask" in (rows.dtype.names or ()):
            rows["attention_mask"][masked] = 0
        return rows

    @staticmethod
    def _inner(rows: Array) -> Array:
        used = np.ones(rows["input_ids"].shape, bool)
        if "attention_mask" in (rows.dtype.names or ()):
            used = rows["attention_mask"] != 0
        place = used.cumsum(axis=1)
        return np.asarray(used & (place > 1) & (place < place[:, -1:]))
