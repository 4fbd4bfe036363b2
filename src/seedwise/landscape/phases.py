"""The phases of Yang et al. 2021, from sharpness, connectivity and similarity.

Their paper gives no numbers for the borders. Ours are conventions, and are shown with each result.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from seedwise.core.errors import InputError
from seedwise.core.types import Array

_LEAST_RANGE = 2  # A sweep whose traces are closer than this has no sharp and flat side.


class Meaning(NamedTuple):
    state: str
    advice: str


PHASES = {
    "I": Meaning("sharp and poorly connected", "Widen the model, and train it longer."),
    "II": Meaning(
        "sharp and well connected",
        "Train longer, with a lower rate or larger batches, or average the weights along a run.",
    ),
    "III": Meaning("flat and poorly connected", "Widen the model, or ensemble the members."),
    "IV-A": Meaning(
        "flat and well connected, with members that differ",
        "Ensemble or distil the members, or get more data.",
    ),
    "IV-B": Meaning("flat and well connected, with members that are alike", "Ship any one member."),
}


@dataclass(frozen=True)
class Thresholds:
    """The borders between phases.

    Attributes:
        trace: Above it is sharp. It has no default, since it depends on the data and the loss.
        mc: Below it, in points of error, is poorly connected.
        cka: Above it, members are alike.
    """

    trace: float | None = None
    mc: float = -2.0
    cka: float = 0.6

    @classmethod
    def of(cls, given: "Thresholds | None") -> "Thresholds":
        if not isinstance(given, Thresholds | None):
            raise InputError(f"The thresholds are {given!r}.", "Give Thresholds(trace=...).")
        return given or cls()

    def advice(self, phase: str, mc: float) -> str:
        undertrained = mc > -self.mc
        return (
            "But the members are undertrained: train longer."
            if undertrained
            else PHASES[phase].advice
        )

    def for_sweep(self, traces: Array) -> Self:
        """Unless it is set, the trace's is the geometric mean of the sweep's traces."""
        known = traces[traces > 0]
        if self.trace is not None or not len(known) or known.max() < _LEAST_RANGE * known.min():
            return self
        return replace(self, trace=float(np.exp(np.log(known).mean())))

    def candidates(self, trace: float, mc: float, cka: float) -> tuple[str, ...]:
        """The phases that fit. There are several where a threshold or a measurement is missing."""
        sharp = _above(trace, self.trace)
        apart, alike = _above(-mc, -self.mc), _above(cka, self.cka)
        fitting = {
            "I": True in sharp and True in apart,
            "II": True in sharp and False in apart,
            "III": False in sharp and True in apart,
            "IV-A": False in sharp and False in apart and False in alike,
            "IV-B": False in sharp and False in apart and True in alike,
        }
        return tuple(name for name, fits in fitting.items() if fits)


def classify(trace: Any, mc: Any, cka: Any, thresholds: Thresholds | None = None) -> Array:
    """The phase of each cell of a sweep, from measurements that were made elsewhere.

    >>> classify([900, 800, 20, 30], [-9, 1, 0, 0], [0.4, 0.5, 0.8, np.nan]).tolist()
    ['I', 'II', 'IV-B', 'IV-A or IV-B']
    """
    try:
        cells = np.broadcast(*(np.asarray(values, float) for values in (trace, mc, cka)))
    except ValueError as error:
        raise InputError("The measurements do not line up.", "Give one of each a cell.") from error
    borders = Thresholds.of(thresholds).for_sweep(np.array(trace, float, ndmin=1))
    found = (borders.candidates(*cell) for cell in cells)
    names = ["" if len(names) == len(PHASES) else " or ".join(names) for names in found]
    return np.reshape(names, cells.shape)


def _above(value: float, threshold: float | None) -> set[bool]:
    return {True, False} if threshold is None or np.isnan(value) else {bool(value > threshold)}
