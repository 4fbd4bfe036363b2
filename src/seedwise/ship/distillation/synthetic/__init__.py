"""Transfer rows: inputs like the user's, on which a student is shown what the pool would say.

On the training rows the members all agree, having fitted them. What a student must learn lies
between and around those rows, so new ones are made there.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy.sparse import issparse

from seedwise.core.containers import concat, row_count, take_rows
from seedwise.core.errors import NotDistillableError
from seedwise.core.offsets import OffsetRows
from seedwise.core.types import Array
from seedwise.ship.distillation.synthetic.signals import Blends, Tokens
from seedwise.ship.distillation.synthetic.splices import Documents, SparseRows
from seedwise.ship.distillation.synthetic.tables import TableRows

_MOST_SOURCE_ROWS = 100_000
_CELLS_AT_ONCE = 2**21
MOST_CELLS = 2**25
_MOST_CANDIDATES = 4  # For each row that is kept.


class Maker(Protocol):
    """Makes a new row near each of some real ones. ``width`` is the cells in a row."""

    width: int

    def around(self, bases: Array) -> Any: ...


def maker_for(X: Any, rng: np.random.Generator, mask_token: int | None = None) -> Maker:
    if isinstance(X, OffsetRows):
        return _Offsets(X, rng)
    if issparse(X):
        return SparseRows(X, rng)
    if Tokens.describes(X):
        return Tokens(X, rng, mask_token)
    if isinstance(X, np.ndarray) and X.dtype.names:
        return _Fields(X, rng)
    if Blends.describes(X):
        return Blends(X, rng)
    if Documents.describes(X):
        return Documents(X, rng)
    if not TableRows.describes(X):
        raise NotDistillableError(
            "Synthetic rows can be made from tables, sparse rows, documents and images, and these "
            "rows are none of those.",
            "Ship the central member, or give the rows as a table.",
        )
    return TableRows(X, rng)


class _Offsets:
    """A new row keeps the offset of the real one that it is made from."""

    def __init__(self, X: OffsetRows, rng: np.random.Generator) -> None:
        self.offset, self.maker = X.offset, maker_for(X.X, rng)
        self.width = self.maker.width

    def around(self, bases: Array) -> OffsetRows:
        return OffsetRows(self.maker.around(bases), self.offset[bases])


class _Fields:
    """Several inputs a row, each changed in its own way."""

    def __init__(self, X: Array, rng: np.random.Generator) -> None:
        self.X, self.makers = X, {name: maker_for(X[name], rng) for name in X.dtype.names or ()}
        self.width = sum(maker.width for maker in self.makers.values())

    def around(self, bases: Array) -> Array:
        rows = self.X[bases]
        for name, maker in self.makers.items():
            rows[name] = maker.around(bases)
        return rows


class Synthesiser:
    """Makes rows of the same type and columns as ``X``, more of them near its heavier rows.

    Attributes:
        real: The rows that new ones are made from: those of ``X`` with any weight, up to a limit.
        rows: Their places in ``X``, in order.
    """

    def __init__(self, X: Any, weights: Array | None, rng: np.random.Generator) -> None:
        weights = np.ones(row_count(X)) if weights is None else weights
        rows = np.sort(rng.permutation(np.flatnonzero(weights))[:_MOST_SOURCE_ROWS])
        self.real, self.rows, self.rng = take_rows(X, rows), rows, rng
        self.chances = weights[rows] / weights[rows].sum()
        self.maker = maker_for(self.real, rng)

    def near(self, rows: Array, count: int) -> Any:
        """New rows that are made from some of the real ones."""
        return self.maker.around(np.sort(self.rng.choice(rows, count)))

    def draw(self, count: int, interest: Callable[[Any], Array] | None = None) -> Any:
        """About ``count`` new rows, or fewer if they are very wide.

        With ``interest``, more are made, and each is kept with a chance in proportion to it.
        """
        count = min(count, max(1, MOST_CELLS // self.maker.width))
        step = min(count, max(1, _CELLS_AT_ONCE // self.maker.width))
        parts, kept = [], 0
        while kept < count:
            # In order, because trees predict faster when each row takes the last one's branches.
            bases = np.sort(self.rng.choice(len(self.chances), step, p=self.chances))
            part, order, share = self.maker.around(bases), np.arange(step), 1.0
            if interest is not None:
                appeal = interest(part)
                share = max(appeal.mean() / appeal.max(), 1 / _MOST_CANDIDATES)
                order = np.argsort(self.rng.random(step) / appeal)
            chosen = np.sort(
                self.rng.permutation(order[: int(np.ceil(share * step))])[: count - kept]
            )
            parts.append(take_rows(part, chosen))
            kept += len(chosen)
        return concat(parts)
