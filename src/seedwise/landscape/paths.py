"""How clustered an optimiser's path is (Hodgkinson, Simsekli, Khanna and Mahoney 2022)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import gammaincinv

from seedwise.core.errors import InputError
from seedwise.core.results import Finding, Interval, Record
from seedwise.core.types import Array
from seedwise.display.text import number, pluralise
from seedwise.landscape.talagrand import functional

MOST_POINTS = 2000
_FEWEST_STEPS = 20

_TOO_LOW = Finding(
    "exponent_is_a_floor",
    "A large exponent is estimated too low, since no step is near zero.",
    "Read it only as: the steps are all of much the same length.",
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PathMeasures(Record):
    """Diagnostics of a path. They are not criteria for choosing a model.

    Attributes:
        gamma: The Fernique-Talagrand functional up to the radius ``rho``, from 0 for one point to
            the square root of ln ``points`` for points that are all that far apart.
        exponent: The a in P(step <= r) ~ r^a, by Hill's estimate on the ``smallest`` steps. None
            for under 20 steps, or steps of one length.
    """

    gamma: float
    rho: float
    points: int
    exponent: float | None
    smallest: int

    @property
    def verdict(self) -> list[str]:
        first = (
            f"Over {pluralise(self.points, 'point')}, the Fernique-Talagrand functional is "
            f"{self.gamma:.3f} at a radius of {number(self.rho)}; lower is more clustered."
        )
        if self.exponent is None:
            return [first, "The steps are too few, or too alike, for a lower tail exponent."]
        low, high = self.intervals["exponent"]
        return [first, f"The lower tail exponent is {self.exponent:.3g} ({low:.3g} to {high:.3g})."]


def path_measures(path: Any, rho: float | None = None, smallest: int | None = None) -> PathMeasures:
    """Measure a path, given as iterates x weights or as a ``Recorder``.

    Args:
        rho: The largest radius that counts. By default the path's diameter, which measures its
            shape alone. To compare how far runs wander too, give them the same.
        smallest: How many steps the exponent rests on. By default, their number to the power 0.6.
    """
    points = _checked(getattr(path, "points", path))
    steps = getattr(path, "steps", None)
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1) if steps is None else steps
    findings = []
    if len(points) > MOST_POINTS:
        message = f"The functional is that of the last {MOST_POINTS:,} of {len(points):,} points."
        findings.append(Finding("path_cut", message, "For the whole path, give every few points."))
    distances = pdist(points := points[-MOST_POINTS:])
    if rho is not None and not 0 < rho < np.inf:
        raise InputError(f"rho is {rho}.", "Give a radius above zero.")
    rho = float(distances.max(initial=0) if rho is None else rho)
    if still := int(np.sum(steps == 0)):
        message = f"{pluralise(still, 'step')} of no length were left out of the exponent."
        findings.append(Finding("no_step", message, "Record once after each optimiser step."))
    exponent, count = _hill(np.sort(steps[steps > 0]), smallest)
    intervals = {}
    if exponent is not None:
        low, high = exponent * gammaincinv(count, [0.025, 0.975]) / count
        intervals["exponent"] = Interval(float(low), float(high), "steps, taken as independent")
        findings += [_TOO_LOW] * (exponent > 5)
    return PathMeasures(
        gamma=functional(distances, rho),
        rho=rho,
        points=len(points),
        exponent=exponent,
        smallest=count,
        intervals=intervals,
        findings=tuple(findings),
    )


def _checked(path: Any) -> Array:
    remedy = "Give an array of finite numbers, with a row for each iterate."
    try:
        points = np.asarray(path, float)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError("The path is not an array of numbers.", remedy) from error
    if not points.ndim or not points.size or not np.isfinite(points).all():
        raise InputError("The path is empty, or holds NaN or infinity.", remedy)
    return points.reshape(len(points), -1)


def _hill(steps: Array, count: int | None) -> tuple[float | None, int]:
    if count is not None and not 2 <= count < len(steps):
        cause = f"Cannot take the {count} smallest of {pluralise(len(steps), 'step')}."
        raise InputError(cause, "Ask for 2 or more, and fewer than all.")
    if count is None and len(steps) < _FEWEST_STEPS:
        return None, 0
    count = count or round(len(steps) ** 0.6)
    spread = float(np.log(steps[count] / steps[:count]).mean())
    return 1 / spread if spread > 1e-9 else None, count
