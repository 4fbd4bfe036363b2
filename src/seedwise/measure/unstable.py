"""The rows on which members differ most."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from seedwise.core.pool import Pool
from seedwise.core.results import Table
from seedwise.core.types import Array
from seedwise.measure.intervals import Estimate


def least_stable(pool: Pool, found: Mapping[str, Estimate], count: int | None) -> Table:
    """The ``count`` rows with most flips, then most variance, with what the members say of them.

    ``low``, ``mean`` and ``high`` summarise the members' outputs in one column: the positive
    class's if there is one, and otherwise the column on which they differ most.
    """
    figures = {name: found[name].rows for name in ("flip_rate", "variance") if name in found}
    # Rounding keeps the order of summation from splitting a tie, which the id then breaks.
    keys = [-values.astype(np.float32) for values in reversed(figures.values())]
    rows = np.lexsort([pool.ids, *keys])[:count]
    columns: dict[str, Any] = {"id": pool.ids[rows]}
    columns |= {name: values[rows] for name, values in figures.items()}
    summaries = [_summary(pool, block) for _, block in pool.blocks(rows)]
    if summaries:
        shown, low, mean, high = map(np.concatenate, zip(*summaries, strict=True))
        if pool.classes:
            columns["class"] = np.array(pool.classes, dtype=object)[shown]
        columns |= {"low": low, "mean": mean, "high": high}
        if pool.target is not None and pool.kind == "multilabel":
            columns["truth"] = pool.target[rows, shown]
        elif pool.target is not None:
            truth = pool.target[rows]
            columns["truth"] = (
                np.array(pool.classes, dtype=object)[truth] if pool.classes else truth
            )
    return Table(columns)


def _summary(pool: Pool, block: Array) -> tuple[Array, ...]:
    order, positive = pool.decision_rule.sorted_columns, pool.decision_rule.positive_column
    if positive is not None or not pool.classes:
        shown = np.full(block.shape[1], positive or 0)
    else:
        shown = order[block.var(axis=0, dtype=float).astype(np.float32)[:, order].argmax(axis=1)]
    values = block[:, np.arange(len(shown)), shown]
    return shown, values.min(axis=0), values.mean(axis=0, dtype=float), values.max(axis=0)
