"""How well each metric ranks checkpoints by score, within families and across them."""

from collections.abc import Iterator, Mapping

import numpy as np

from seedwise.core.results import Finding, Table
from seedwise.core.types import Array

FEWEST = 3
_CLEAR = 0.2


def correlations(
    metrics: Mapping[str, Array], scores: Array, families: Array
) -> tuple[Table, Table]:
    """Spearman's rho for each metric in summary, and for each metric in each family.

    Without any relation, rho of n has a variance of 1 / (n - 1). That weighs the families, and
    gives the size that chance stays under 95% of the time.
    """
    summary, apart = [], []
    for metric, values in metrics.items():
        each = {
            f: _rho(values[families == f], scores[families == f]) for f in dict.fromkeys(families)
        }
        apart += [(metric, family, *found) for family, found in each.items()]
        rhos, sizes = np.array([f for f in each.values() if np.isfinite(f[0])]).reshape(-1, 2).T
        freedom = np.sum(sizes - 1) or np.nan
        within, (overall, count) = rhos @ (sizes - 1) / freedom, _rho(values, scores)
        opposed = len(rhos) > 1 and np.mean(rhos * overall < 0) > 0.5 and within * overall < 0
        simpson = bool(opposed and min(abs(within), abs(overall)) >= _CLEAR)
        chance = (1.96 / np.sqrt(n) for n in (max(count - 1, 1), freedom))
        summary.append((metric, overall, next(chance), within, next(chance), simpson))
    names = ("metric", "overall", "overall_chance", "within", "within_chance", "simpson")
    return (
        Table(dict(zip(names, zip(*summary, strict=True), strict=True))),
        Table(dict(zip(("metric", "family", "rho", "n"), zip(*apart, strict=True), strict=True))),
    )


def _rho(values: Array, scores: Array) -> tuple[float, int]:
    from scipy.stats import spearmanr

    known = np.isfinite(values) & np.isfinite(scores)
    values, scores = values[known], scores[known]
    ranks = len(values) >= FEWEST and np.ptp(values) and np.ptp(scores)
    return float(spearmanr(values, scores).statistic) if ranks else np.nan, len(values)


def paradoxes(table: Table) -> Iterator[Finding]:
    for row in (row for row in table if row["simpson"]):
        unsure = any(abs(row[name]) < row[f"{name}_chance"] for name in ("within", "overall"))
        yield Finding(
            "simpsons_paradox",
            f"Simpson's paradox: {row['metric']} correlates with the score at {row['within']:+.2f} "
            f"within families, and at {row['overall']:+.2f} across them."
            + " With so few checkpoints, that may be chance."
            * unsure,
            "Compare by it only within a family.",
        )
