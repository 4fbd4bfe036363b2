"""Connectivity: the training error along a straight line between two members, and along a curve.

The curve is (1 - t)^2 a + 2 t (1 - t) c + t^2 b, with its middle point c trained on the loss at a
random t for each batch (Garipov et al. 2018). With c half way between a and b, it is the line.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError
from seedwise.core.results import Plotted, Record, Table
from seedwise.core.types import Array
from seedwise.display.plots import Axes
from seedwise.display.text import number, pluralise
from seedwise.landscape.error import percent_error
from seedwise.landscape.plots import plot_profile
from seedwise.landscape.surface import BatchMetric, Surface, measurement_mode
from seedwise.landscape.working_copies import WorkingCopies
from seedwise.nets.batch_norm import batch_norms, recompute_batch_norm
from seedwise.nets.batches import backward
from seedwise.nets.modes import differentiable
from seedwise.nets.types import DataSource, Device, ModuleSources, OutputKind
from seedwise.torch.loading import check_same_layers

STEPS, PAIRS = 1000, 3

_POSITIONS = np.linspace(0, 1, 9)  # The values of t. Only the quarters are used for mc.
_RATE = 0.03  # Adam's initial learning rate, as a fraction of the RMS distance between the ends.


class Connectivity(Record, Plotted):
    """The barriers between members, averaged over pairs. Errors are in percent.

    On each path, BatchNorm statistics are recomputed or interpolated, whichever gives less loss.

    Attributes:
        mc: Mode connectivity: the ends' mean error minus the error on the trained curve, at the
            quarter of the way where they differ most. A negative value is a barrier, and a
            positive one means that the members are undertrained.
        barrier: The most by which the error on the straight line exceeds the linear interpolation
            of the errors at its ends.
        loss_barrier: The same for the loss.
        error: The members' mean training error.
        pairs: These four measurements for each ``pair``.
        profile: For each ``pair`` and position ``t``, the ``line_error``, ``curve_error``,
            ``line_loss`` and ``curve_loss``.
        findings: ``augmented``, if the loader's rows change from pass to pass.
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
            f"Along a trained curve, mc is {self.mc:+.1f} points. A negative value is a barrier.",
        ]

    def _draw(self, ax: Axes) -> None:
        plot_profile(self.profile, ax)


def connectivity(
    members: ModuleSources,
    loader: DataSource,
    loss: BatchMetric | None = None,
    *,
    error: BatchMetric | None = None,
    steps: int = STEPS,
    pairs: int = PAIRS,
    rows: int | None = None,
    like: nn.Module | None = None,
    kind: OutputKind | None = None,
    device: Device | None = None,
    seed: int = 0,
) -> Connectivity:
    """Measure the barrier between trained members of one architecture. They are not changed.

    The training error is measured along the straight line between two members' weights, and along
    a quadratic Bezier curve that is trained to keep the loss low.

    Args:
        members: A pool, modules or checkpoints, all of one architecture.
        loader: The training rows: a loader, a data set or ``(X, y)``. They are read into memory.
        loss: A function from outputs and targets to their mean or summed loss. By default
            cross-entropy, the squared error, or a Hugging Face model's own loss.
        error: A function from outputs and targets to an error rate from 0 to 1. By default the
            fraction of wrong decisions, or for regression the fraction of variance unexplained.
        steps: The number of batches on which each curve is trained.
        pairs: The most pairs to measure. Each member is paired with the next.
        rows: Measure on a random sample of this many rows. By default, all are used.
        like: A module of the checkpoints' architecture.
        kind: ``"logits"``, ``"multilabel"`` or ``"values"``, if the targets do not show which.
        device: Where to run. By default, where the weights are.
        seed: Fixes the sample of rows and every other random draw.

    Returns:
        The barrier on the line and the mode connectivity on the curve. ``plot`` draws both paths.

    Raises:
        InputError: If there are fewer than two members, their layers differ, or the loss or the
            error cannot be computed.

    Examples:
        A convex loss has no barrier.

        >>> X, y = torch.eye(4), torch.arange(4.0)
        >>> connectivity([nn.Linear(4, 1), nn.Linear(4, 1)], (X, y), steps=0).loss_barrier
        0.0
    """
    with measurement_mode(seed):
        copies = WorkingCopies(members, like, device, kind)
        surface = Surface(copies[0], loader, loss, rows, copies.kind)
        return measure_connectivity(surface, copies, error, steps, pairs)


def measure_connectivity(
    surface: Surface, members: WorkingCopies, error: BatchMetric | None, steps: int, pairs: int
) -> Connectivity:
    if steps < 0 or pairs < 1:
        cause = f"Cannot train {pluralise(pairs, 'curve')} for {pluralise(steps, 'step')}."
        raise InputError(cause, "Use 1 pair or more, and 0 steps or more.")
    count = len(members)
    chosen = [(i, (i + 1) % count) for i in range(min(pairs, 1 if count == 2 else count))]
    names = members.pair_names(chosen)
    profiles = np.array([_profile(surface, members, pair, error, steps) for pair in chosen])
    (line_error, line_loss), (curve_error, curve_loss) = profiles.transpose(1, 3, 0, 2)
    drops = curve_error[:, [0, -1]].mean(axis=1, keepdims=True) - curve_error[:, ::2]
    by_pair = {
        "mc": drops[np.arange(len(drops)), np.abs(drops).argmax(axis=1)],
        "barrier": _barrier(line_error),
        "loss_barrier": _barrier(line_loss),
        "error": line_error[:, [0, -1]].mean(axis=1),
    }
    profile = {"pair": np.repeat(names, len(_POSITIONS)), "t": np.tile(_POSITIONS, len(names))}
    profile |= {"line_error": line_error.ravel(), "curve_error": curve_error.ravel()}
    profile |= {"line_loss": line_loss.ravel(), "curve_loss": curve_loss.ravel()}
    means: dict[str, Any] = {name: float(column.mean()) for name, column in by_pair.items()}
    return Connectivity(
        **means,
        pairs=Table({"pair": names, **by_pair}),
        profile=Table(profile),
        findings=surface.findings,
    )


def _barrier(values: Array) -> Array:
    chord = np.outer(values[:, 0], 1 - _POSITIONS) + np.outer(values[:, -1], _POSITIONS)
    return np.asarray((values - chord).max(axis=1))


def _profile(
    surface: Surface,
    members: WorkingCopies,
    pair: tuple[int, int],
    error: BatchMetric | None,
    steps: int,
) -> list[Array]:
    """The error and the loss at each position, on the line and then on the curve."""
    module, other = (members[index] for index in pair)
    check_same_layers(other, module, members.names[pair[1]], members.names[pair[0]])
    surface.check_loss(module)
    curve = _BezierCurve(module, other)

    def at(t: float) -> list[tuple[float, float]]:
        """Measure with BatchNorm statistics interpolated, and then with them recomputed."""
        curve.move_to(t)
        measured = [(percent_error(module, surface, error), surface.mean_loss(module))]
        if curve.norms:
            recompute_batch_norm(module, surface.batches, curve.norms)
            measured.append((percent_error(module, surface, error), surface.mean_loss(module)))
        return measured

    line = [*map(at, _POSITIONS)]
    curve.train(surface, steps)
    curved = [line[0], *map(at, _POSITIONS[1:-1]), line[-1]]
    return [_better_statistics(np.array(path)) for path in (line, curved)]


def _better_statistics(path: Array) -> Array:
    """Choose BatchNorm statistics once per path, since a switch would look like a barrier."""
    losses = np.nan_to_num(path[..., 1].mean(axis=0), nan=np.inf)
    return np.asarray(path[:, losses.argmin()])


class _BezierCurve:
    """A curve along which the weights of ``module`` are moved, in place, towards ``other``.

    Tensors that are equal at both ends, such as frozen weights or frozen BatchNorm statistics,
    stay fixed. Only trainable weights bend the curve.
    """

    def __init__(self, module: nn.Module, other: nn.Module) -> None:
        self.module = module
        matched = zip(_float_tensors(module), _float_tensors(other), strict=True)
        moving = [(own, far.to(own)) for own, far in matched if not torch.equal(own, far.to(own))]
        trained = {id(w) for w in module.parameters() if w.requires_grad}
        module.requires_grad_(False)
        moved = {id(own) for own, _ in moving}
        self.norms = [n for n in batch_norms(module) if not moved.isdisjoint(map(id, n.buffers()))]
        self.weights = [own.requires_grad_(id(own) in trained) for own, _ in moving]
        self.ends = [(own.detach().clone(), far.detach()) for own, far in moving]
        self.middle = [(a + b) / 2 for a, b in self.ends]

    @torch.no_grad()
    def move_to(self, t: float) -> None:
        for weight, (a, b), c in zip(self.weights, self.ends, self.middle, strict=True):
            torch.lerp(a.lerp(c, t), c.lerp(b, t), t, out=weight)

    def train(self, surface: Surface, steps: int) -> None:
        trained = [i for i, weight in enumerate(self.weights) if weight.requires_grad]
        if not trained or not steps:
            return
        distances = torch.cat([torch.sub(*self.ends[i]).flatten() for i in trained])
        rate = _RATE * float(distances.square().mean().sqrt())
        optimiser = torch.optim.Adam([self.middle[i] for i in trained], rate)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
        for norm in self.norms:
            norm.train()
        for t in torch.rand(steps).tolist():
            self.move_to(t)
            if surface.batch_weight(batch := surface.draw()):
                with differentiable(self.module):
                    loss = surface.loss(self.module, batch)
                backward(loss)  # It runs the module's gradient hooks, as training does.
                for i in trained:
                    gradient, self.weights[i].grad = self.weights[i].grad, None
                    self.middle[i].grad = None if gradient is None else 2 * t * (1 - t) * gradient
            optimiser.step()
            schedule.step()
        self.module.eval()


def _float_tensors(module: nn.Module) -> list[Tensor]:
    return [t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point()]
