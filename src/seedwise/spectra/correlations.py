"""How well each metric ranks checkpoints by their scores, within families and across them."""

from collections.abc import Iterator, Mapping

import numpy as np

from seedwise.core.confidence import Z
from seedwise.core.results import Finding, Table
from seedwise.core.types import Array

_MIN_CHECKPOINTS = 3
_MIN_PARADOX = 0.2  # Both correlations must reach this size to count as Simpson's paradox.


def correlate(metrics: Mapping[str, Array], scores: Array, families: Array) -> tuple[Table, Table]:
    """Return Spearman's rho for each metric, and for each metric in each family.

    If there is no relation, the rho of n checkpoints has a variance of 1 / (n - 1). That gives each
    family's weight in the mean, and the critical value at the 5% level.
    """
    summary, by_family = [], []
    masks = {family: families == family for family in families}
    for metric, values in metrics.items():
        each = {family: _spearman(values[mask], scores[mask]) for family, mask in masks.items()}
        by_family += [(metric, family, *pair) for family, pair in each.items()]
        rhos, sizes = np.array([p for p in each.values() if np.isfinite(p[0])]).reshape(-1, 2).T
        freedom = np.sum(sizes - 1) or np.nan
        within, (overall, count) = rhos @ (sizes - 1) / freedom, _spearman(values, scores)
        opposed = len(rhos) > 1 and np.mean(rhos * overall < 0) > 0.5 and within * overall < 0
        simpson = bool(opposed and min(abs(within), abs(overall)) >= _MIN_PARADOX)
        overall_chance, within_chance = Z / np.sqrt([max(count - 1, 1), freedom])
        summary.append((metric, overall, overall_chance, within, within_chance, simpson))
    names = ("metric", "overall", "overall_chance", "within", "within_chance", "simpson")
    return Table.from_rows(names, summary), Table.from_rows(
        ("metric", "family", "rho", "n"), by_family
    )


def _spearman(values: Array, scores: Array) -> tuple[float, int]:
    """Return rho, or NaN if it is not defined, and the number of checkpoints that it rests on."""
    from scipy.stats import spearmanr

    known = np.isfinite(values) & np.isfinite(scores)
    values, scores = values[known], scores[known]
    defined = len(values) >= _MIN_CHECKPOINTS and np.ptp(values) and np.ptp(scores)
    return float(spearmanr(values, scores).statistic) if defined else np.nan, len(values)


def paradox_findings(table: Table) -> Iterator[Finding]:
    for row in (row for row in table if row["simpson"]):
        message = (
            f"Simpson's paradox: {row['metric']} correlates with the score at {row['within']:+.2f} "
            f"within families, and at {row['overall']:+.2f} across them."
        )
        if any(abs(row[scope]) < row[f"{scope}_chance"] for scope in ("within", "overall")):
            message += " With so few checkpoints, that may be chance."
        yield Finding("simpsons_paradox", message, "Compare by it only within a family.")
