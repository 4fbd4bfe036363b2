"""Synthetic rows: inputs like the user's, on which a student is fitted to the pool's predictions.

On the training rows the members all agree, having fitted them. What a student must learn lies
between and around those rows, so new ones are sampled there.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy.sparse import issparse

from seedwise.core.containers import concat, row_count, take_rows
from seedwise.core.errors import NotDistillableError
from seedwise.core.offsets import OffsetRows
from seedwise.core.types import Array
from seedwise.ship.distillation.synthetic.signals import SignalSampler, TokenSampler
from seedwise.ship.distillation.synthetic.splices import DocumentSampler, SparseSampler
from seedwise.ship.distillation.synthetic.tables import TableSampler

_MAX_SOURCE_ROWS = 100_000
_BLOCK_CELLS = 2**21
MAX_CELLS = 2**25
_MAX_CANDIDATES = 3  # At most this many rows are sampled for each one that is kept.


class RowSampler(Protocol):
    """Samples a row near each real one in ``bases``. A row has about ``width`` cells."""

    width: int

    def around(self, bases: Array) -> Any: ...


def sampler_for(X: Any, rng: np.random.Generator, mask_token: int | None = None) -> RowSampler:
    if isinstance(X, OffsetRows):
        return _OffsetSampler(X, rng)
    if issparse(X):
        return SparseSampler(X, rng)
    if TokenSampler.accepts(X):
        return TokenSampler(X, rng, mask_token)
    if isinstance(X, np.ndarray) and X.dtype.names:
        return _FieldSampler(X, rng)
    if SignalSampler.accepts(X):
        return SignalSampler(X, rng)
    if DocumentSampler.accepts(X):
        return DocumentSampler(X, rng)
    if not TableSampler.accepts(X):
        raise NotDistillableError(
            "Synthetic rows can be made from tables, sparse rows, documents and images, and these "
            "rows are none of those.",
            "Ship one plain fit, or give the rows as a table.",
        )
    return TableSampler(X, rng)


class _OffsetSampler:
    """A new row keeps the offset of the real one that it is made from."""

    def __init__(self, X: OffsetRows, rng: np.random.Generator) -> None:
        self.offset, self.sampler = X.offset, sampler_for(X.X, rng)
        self.width = self.sampler.width

    def around(self, bases: Array) -> OffsetRows:
        return OffsetRows(self.sampler.around(bases), self.offset[bases])


class _FieldSampler:
    """Rows with several named inputs, each of which has its own sampler."""

    def __init__(self, X: Array, rng: np.random.Generator) -> None:
        self.X, self.samplers = X, {name: sampler_for(X[name], rng) for name in X.dtype.names or ()}
        self.width = sum(sampler.width for sampler in self.samplers.values())

    def around(self, bases: Array) -> Array:
        rows = self.X[bases]
        for name, sampler in self.samplers.items():
            rows[name] = sampler.around(bases)
        return rows


class Synthesiser:
    """Makes rows of the same type and columns as ``X``, more of them near its heavier rows.

    Attributes:
        real: The rows that new ones are made from: those of ``X`` with any weight, up to a limit.
        rows: Their indices in ``X``, in order.
    """

    def __init__(self, X: Any, weights: Array | None, rng: np.random.Generator) -> None:
        weights = np.ones(row_count(X)) if weights is None else weights
        rows = np.sort(rng.permutation(np.flatnonzero(weights))[:_MAX_SOURCE_ROWS])
        self.real, self.rows, self.rng = take_rows(X, rows), rows, rng
        self.probabilities = weights[rows] / weights[rows].sum()
        self.sampler = sampler_for(self.real, rng)

    def draw_near(self, rows: Array, count: int) -> Any:
        """``count`` synthetic rows, made from the real ones at these indices."""
        return self.sampler.around(np.sort(self.rng.choice(rows, count)))

    def draw(self, count: int, weigh: Callable[[Any], Array] | None = None) -> Any:
        """About ``count`` new rows, or fewer if they are very wide.

        With ``weigh``, more are made, and each is kept with a probability that is proportional to
        the sampling weight which that function gives it.
        """
        count = min(count, max(1, MAX_CELLS // self.sampler.width))
        step = min(count, max(1, _BLOCK_CELLS // self.sampler.width))
        parts, kept = [], 0
        while kept < count:
            # Trees predict faster on sorted rows, which tend to take the same branches in turn.
            bases = np.sort(self.rng.choice(len(self.probabilities), step, p=self.probabilities))
            part, order, fraction = self.sampler.around(bases), np.arange(step), 1.0
            if weigh is not None:
                weights = weigh(part)
                fraction = max(weights.mean() / weights.max(), 1 / _MAX_CANDIDATES)
                order = np.argsort(self.rng.random(step) / weights)
            accepted = order[: int(np.ceil(fraction * step))]
            chosen = np.sort(self.rng.permutation(accepted)[: count - kept])
            parts.append(take_rows(part, chosen))
            kept += len(chosen)
        return concat(parts)
