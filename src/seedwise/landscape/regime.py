"""Find the phase that one set of members is in."""

from collections.abc import Iterator

import numpy as np
from torch import nn

from seedwise.core.results import Finding, Record
from seedwise.display.text import number
from seedwise.landscape.cka import Similarity, measure_similarity
from seedwise.landscape.curvature import PRODUCTS, Sharpness, measure_sharpness
from seedwise.landscape.curves import PAIRS, STEPS, Connectivity, measure_connectivity
from seedwise.landscape.phases import PHASES, Thresholds
from seedwise.landscape.surface import BatchMetric, Surface, measurement_mode
from seedwise.landscape.working_copies import WorkingCopies
from seedwise.nets.types import DataSource, Device, ModuleSources, OutputKind

_NO_SCALE = Finding(
    "sharpness_relative",
    "The trace has no absolute scale, so one set of members cannot be called sharp or flat.",
    "Give the thresholds of a phase_diagram on this data, or Thresholds(trace=...).",
)


class Phase(Record):
    """A phase, with the measurements and thresholds that determined it.

    Attributes:
        phase: ``"I"``, ``"II"``, ``"III"``, ``"IV-A"`` or ``"IV-B"``. None if there is no
            threshold for the trace.
        candidates: The phases that fit the measurements: two, if ``phase`` is None.
        trace: The mean trace of the Hessian, over the members in ``sharpness``.
        top: The mean of their top eigenvalues.
        mc: The mode connectivity, in points of error.
        barrier: The error barrier on the straight line between members, in points.
        cka: The members' mean CKA similarity.
        thresholds: The boundaries between phases that were used.
        sharpness: The full result for each member whose Hessian was measured.
        connectivity: The full result behind ``mc`` and ``barrier``.
        similarity: The full result behind ``cka``.
        findings: Any caveats and advice, such as ``undertrained`` or ``one_basin``.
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
        limits = self.thresholds
        sharp = "no threshold" if limits.trace is None else f"sharp above {number(limits.trace)}"
        meanings = [
            f"Phase {n} is {PHASES[n].state}. {limits.advice(n, self.mc)}" for n in self.candidates
        ]
        return [
            f"The members are in phase {' or '.join(self.candidates)}, at a training error of "
            f"{self.connectivity.error:.1f}%.",
            f"The Hessian's trace is {number(self.trace)} ({sharp}), mc is {self.mc:+.1f} (poorly "
            f"connected below {limits.mc:g}), and CKA is {self.cka:.2f} (alike above "
            f"{limits.cka:g}).",
            *meanings,
        ]


def phase(
    members: ModuleSources,
    loader: DataSource,
    loss: BatchMetric | None = None,
    *,
    thresholds: Thresholds | None = None,
    error: BatchMetric | None = None,
    products: int = PRODUCTS,
    steps: int = STEPS,
    pairs: int = PAIRS,
    rows: int | None = None,
    like: nn.Module | None = None,
    kind: OutputKind | None = None,
    device: Device | None = None,
    seed: int = 0,
) -> Phase:
    """Measure trained members' sharpness, connectivity and similarity, and name their phase.

    The members are not changed.

    Args:
        members: A pool, modules or checkpoints, all of one architecture.
        loader: The training rows: a loader, a data set or ``(X, y)``. They are read into memory.
        loss: A function from outputs and targets to their mean or summed loss. By default
            cross-entropy, the squared error, or a Hugging Face model's own loss.
        thresholds: The boundaries between phases, such as those of a ``phase_diagram`` on the same
            data. Without one for the trace, two candidate phases are returned.
        error: A function from outputs and targets to an error rate from 0 to 1. By default the
            fraction of wrong decisions, or for regression the fraction of variance unexplained.
        products: The number of Hessian-vector products for estimating each trace, at least 8.
        steps: The number of batches on which each curve is trained.
        pairs: The most pairs whose connectivity is measured. Sharpness is measured on this many
            members, and on at least two.
        rows: Measure on a random sample of this many rows. By default, all are used.
        like: A module of the checkpoints' architecture.
        kind: ``"logits"``, ``"multilabel"`` or ``"values"``, if the targets do not show which.
        device: Where to run. By default, where the weights are.
        seed: Fixes the sample of rows and every other random draw.

    Returns:
        The phase, with the three measurements.

    Raises:
        InputError: If there are fewer than two members, their layers differ, or the loss or the
            error cannot be computed.
    """
    thresholds = Thresholds.of(thresholds)
    with measurement_mode(seed):
        copies = WorkingCopies(members, like, device, kind)
        surface = Surface(copies[0], loader, loss, rows, copies.kind)
        similarity = measure_similarity(surface, copies, mixup=True)
        connectivity = measure_connectivity(surface, copies, error, steps, pairs)
        measured = range(min(max(2, pairs), len(copies)))
        sharp = tuple(measure_sharpness(surface, copies[i], 1, products) for i in measured)
    trace = float(np.mean([result.trace for result in sharp]))
    candidates = thresholds.candidates(trace, connectivity.mc, similarity.cka)
    return Phase(
        phase=candidates[0] if len(candidates) == 1 else None,
        candidates=candidates,
        trace=trace,
        top=float(np.mean([result.eigenvalues[0] for result in sharp])),
        mc=connectivity.mc,
        barrier=connectivity.barrier,
        cka=similarity.cka,
        thresholds=thresholds,
        sharpness=sharp,
        connectivity=connectivity,
        similarity=similarity,
        findings=(*similarity.findings, *_findings(connectivity, thresholds)),
    )


def _findings(connectivity: Connectivity, thresholds: Thresholds) -> Iterator[Finding]:
    if thresholds.trace is None:
        yield _NO_SCALE
    if thresholds.is_undertrained(connectivity.mc):
        message = "A curve between the members fits the training rows better than they do."
        yield Finding("undertrained", message, "Train them longer.")
    elif connectivity.mc < thresholds.mc:
        message = "A curve that is trained for longer may lower the barrier."
        yield Finding("barrier_is_a_bound", message, "Check that it remains with more steps.")
    if connectivity.barrier < -thresholds.mc and not thresholds.is_undertrained(connectivity.mc):
        message = "Even the straight line between the members has no barrier."
        yield Finding("one_basin", message, "Average their weights, with seedwise.torch.soup.")
