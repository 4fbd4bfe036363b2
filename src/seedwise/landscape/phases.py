"""The phases of Yang et al. 2021, from sharpness, connectivity and similarity.

Their paper gives no thresholds. Ours are conventions, and are shown with each result.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from seedwise.core.errors import InputError
from seedwise.core.types import Array

_MIN_RATIO = 2  # If all traces are within this factor, none can be called sharp or flat.


class PhaseDescription(NamedTuple):
    state: str
    advice: str


PHASES = {
    "I": PhaseDescription("sharp and poorly connected", "Widen the model, and train it longer."),
    "II": PhaseDescription(
        "sharp and well connected",
        "Train longer, with a lower learning rate or larger batches, or average a run's weights.",
    ),
    "III": PhaseDescription(
        "flat and poorly connected", "Widen the model, or ensemble the members."
    ),
    "IV-A": PhaseDescription(
        "flat and well connected, with members that differ",
        "Ensemble or distil the members, or get more data.",
    ),
    "IV-B": PhaseDescription(
        "flat and well connected, with members that are alike", "Ship any one member."
    ),
}


@dataclass(frozen=True)
class Thresholds:
    """The boundaries between phases.

    Args:
        trace: A Hessian trace above this is sharp. There is no default value, since it depends on
            the data and the loss. A sweep uses the geometric mean of its traces.
        mc: Members whose mode connectivity, in points of error, is below this are poorly
            connected. Above ``-mc``, they are undertrained.
        cka: Members whose CKA is above this are alike.
    """

    trace: float | None = None
    mc: float = -2.0
    cka: float = 0.6

    @classmethod
    def of(cls, given: "Thresholds | None") -> "Thresholds":
        if not isinstance(given, Thresholds | None):
            raise InputError(f"The thresholds are {given!r}.", "Give Thresholds(trace=...).")
        return given or cls()

    def is_undertrained(self, mc: float) -> bool:
        """Whether a curve between the members fits the rows clearly better than they do."""
        return mc > -self.mc

    def advice(self, phase: str, mc: float) -> str:
        if self.is_undertrained(mc):
            return "But the members are undertrained: train longer."
        return PHASES[phase].advice

    def for_sweep(self, traces: Array) -> Self:
        """Fill in a missing threshold for the trace with the geometric mean of these traces."""
        known = traces[traces > 0]
        if self.trace is not None or not len(known) or known.max() < _MIN_RATIO * known.min():
            return self
        return replace(self, trace=float(np.exp(np.log(known).mean())))

    def candidates(self, trace: float, mc: float, cka: float) -> tuple[str, ...]:
        """The phases that fit. There are several where a threshold or a measurement is missing."""
        sharp = _above(trace, self.trace)
        disconnected, alike = _above(-mc, -self.mc), _above(cka, self.cka)
        fitting = {
            "I": True in sharp and True in disconnected,
            "II": True in sharp and False in disconnected,
            "III": False in sharp and True in disconnected,
            "IV-A": False in sharp and False in disconnected and False in alike,
            "IV-B": False in sharp and False in disconnected and True in alike,
        }
        return tuple(name for name, fits in fitting.items() if fits)


def classify(
    trace: ArrayLike, mc: ArrayLike, cka: ArrayLike, thresholds: Thresholds | None = None
) -> Array:
    """Name the phase of each cell of a sweep, from measurements that were made elsewhere.

    Args:
        trace: Each cell's Hessian trace. Here and below, NaN marks a missing measurement.
        mc: Each cell's mode connectivity, in points of error.
        cka: Each cell's CKA similarity.
        thresholds: The boundaries between phases. By default, ``Thresholds()``.

    Returns:
        An array of phase names. Several that fit are joined by "or", and the name is empty if
        every phase fits.

    Raises:
        InputError: If the three measurements cannot be broadcast to one shape.

    Examples:
        >>> classify([900, 800, 20, 30], [-9, 1, 0, 0], [0.4, 0.5, 0.8, np.nan]).tolist()
        ['I', 'II', 'IV-B', 'IV-A or IV-B']
    """
    try:
        cells = np.broadcast(*(np.asarray(values, float) for values in (trace, mc, cka)))
    except ValueError as error:
        raise InputError("The measurements differ in shape.", "Give one per cell.") from error
    thresholds = Thresholds.of(thresholds).for_sweep(np.array(trace, float, ndmin=1))
    found = (thresholds.candidates(*cell) for cell in cells)
    names = ["" if len(names) == len(PHASES) else " or ".join(names) for names in found]
    return np.reshape(names, cells.shape)


def _above(value: float, threshold: float | None) -> set[bool]:
    """The possible results of ``value > threshold``: both, if either number is missing."""
    return {True, False} if threshold is None or np.isnan(value) else {bool(value > threshold)}
