"""Connectivity: the training error along a straight line between two members, and along a curve.

The curve is (1 - t)^2 a + 2 t (1 - t) c + t^2 b, with its middle point c trained on the loss at a
random t for each batch (Garipov et al. 2018). With c half way, it is the line.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError
from seedwise.core.results import Plotted, Record, Table
from seedwise.core.types import Array
from seedwise.display.text import number, pluralise
from seedwise.landscape.error import error_of
from seedwise.landscape.members import Members
from seedwise.landscape.surface import Measure, Surface, exploring
from seedwise.nets.batch_norm import batch_norms, recompute_batch_norm
from seedwise.nets.batches import backward_errors
from seedwise.nets.modes import differentiable
from seedwise.torch.averages import check_alike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STEPS, PAIRS = 1000, 3

_PLACES = np.linspace(0, 1, 9)  # Every other one counts toward mc.
_RATE = 0.03  # Adam's first step, as a share of how far a typical weight is from its twin.


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Connectivity(Record, Plotted):
    """Means over pairs of members. Errors are in percent.

    On each path, BatchNorm's statistics are recomputed or interpolated, whichever has less loss.

    Attributes:
        mc: The ends' mean error less the error on the curve, at whichever quarter of the way they
            differ most. Below zero is a barrier, and above it the ends are undertrained.
        barrier, loss_barrier: How far the error and the loss on the straight line rise above the
            line between their values at the ends.
        pairs: The same for each pair.
        profile: Each pair's error and loss at each ``t``, on the ``line`` and on the ``curve``.
    """

    mc: float
    barrier: float
    loss_barrier: float
    error: float
    pairs: Table
    profile: Table

    @property
    def verdict(self) -> list[str]:
        return [
            f"Over {pluralise(len(self.pairs), 'pair')} of members, the training error of "
            f"{self.error:.1f}% rises by {self.barrier:.1f} points on the straight line between "
            f"them, and the loss by {number(self.loss_barrier)}.",
            f"Along a trained curve, mc is {self.mc:+.1f} points; below zero is a barrier.",
        ]

    def _draw(self, ax: "Axes") -> None:
        from seedwise.landscape.plots import profile

        profile(self, ax)


def connectivity(
    members: Any,
    loader: Any,
    loss: Measure | None = None,
    *,
    error: Measure | None = None,
    steps: int = STEPS,
    pairs: int = PAIRS,
    rows: int | None = None,
    like: nn.Module | None = None,
    kind: str | None = None,
    device: Any = None,
    seed: int = 0,
) -> Connectivity:
    """Measure the barrier between trained members of one architecture. They are not changed.

    Args:
        members: A pool, modules, or checkpoints for a module ``like`` this one.
        loader, loss, rows, kind: As for ``sharpness``.
        error: From outputs and targets to a share. By default that of wrong decisions, or of the
            variance that is unexplained.
        steps: Batches on which each curve is trained.
        pairs: At most this many are measured: each member with the next.
    """
    with exploring(seed):
        given = Members.of(members, like, device, kind)
        return connectivity_on(given.surface(loader, loss, rows), given, error, steps, pairs)


def connectivity_on(
    surface: Surface, members: Members, error: Measure | None, steps: int, pairs: int
) -> Connectivity:
    if steps < 0 or pairs < 1:
        raise InputError(f"Cannot train {pairs} curves for {steps} steps.", "Ask for 1 or more.")
    count = len(members)
    chosen = [(i, (i + 1) % count) for i in range(min(pairs, count - (count == 2)))]
    names = [f"{members.names[a]} and {members.names[b]}" for a, b in chosen]
    found = np.array([_profile(surface, members, pair, error, steps) for pair in chosen])
    (line_error, line_loss), (curve_error, curve_loss) = found.transpose(1, 3, 0, 2)
    gaps = curve_error[:, [0, -1]].mean(axis=1, keepdims=True) - curve_error[:, ::2]
    each = {
        "mc": gaps[np.arange(len(gaps)), np.abs(gaps).argmax(axis=1)],
        "barrier": _rise(line_error),
        "loss_barrier": _rise(line_loss),
        "error": line_error[:, [0, -1]].mean(axis=1),
    }
    profile = {"pair": np.repeat(names, len(_PLACES)), "t": np.tile(_PLACES, len(names))}
    profile |= {"line_error": line_error.ravel(), "curve_error": curve_error.ravel()}
    profile |= {"line_loss": line_loss.ravel(), "curve_loss": curve_loss.ravel()}
    mc, barrier, loss_barrier, mean_error = (float(values.mean()) for values in each.values())
    return Connectivity(
        mc=mc,
        barrier=barrier,
        loss_barrier=loss_barrier,
        error=mean_error,
        pairs=Table({"pair": names, **each}),
        profile=Table(profile),
        findings=surface.findings,
    )


def _rise(values: Array) -> Array:
    chord = np.outer(values[:, 0], 1 - _PLACES) + np.outer(values[:, -1], _PLACES)
    return np.asarray((values - chord).max(axis=1))


def _profile(
    surface: Surface, members: Members, pair: tuple[int, int], error: Measure | None, steps: int
) -> list[Array]:
    """The error and the loss at each place, on the line and then on the curve."""
    module, other = (members[place] for place in pair)
    check_alike(other, module, *(members.names[place] for place in pair[::-1]))
    surface.check_loss(module)
    curve = _Curve(module, other)

    def at(t: float) -> list[tuple[float, float]]:
        """With BatchNorm's statistics interpolated, and then with them recomputed."""
        curve.go_to(t)
        figures = [(error_of(module, surface, error), surface.mean_loss(module))]
        if curve.norms:
            recompute_batch_norm(module, surface.batches, curve.norms)
            figures.append((error_of(module, surface, error), surface.mean_loss(module)))
        return figures

    line = [*map(at, _PLACES)]
    curve.train(surface, steps)
    bent = [line[0], *map(at, _PLACES[1:-1]), line[-1]]
    return [_better_statistics(np.array(path)) for path in (line, bent)]


def _better_statistics(path: Array) -> Array:
    """One choice holds for a whole path, since a switch along it would look like a barrier."""
    losses = np.nan_to_num(path[..., 1].mean(axis=0), nan=np.inf)
    return np.asarray(path[:, losses.argmin()])


class _Curve:
    """It moves ``module``. What both ends share, such as frozen weights or BatchNorm, stays.

    Only the weights that the module trains bend the curve, or all if it is frozen whole.
    """

    def __init__(self, module: nn.Module, other: nn.Module) -> None:
        self.module = module
        twins = zip(_real(module), _real(other), strict=True)
        moving = [(own, far.to(own)) for own, far in twins if not torch.equal(own, far.to(own))]
        trained = {id(w) for w in module.parameters() if w.requires_grad}
        trained = trained or {*map(id, module.parameters())}
        module.requires_grad_(False)
        moved = {id(own) for own, _ in moving}
        self.norms = [n for n in batch_norms(module) if not moved.isdisjoint(map(id, n.buffers()))]
        self.weights = [own.requires_grad_(id(own) in trained) for own, _ in moving]
        self.ends = [(own.detach().clone(), far.detach()) for own, far in moving]
        self.middle = [(a + b) / 2 for a, b in self.ends]

    @torch.no_grad()
    def go_to(self, t: float) -> None:
        for weight, (a, b), c in zip(self.weights, self.ends, self.middle, strict=True):
            torch.lerp(a.lerp(c, t), c.lerp(b, t), t, out=weight)

    def train(self, surface: Surface, steps: int) -> None:
        trained = [i for i, weight in enumerate(self.weights) if weight.requires_grad]
        if not trained or not steps:
            return
        gaps = torch.cat([torch.sub(*self.ends[i]).flatten() for i in trained])
        rate = _RATE * float(gaps.square().mean().sqrt())
        optimiser = torch.optim.Adam([self.middle[i] for i in trained], rate)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
        for norm in self.norms:
            norm.train()
        for t in torch.rand(steps).tolist():
            self.go_to(t)
            if surface.counts(batch := surface.draw()):
                with differentiable(self.module):
                    loss = surface.loss(self.module, batch)
                with backward_errors():  # It runs the module's gradient hooks, as training does.
                    loss.backward()
                for i in trained:
                    slope, self.weights[i].grad = self.weights[i].grad, None
                    self.middle[i].grad = None if slope is None else 2 * t * (1 - t) * slope
            optimiser.step()
            schedule.step()
        self.module.eval()


def _real(module: nn.Module) -> Iterator[Tensor]:
    return (t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point())
