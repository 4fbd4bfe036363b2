"""The statistics that experiments report for a pool of repeats, as the columns of a table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from seedwise.core.pool import Pool
from seedwise.core.results import Interval, Table
from seedwise.core.types import Kind, Metric
from seedwise.measure.intervals import Estimate, Statistic
from seedwise.measure.metrics import ACCURACY, Measure, resolve_metric
from seedwise.measure.scores import Scorer
from seedwise.measure.spread import spread_of

_UNMEASURED = (np.nan, Interval(np.nan, np.nan, ""))


def measure_for(metric: Metric | None, kind: Kind) -> Measure:
    """Resolve the metric. In an experiment, a classifier's default is accuracy, not log loss."""
    return ACCURACY if metric is None and kind != "values" else resolve_metric(metric, kind)


def spread_statistics(pool: Pool) -> dict[str, Statistic]:
    return spread_of(pool).statistics(pool.group_codes())


def variance_left(pool: Pool, baseline: Pool) -> dict[str, Statistic]:
    """``left``: one pool's variance as a share of another's, if that has any."""
    own, other = (spread_of(p).estimates["variance"] for p in (pool, baseline))
    if not other.value:
        return {}
    return {"left": (own.value / other.value, own.over(other).log_interval(pool.group_codes()))}


def paired_change(pool: Pool, baseline: Pool, measure: Measure) -> Statistic:
    """The difference in mean score on the same rows, allowing for both rows and repeats."""
    own, other = (Scorer(p, measure).overall.mean for p in (pool, baseline))
    change = Estimate(own.rows - other.rows, own.jackknife - other.jackknife)
    return change.value, change.t_interval(None)


def interval_columns(found: Mapping[str, Statistic], names: Iterable[str]) -> dict[str, float]:
    """Each statistic with the ends of its interval, and NaN for one that was not measured."""
    cells: dict[str, float] = {}
    for name in names:
        value, interval = found.get(name, _UNMEASURED)
        cells |= {name: value, f"{name}_low": interval.low, f"{name}_high": interval.high}
    return cells


def table_of(rows: Sequence[Mapping[str, Any]]) -> Table:
    return Table({name: [row[name] for row in rows] for name in rows[0]})
