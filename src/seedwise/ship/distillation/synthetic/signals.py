"""Synthetic images and other signals, and synthetic token sequences."""

from typing import Any

import numpy as np

from seedwise.core.types import Array

_MAX_MIXED = 0.5
_SAMPLE_ROWS = 200
# Signals are translated along axes of at least this length and autocorrelation, by up to one cell
# for each ``_CELLS_PER_STEP`` cells of the axis.
_MIN_AXIS, _MIN_AUTOCORRELATION, _CELLS_PER_STEP = 16, 0.5, 16
_MAX_MASKED, _MAX_REPLACED = 0.3, 0.15


class SignalSampler:
    """Mixup: each row is mostly one real row and partly another, both translated a little.

    The layout is not known, so rows move along the axes on which neighbouring cells are correlated.
    """

    def __init__(self, X: Array) -> None:
        self.X, self.width = X, X[0].size
        sample = X[:: 1 + len(X) // _SAMPLE_ROWS].astype(np.float32)
        sample -= sample.mean(axis=0)
        floor = _MIN_AUTOCORRELATION * np.square(sample).sum()
        self.axes = [
            axis
            for axis in range(1, X.ndim)
            if X.shape[axis] >= _MIN_AXIS and (sample * np.roll(sample, 1, axis)).sum() > floor
        ]

    @staticmethod
    def accepts(X: Any) -> bool:
        return isinstance(X, np.ndarray) and X.ndim > 2 and (X.dtype.kind == "f" or X.dtype == "u1")

    def around(self, bases: Array, seeds: Array) -> Array:
        rng = np.random.default_rng(seeds.sum())
        partners = rng.integers(len(self.X), size=len(bases))
        own, other = self._translate(bases, rng), self._translate(partners, rng)
        fraction = _MAX_MIXED * rng.random((len(bases), *[1] * (own.ndim - 1)), np.float32)
        blend = (1 - fraction) * own + fraction * other
        return np.asarray(blend if own.dtype.kind == "f" else blend.round(), own.dtype)

    def _translate(self, indices: Array, rng: np.random.Generator) -> Array:
        rows = self.X[indices]
        for axis in self.axes:
            directions = rng.integers(-1, 2, len(rows))
            step = 1 + int(rng.integers(max(1, rows.shape[axis] // _CELLS_PER_STEP)))
            for direction in (-1, 1):
                chosen = directions == direction
                rows[chosen] = np.roll(rows[chosen], direction * step, axis)
        return rows


class TokenSampler:
    """Real rows with some tokens masked and some replaced. The first and last are never touched.

    Without the id of a mask token, a token is masked by hiding it from attention.
    """

    def __init__(self, X: Array, mask_token: int | None = None) -> None:
        self.X, self.mask_token = X, mask_token
        self.width = X["input_ids"][0].size
        self.vocabulary = X["input_ids"][self._inner(X)]

    @staticmethod
    def accepts(X: Any) -> bool:
        return isinstance(X, np.ndarray) and "input_ids" in (X.dtype.names or ())

    def around(self, bases: Array, seeds: Array) -> Array:
        rng = np.random.default_rng(seeds.sum())
        rows = self.X[bases]
        inner = self._inner(rows)
        masked, replaced = (
            inner & (rng.random(inner.shape) < limit * rng.random((len(rows), 1)))
            for limit in (_MAX_MASKED, _MAX_REPLACED)
        )
        rows["input_ids"][replaced] = rng.choice(self.vocabulary, replaced.sum())
        if self.mask_token is not None:
            rows["input_ids"][masked] = self.mask_token
        elif "attention_mask" in (rows.dtype.names or ()):
            rows["attention_mask"][masked] = 0
        return rows

    @staticmethod
    def _inner(rows: Array) -> Array:
        """A mask of the tokens that are neither padding, nor the first or last of their row."""
        used = np.ones(rows["input_ids"].shape, bool)
        if "attention_mask" in (rows.dtype.names or ()):
            used = rows["attention_mask"] != 0
        position = used.cumsum(axis=1)
        return np.asarray(used & (position > 1) & (position < position[:, -1:]))
