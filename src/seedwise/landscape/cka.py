"""Similarity: linear centred kernel alignment (Kornblith et al. 2019) between members' outputs."""

from itertools import combinations

import numpy as np
import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError
from seedwise.core.results import Finding, Record, Table
from seedwise.core.types import Array
from seedwise.display.text import pluralise
from seedwise.landscape.surface import Surface, measurement_mode
from seedwise.landscape.working_copies import WorkingCopies
from seedwise.nets.batches import Batch, array_of
from seedwise.nets.outputs import Head
from seedwise.nets.types import DataSource, Device, ModuleSources, OutputKind

_MIXUP_ALPHA = 16.0
NOT_MIXED = Finding(
    "not_mixed",
    "Tokens and other integers cannot be mixed, so the members were compared on the rows "
    "themselves. On training rows that they all fit, they are bound to look alike.",
    "Measure their similarity on held-out rows.",
)
_READ_AS_LOGITS = Finding(
    "kind_inferred",
    "The rows have no targets, so the outputs were read as logits and put through a softmax.",
    "If they are regression values, set kind to 'values'.",
)


class Similarity(Record):
    """How alike the members' outputs are.

    Attributes:
        cka: The mean linear CKA over all pairs: 1 for identical outputs, and 0 for unrelated ones.
        pairs: The ``cka`` of each ``pair``.
        rows: The number of rows on which it was measured.
        findings: Any caveats, such as inputs that could not be mixed.
    """

    cka: float
    pairs: Table
    rows: int

    @property
    def verdict(self) -> list[str]:
        low, high = self.pairs["cka"].min(), self.pairs["cka"].max()
        spread = f" ({low:.2f} to {high:.2f} by pair)" if len(self.pairs) > 1 else ""
        return [f"On {pluralise(self.rows, 'row')}, the members' CKA is {self.cka:.2f}{spread}."]


def similarity(
    members: ModuleSources,
    loader: DataSource,
    *,
    mixup: bool = True,
    rows: int | None = None,
    like: nn.Module | None = None,
    kind: OutputKind | None = None,
    device: Device | None = None,
    seed: int = 0,
) -> Similarity:
    """Measure how alike the members' probabilities, or other outputs, are.

    For centred outputs X and Y, linear CKA is ``|X'Y|^2 / (|X'X| |Y'Y|)`` in the Frobenius norm.

    Args:
        members: A pool, modules or checkpoints. They are not changed.
        loader: The rows: a loader, a data set, ``(X, y)`` or ``X``. They are read into memory.
        mixup: Compare the members on mixtures of two rows, weighted by a Beta(16, 16) draw. On the
            training rows themselves, members that fit them all look alike.
        rows: Measure on a random sample of this many rows. By default, all are used.
        like: A module of the checkpoints' architecture.
        kind: ``"logits"``, ``"multilabel"`` or ``"values"``, if the targets do not show which.
        device: Where to run. By default, where the weights are.
        seed: Fixes the sample of rows and every other random draw.

    Returns:
        The CKA of each pair of members, and its mean.

    Raises:
        InputError: If there are fewer than two members, or their outputs are random in evaluation
            mode or differ in shape from row to row.

    Examples:
        >>> module = nn.Linear(4, 3)
        >>> round(similarity([module, module], torch.eye(4), kind="logits").cka, 3)
        1.0
    """
    with measurement_mode(seed):
        copies = WorkingCopies(members, like, device, kind)
        return measure_similarity(
            Surface(copies[0], loader, None, rows, copies.kind), copies, mixup
        )


def measure_similarity(surface: Surface, members: WorkingCopies, mixup: bool) -> Similarity:
    can_mix = surface.batches[0].is_real_valued
    batches = [*map(_mixup, surface.batches)] if mixup and can_mix else surface.batches
    outputs = [_outputs(surface, members[i], batches) for i in range(len(members))]
    pairs = list(combinations(range(len(members)), 2))
    values = [linear_cka(outputs[a], outputs[b]) for a, b in pairs]
    findings = [*surface.findings]
    if mixup and not can_mix:
        findings.append(NOT_MIXED)
    if surface.ambiguous:
        findings.append(_READ_AS_LOGITS)
    return Similarity(
        cka=float(np.mean(values)),
        pairs=Table({"pair": members.pair_names(pairs), "cka": values}),
        rows=surface.size,
        findings=tuple(findings),
    )


def linear_cka(first: Array, second: Array) -> float:
    """The CKA of two matrices of rows x outputs. It is 0 if either is constant."""
    x, y = (np.subtract(m, m[0], dtype=float) for m in (first, second))
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    if x.shape[1] > len(x):  # QR keeps the rows' inner products, with fewer columns.
        x, y = (np.linalg.qr(m.T).R.T for m in (x, y))
    across, own, other = (np.linalg.norm(a.T @ b) for a, b in ((x, y), (x, x), (y, y)))
    return float(across**2 / (own * other)) if own and other else 0.0


def _mixup(batch: Batch) -> Batch:
    weights = torch.distributions.Beta(_MIXUP_ALPHA, _MIXUP_ALPHA).sample((batch.size,))

    def mix(values: Tensor) -> Tensor:
        return values.lerp(values.roll(1, 0), weights.to(values).view(-1, *[1] * (values.ndim - 1)))

    return Batch({name: mix(values) for name, values in batch.inputs.items()})


@torch.no_grad()
def _outputs(surface: Surface, module: nn.Module, batches: list[Batch]) -> Array:
    head = Head.of(module, batches[0].copy(), "logits") if surface.ambiguous else surface.head
    if head is not None:
        return head.predict(module, map(Batch.copy, batches))
    parts = [surface.output(module, batch) for batch in batches]
    if not all(isinstance(p, Tensor) and p.shape[1:] == parts[0].shape[1:] for p in parts):
        raise InputError(
            "The module's outputs are not tensors of one shape for every row.",
            "Pad the rows alike, or wrap the module so that it returns one vector per row.",
        )
    return array_of(torch.cat(parts).reshape(surface.size, -1))
