"""How clustered an optimiser's path is (Hodgkinson, Simsekli, Khanna and Mahoney 2022)."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist
from scipy.special import gammaincinv

from seedwise.core.confidence import ALPHA
from seedwise.core.errors import InputError
from seedwise.core.results import Finding, Interval, Record
from seedwise.core.types import Array
from seedwise.display.text import number, pluralise
from seedwise.landscape.talagrand import functional

MAX_POINTS = 2000
_MIN_STEPS = 20

_UNDERESTIMATED = Finding(
    "exponent_is_a_floor",
    "An exponent this large is underestimated, since no step is near zero.",
    "Conclude only that the steps are all of similar length.",
)


class RecordedPath(Protocol):
    """A ``Recorder``, which this module cannot import without PyTorch."""

    @property
    def points(self) -> Array: ...


class PathMeasures(Record):
    """Diagnostics of a path. They are not criteria for choosing a model.

    Attributes:
        gamma: The Fernique-Talagrand functional. It runs from 0 for a single point to
            ``sqrt(ln(points))`` for points that are all at least ``rho`` apart.
        rho: The radius up to which the functional was integrated.
        points: The number of iterates that it covers.
        exponent: Hill's estimate of ``a`` in ``P(step <= r) ~ r^a``. None if there are fewer than
            20 steps, or all have the same length.
        smallest: The number of smallest steps behind that estimate.
        intervals: A 95% interval for ``exponent``.
        findings: Any caveats, such as a path that was shortened.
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


def path_measures(
    path: ArrayLike | RecordedPath, rho: float | None = None, smallest: int | None = None
) -> PathMeasures:
    """Measure how clustered an optimiser's path is, and the lower tail of its step lengths.

    The functional is the minimum, over probability measures ``mu`` on the last 2,000 points, of
    ``max_w (1 / rho) integral_0^rho sqrt(ln(1 / mu(ball(w, r)))) dr``.

    Args:
        path: An array of iterates x weights, or a ``Recorder``.
        rho: The largest radius. By default the path's diameter, which measures its shape alone.
            To also compare how far different runs move, give them all the same radius.
        smallest: How many of the smallest steps the exponent is estimated from. By default, the
            number of steps to the power 0.6.

    Returns:
        The Fernique-Talagrand functional and the lower tail exponent.

    Raises:
        InputError: If the path is empty or not finite, or ``rho`` or ``smallest`` is out of range.

    Examples:
        >>> round(path_measures([[0.0], [1.0]]).gamma, 3)  # The square root of ln 2.
        0.833
    """
    points = _as_points(getattr(path, "points", path))
    steps = getattr(path, "steps", None)
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1) if steps is None else steps
    findings = []
    if len(points) > MAX_POINTS:
        message = f"The functional is that of the last {MAX_POINTS:,} of {len(points):,} points."
        findings.append(Finding("path_cut", message, "Subsample it to cover the whole path."))
    distances = pdist(points := points[-MAX_POINTS:])
    if rho is not None and not 0 < rho < np.inf:
        raise InputError(f"rho is {rho}.", "Give a radius above zero.")
    rho = float(distances.max(initial=0) if rho is None else rho)
    if n_zero := int(np.sum(steps == 0)):
        message = f"The exponent leaves out {pluralise(n_zero, 'step')} of zero length."
        findings.append(Finding("no_step", message, "Record once after each optimiser step."))
    exponent, count = _hill_estimate(np.sort(steps[steps > 0]), smallest)
    intervals = {}
    if exponent is not None:
        low, high = exponent * gammaincinv(count, [ALPHA / 2, 1 - ALPHA / 2]) / count
        intervals["exponent"] = Interval(float(low), float(high), "steps, taken as independent")
        if exponent > 5:
            findings.append(_UNDERESTIMATED)
    return PathMeasures(
        gamma=functional(distances, rho),
        rho=rho,
        points=len(points),
        exponent=exponent,
        smallest=count,
        intervals=intervals,
        findings=tuple(findings),
    )


def _as_points(path: object) -> Array:
    remedy = "Give an array of finite numbers, with a row for each iterate."
    try:
        points = np.asarray(path, float)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError("The path is not an array of numbers.", remedy) from error
    if not points.ndim or not points.size or not np.isfinite(points).all():
        raise InputError("The path is empty, or holds NaN or infinity.", remedy)
    return points.reshape(len(points), -1)


def _hill_estimate(steps: Array, count: int | None) -> tuple[float | None, int]:
    if count is not None and not 2 <= count < len(steps):
        cause = f"Cannot take the {count} smallest of {pluralise(len(steps), 'step')}."
        raise InputError(cause, "Set smallest to 2 or more, and to fewer than all the steps.")
    if count is None and len(steps) < _MIN_STEPS:
        return None, 0
    count = count or round(len(steps) ** 0.6)
    mean_log_ratio = float(np.log(steps[count] / steps[:count]).mean())
    return 1 / mean_log_ratio if mean_log_ratio > 1e-9 else None, count
