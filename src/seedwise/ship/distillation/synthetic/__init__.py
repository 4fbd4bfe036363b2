"""Synthetic rows: inputs like the user's, on which a student is fitted to the pool's predictions.

On the training rows the members all agree, having fitted them. What a student must learn lies
between and around those rows, so new ones are sampled there.

They are keyed by the content of the real rows. Two retrains on nearly the same table therefore get
nearly the same synthetic rows, and their students share the noise of that sample.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
from scipy.sparse import issparse

from seedwise.core.containers import concat, row_count, take_rows
from seedwise.core.errors import NotDistillableError
from seedwise.core.hashing import mix_bits
from seedwise.core.offsets import OffsetRows, without_offset
from seedwise.core.order import content_hashes
from seedwise.core.seeds import derive_seed
from seedwise.core.types import Array
from seedwise.ship.distillation.synthetic.signals import SignalSampler, TokenSampler
from seedwise.ship.distillation.synthetic.splices import DocumentSampler, SparseSampler
from seedwise.ship.distillation.synthetic.tables import TableSampler
from seedwise.training.keys import distinct_keys

_MAX_SOURCE_ROWS = 100_000
_BLOCK_CELLS = 2**23  # Each block of a data frame also costs a few calls for each column.
MAX_CELLS = 2**25
_MAX_CANDIDATES = 3  # At most this many rows are sampled for each one that is kept.


class RowSampler(Protocol):
    """Samples a row near each real one in ``bases``. A row has about ``width`` cells.

    ``seeds`` holds 64 random bits for each new row, and is the only source of randomness.
    """

    width: int

    def around(self, bases: Array, seeds: Array) -> Any: ...


def sampler_for(X: Any, keys: Array, mask_token: int | None = None) -> RowSampler:
    """The sampler for this kind of row. ``keys`` holds 64 random bits for each row of ``X``."""
    if isinstance(X, OffsetRows):
        return _OffsetSampler(X, keys)
    if issparse(X):
        return SparseSampler(X)
    if TokenSampler.accepts(X):
        return TokenSampler(X, mask_token)
    if isinstance(X, np.ndarray) and X.dtype.names:
        return _FieldSampler(X, keys)
    if SignalSampler.accepts(X):
        return SignalSampler(X)
    if DocumentSampler.accepts(X):
        return DocumentSampler(X)
    if not TableSampler.accepts(X):
        raise NotDistillableError(
            "Synthetic rows can be made from tables, sparse rows, documents and images, and these "
            "rows are none of those.",
            "Ship one plain fit, or give the rows as a table.",
        )
    return TableSampler(X, keys)


class _OffsetSampler:
    """A new row keeps the offset of the real one that it is made from."""

    def __init__(self, X: OffsetRows, keys: Array) -> None:
        self.offset, self.sampler = X.offset, sampler_for(X.X, keys)
        self.width = self.sampler.width

    def around(self, bases: Array, seeds: Array) -> OffsetRows:
        return OffsetRows(self.sampler.around(bases, seeds), self.offset[bases])


class _FieldSampler:
    """Rows with several named inputs, each of which has its own sampler."""

    def __init__(self, X: Array, keys: Array) -> None:
        self.X, self.samplers = (
            X,
            {name: sampler_for(X[name], keys) for name in X.dtype.names or ()},
        )
        self.width = sum(sampler.width for sampler in self.samplers.values())

    def around(self, bases: Array, seeds: Array) -> Array:
        rows = self.X[bases]
        for name, sampler in self.samplers.items():
            rows[name], seeds = sampler.around(bases, seeds), mix_bits(seeds)
        return rows


class Synthesiser:
    """Makes rows of the same type and columns as ``X``, more of them near its heavier rows.

    Attributes:
        real: The rows that new ones are made from: those of ``X`` with any weight, up to a limit.
        rows: Their indices in ``X``, in order.
    """

    def __init__(self, X: Any, weights: Array | None, seed: int) -> None:
        weights = np.ones(row_count(X)) if weights is None else weights
        keys = distinct_keys(content_hashes(without_offset(X)))
        rows = np.flatnonzero(weights)
        self.rows = rows = np.sort(rows[np.argsort(mix_bits(keys[rows]))[:_MAX_SOURCE_ROWS]])
        self.real, self._keys, self._weights = take_rows(X, rows), keys[rows], weights[rows]
        self._sampler = sampler_for(self.real, self._keys)
        self._salts = (derive_seed(seed, draw) for draw in itertools.count())

    def draw_near(self, rows: Array, count: int) -> Any:
        """``count`` synthetic rows, made from the real ones at these indices."""
        return self._draw(np.bincount(rows, minlength=len(self.rows)), count, None)

    def draw(self, count: int, weigh: Callable[[Any], Array] | None = None) -> Any:
        """``count`` new rows, or fewer if they are very wide.

        With ``weigh``, more are made, and each is kept with a probability that is proportional to
        the sampling weight which that function gives it.
        """
        return self._draw(
            self._weights, min(count, max(1, MAX_CELLS // self._sampler.width)), weigh
        )

    def _draw(self, shares: Array, count: int, weigh: Callable[[Any], Array] | None) -> Any:
        step = min(count, max(1, _BLOCK_CELLS // self._sampler.width))
        step += 3 * math.isqrt(step)  # The size of a block varies by chance.
        blocks, parts, kept = self._blocks(step * shares / shares.sum()), [], 0
        while kept < count:
            bases, seeds = next(blocks)
            part, accepted = self._sampler.around(bases, seeds), np.arange(len(bases))
            if weigh is not None:
                weights = weigh(part)
                fraction = max(weights.mean() / weights.max(), 1 / _MAX_CANDIDATES)
                order = np.argsort(mix_bits(~seeds) / weights)
                accepted = order[: math.ceil(fraction * len(order))]
            chosen = np.sort(accepted[np.argsort(seeds[accepted])[: count - kept]])
            parts.append(take_rows(part, chosen))
            kept += len(chosen)
        return concat(parts)

    def _blocks(self, expected: Array) -> Iterator[tuple[Array, Array]]:
        """Bases and their seeds, in blocks in which each real row is ``expected`` so many times.

        This is systematic sampling. A row's k-th seed depends on its key and on k alone.
        """
        keys = mix_bits(self._keys + np.uint64(next(self._salts)))
        phases, used = keys / 2.0**64, np.zeros(len(keys), int)
        for block in itertools.count(1):
            counts = (block * expected + phases).astype(int) - used
            bases = np.repeat(np.arange(len(keys)), counts)
            turns = np.arange(len(bases)) + (used + counts - np.cumsum(counts))[bases]
            used += counts
            if len(bases):
                yield bases, mix_bits(keys[bases] + turns.astype(np.uint64))
