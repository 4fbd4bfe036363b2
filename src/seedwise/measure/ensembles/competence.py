"""Is a narrow win at least as common as a loss that is as narrow?

With W the share of wrong votes on a row, an ensemble is competent (Theisen et al. 2023) if
P(t <= W < 1/2) >= P(1/2 < W <= 1 - t) for every t from 0 to 1/2. A row at exactly 1/2 counts on
both sides, and so on neither.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from seedwise.core.confidence import ALPHA
from seedwise.core.results import Interval, Table
from seedwise.measure.ensembles.votes import Tally


class Competence(NamedTuple):
    """``slack`` is the most by which ``lost`` exceeds ``won`` anywhere on the ``curve``."""

    curve: Table
    slack: float
    interval: Interval


def competence(tally: Tally, units: int, resampled: str) -> Competence:
    """Counted in whole numbers. The interval holds for every t at once, by Bonferroni's rule."""
    wrong, rows = tally.total - tally.true, len(tally.true)
    minority = np.minimum(wrong, tally.true)
    steps, step = np.unique(np.append(0, minority), return_inverse=True)
    won, lost = (
        np.bincount(step[1:][side], minlength=len(steps))[::-1].cumsum()[::-1]
        for side in (wrong < tally.true, wrong > tally.true)
    )
    gap = (won - lost) / rows
    # Two more rows on each side keep the error above zero where there are few or none.
    error = np.sqrt(((won + lost) / rows - gap**2 + 4 / units) / units)
    reach = ndtri(1 - ALPHA / 2 / len(steps)) * error
    slack, low, high = (max(0.0, -float((gap + shift).min())) for shift in (0, reach, -reach))
    curve = Table({"t": steps / tally.total, "won": won / rows, "lost": lost / rows, "gap": gap})
    return Competence(curve, slack, Interval(low, min(high, 1.0), resampled))
