"""Similarity: linear centred kernel alignment (Kornblith et al. 2019) between members' outputs."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError
from seedwise.core.results import Finding, Record, Table
from seedwise.core.types import Array
from seedwise.display.text import pluralise
from seedwise.landscape.members import Members
from seedwise.landscape.surface import Surface, exploring
from seedwise.nets.batches import Batch, array_of
from seedwise.nets.outputs import Head
from seedwise.torch.reading import copied

_MIXING = 16.0
UNMIXED = Finding(
    "not_mixed",
    "Tokens and other whole numbers cannot be mixed, so the members were compared on the rows "
    "themselves. On training rows that they all fit, they are bound to look alike.",
    "Measure their similarity on held-out rows.",
)
_READ_AS_LOGITS = Finding(
    "kind_inferred",
    "The rows have no targets, so the outputs were read as logits and put through a softmax.",
    "If they are regression values, set kind to 'values'.",
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Similarity(Record):
    """``cka`` is the mean over all ``pairs``: 1 for the same outputs, and 0 for unrelated ones."""

    cka: float
    pairs: Table
    rows: int

    @property
    def verdict(self) -> list[str]:
        low, high = self.pairs["cka"].min(), self.pairs["cka"].max()
        spread = f" ({low:.2f} to {high:.2f} by pair)" * (len(self.pairs) > 1)
        return [f"On {pluralise(self.rows, 'row')}, the members' CKA is {self.cka:.2f}{spread}."]


def similarity(
    members: Any,
    loader: Any,
    *,
    mixup: bool = True,
    rows: int | None = None,
    like: nn.Module | None = None,
    kind: str | None = None,
    device: Any = None,
    seed: int = 0,
) -> Similarity:
    """Measure how alike the members' probabilities, or other outputs, are.

    Args:
        members, loader, rows, like, kind: As for ``connectivity``, but no targets are needed.
        mixup: Compare them between the rows, on mixtures of two, with a Beta(16, 16) share.
    """
    with exploring(seed):
        given = Members.of(members, like, device, kind)
        return similarity_on(given.surface(loader, None, rows), given, mixup)


def similarity_on(surface: Surface, members: Members, mixup: bool) -> Similarity:
    batches = surface.batches
    real = all(values.is_floating_point() for values in batches[0].inputs.values())
    batches = [*map(_mixed, batches)] if mixup and real else batches
    outputs = [_outputs(surface, members[i], batches) for i in range(len(members))]
    pairs = list(combinations(range(len(members)), 2))
    values = [linear_cka(outputs[a], outputs[b]) for a, b in pairs]
    names = [f"{members.names[a]} and {members.names[b]}" for a, b in pairs]
    findings = [*surface.findings]
    if mixup and not real:
        findings.append(UNMIXED)
    if surface.ambiguous:
        findings.append(_READ_AS_LOGITS)
    return Similarity(
        cka=float(np.mean(values)),
        pairs=Table({"pair": names, "cka": values}),
        rows=surface.size,
        findings=tuple(findings),
    )


def linear_cka(first: Array, second: Array) -> float:
    """|X'Y|^2 / (|X'X| |Y'Y|) for centred X and Y. It is 0 if either does not vary.

    >>> round(linear_cka(np.eye(3), 5 - 2 * np.eye(3)[:, ::-1]), 12)
    1.0
    """
    x, y = (np.subtract(m, m[0], dtype=float) for m in (first, second))
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    if x.shape[1] > len(x):  # The same inner products, from fewer columns.
        x, y = (np.linalg.qr(m.T).R.T for m in (x, y))
    across, own, other = (np.linalg.norm(a.T @ b) for a, b in ((x, y), (x, x), (y, y)))
    return float(across**2 / (own * other)) if own and other else 0.0


def _mixed(batch: Batch) -> Batch:
    shares = torch.distributions.Beta(_MIXING, _MIXING).sample(torch.Size([batch.size]))

    def mixture(values: Tensor) -> Tensor:
        return values.lerp(values.roll(1, 0), shares.to(values).view(-1, *[1] * (values.ndim - 1)))

    return Batch({name: mixture(values) for name, values in batch.inputs.items()})


@torch.no_grad()
def _outputs(surface: Surface, module: nn.Module, batches: list[Batch]) -> Array:
    head = Head.of(module, copied(batches[0]), "logits") if surface.ambiguous else surface.head
    if head is not None:
        return head.answers(module, map(copied, batches))
    parts = [surface.output(module, batch) for batch in batches]
    if not all(isinstance(p, Tensor) and p.shape[1:] == parts[0].shape[1:] for p in parts):
        raise InputError(
            "The module's outputs are not tensors of one shape for every row.",
            "Pad the rows alike, or wrap the module so that it returns one vector a row.",
        )
    return array_of(torch.cat(parts).reshape(surface.size, -1))
