"""The phase that one set of members is in."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn

from seedwise.core.results import Finding, Record
from seedwise.display.text import number
from seedwise.landscape.cka import Similarity, similarity_on
from seedwise.landscape.curvature import PRODUCTS, Sharpness, sharpness_on
from seedwise.landscape.curves import PAIRS, STEPS, Connectivity, connectivity_on
from seedwise.landscape.members import Members
from seedwise.landscape.phases import PHASES, Thresholds
from seedwise.landscape.surface import Measure, exploring

_NO_SCALE = Finding(
    "sharpness_relative",
    "One setting cannot say what counts as sharp: the trace has no scale of its own.",
    "Give the thresholds of a phase_diagram on this data, or Thresholds(trace=...).",
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Phase(Record):
    """A phase, beside the measurements and thresholds that gave it.

    Attributes:
        phase: ``"I"``, ``"II"``, ``"III"``, ``"IV-A"`` or ``"IV-B"``. Without a threshold for the
            trace it is None, and ``candidates`` holds the two that it could be.
        trace, top: Means over the members whose ``sharpness`` was measured.
    """

    phase: str | None
    candidates: tuple[str, ...]
    trace: float
    top: float
    mc: float
    barrier: float
    cka: float
    thresholds: Thresholds
    sharpness: tuple[Sharpness, ...]
    connectivity: Connectivity
    similarity: Similarity

    @property
    def verdict(self) -> list[str]:
        borders = self.thresholds
        sharp = "no threshold" if borders.trace is None else f"sharp above {number(borders.trace)}"
        meanings = [
            f"Phase {n} is {PHASES[n].state}. {borders.advice(n, self.mc)}" for n in self.candidates
        ]
        return [
            f"The members are in phase {' or '.join(self.candidates)}, at a training error of "
            f"{self.connectivity.error:.1f}%.",
            f"The Hessian's trace is {number(self.trace)} ({sharp}), mc is {self.mc:+.1f} (poorly "
            f"connected below {borders.mc:g}), and CKA is {self.cka:.2f} (alike above "
            f"{borders.cka:g}).",
            *meanings,
        ]


def phase(
    members: Any,
    loader: Any,
    loss: Measure | None = None,
    *,
    thresholds: Thresholds | None = None,
    error: Measure | None = None,
    products: int = PRODUCTS,
    steps: int = STEPS,
    pairs: int = PAIRS,
    rows: int | None = None,
    like: nn.Module | None = None,
    kind: str | None = None,
    device: Any = None,
    seed: int = 0,
) -> Phase:
    """Measure trained members' sharpness, connectivity and similarity, and name their phase.

    The arguments are those of the three measures. Sharpness is measured on as many members as
    there are ``pairs``, and on two at least.
    """
    borders = Thresholds.of(thresholds)
    with exploring(seed):
        given = Members.of(members, like, device, kind)
        surface = given.surface(loader, loss, rows)
        alike = similarity_on(surface, given, mixup=True)
        joined = connectivity_on(surface, given, error, steps, pairs)
        measured = range(min(max(2, pairs), len(given)))
        sharp = tuple(sharpness_on(surface, given[i], 1, products) for i in measured)
    trace = float(np.mean([one.trace for one in sharp]))
    candidates = borders.candidates(trace, joined.mc, alike.cka)
    return Phase(
        phase=candidates[0] if len(candidates) == 1 else None,
        candidates=candidates,
        trace=trace,
        top=float(np.mean([one.eigenvalues[0] for one in sharp])),
        mc=joined.mc,
        barrier=joined.barrier,
        cka=alike.cka,
        thresholds=borders,
        sharpness=sharp,
        connectivity=joined,
        similarity=alike,
        findings=(*alike.findings, *_findings(joined, borders)),
    )


def _findings(joined: Connectivity, borders: Thresholds) -> Iterator[Finding]:
    if borders.trace is None:
        yield _NO_SCALE
    if joined.mc > -borders.mc:
        message = "A curve between the members fits the training rows better than they do."
        yield Finding("undertrained", message, "Train them longer.")
    elif joined.mc < borders.mc:
        message = "A curve that is trained for longer may lower the barrier."
        yield Finding("barrier_is_a_bound", message, "Check that it stays with more steps.")
    if joined.barrier < -borders.mc and joined.mc <= -borders.mc:
        message = "Even the straight line between the members has no barrier."
        yield Finding("one_basin", message, "Average their weights, with seedwise.torch.soup.")
