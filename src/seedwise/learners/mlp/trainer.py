"""Train scikit-learn MLPs in lockstep, so that each ends as its own ``fit`` would leave it."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from seedwise.core.types import Array
from seedwise.learners.base.family import FitJob
from seedwise.learners.base.identity import stacking_key
from seedwise.learners.mlp.member import StackedMlp, ValidatedData
from seedwise.learners.mlp.solvers import Adam, Sgd
from seedwise.learners.mlp.stack import Passes, layers_of, summed_loss

_STEPS_AT_ONCE = 16  # Targets are gathered, and losses summed, for this many steps in one call.


def fit_stacked(jobs: Sequence[FitJob]) -> None:
    """Fit MLPs in place. Those with the same settings and shapes share a stack."""
    stacks: dict[object, list[StackedMlp]] = {}
    validated: dict[tuple[int, int], ValidatedData] = {}
    for job in jobs:
        if (source := (id(job.X), id(job.y))) not in validated:
            validated[source] = ValidatedData.of(job)
        member = StackedMlp(job.model, validated[source])
        key = (stacking_key(job.model), *member.widths, len(member.order), member.X.dtype)
        stacks.setdefault(key, []).append(member)
    with np.errstate(all="ignore"):  # Divergence is reported once, when the member finishes.
        for members in stacks.values():
            MlpStack(members).train()


class MlpStack:
    """Members of one shape that train together. A member that stops is removed from the stack."""

    def __init__(self, members: Sequence[StackedMlp]) -> None:
        first = members[0]
        self.members = list(members)
        self.widths, self.batch, self.dtype = first.widths, first.batch, first.X.dtype
        self.link, self.activation = first.model.out_activation_, first.model.activation
        self.inputs, self.targets, self.starts = _concat_data(members)

        size = sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.widths))
        self.weights = np.empty((len(members), size), self.dtype)
        self.alpha = np.full((1, size), first.model.alpha, self.dtype)
        for i, layer in enumerate(layers_of(self.weights, self.widths)):
            layer[:, :, :-1] = [member.model.coefs_[i].T for member in members]
            layer[:, :, -1] = [member.model.intercepts_[i] for member in members]
        for layer in layers_of(self.alpha, self.widths):
            layer[:, :, -1] = 0
        self.solver = (Adam if first.model.solver == "adam" else Sgd)(first.model, self.weights)
        self._allocate()

    def train(self) -> None:
        while self.members:
            losses = self._run_epoch().tolist()
            continuing = [m.end_epoch(loss) for m, loss in zip(self.members, losses, strict=True)]
            if not all(continuing):
                self._remove_finished(continuing)

    def _run_epoch(self) -> Array:
        """Take every member through its rows once, and return their mean losses."""
        order = np.stack([member.begin_epoch() for member in self.members]) + self.starts
        count, rows = order.shape
        whole = rows - rows % self.batch
        batches = order[:, :whole].reshape(count, -1, self.batch).swapaxes(0, 1)
        total = self._run_steps(batches)
        if whole < rows:
            total += self._run_steps(order[None, :, whole:])
        return np.asarray(total / rows)

    def _run_steps(self, batches: Array) -> Array:
        """Train on row indices of steps x members x batch, and return each member's total loss."""
        steps, count, batch = batches.shape
        factor = self.solver.gradient_scale([member.model for member in self.members]) / batch
        scale = np.repeat(factor[:, None].astype(self.dtype), batch, axis=1)
        decay = self.alpha * scale[:, :1] if self.members[0].model.alpha else None
        penalties = np.zeros((steps, count), self.dtype)
        passes, weights, (gradient, spare) = self.passes[batch], self.weights, self.scratch
        total = np.zeros(count)
        for start in range(0, steps, _STEPS_AT_ONCE):
            run = batches[start : start + _STEPS_AT_ONCE]
            targets = np.ascontiguousarray(self.targets.take(run, axis=1).swapaxes(0, 1))
            outputs = np.empty_like(targets)
            for step, (indices, target, output) in enumerate(
                zip(run, targets, outputs, strict=True)
            ):
                rows = self.inputs.take(indices, axis=0)
                passes.forward(rows, output, self.link)
                passes.backward(rows, output, target, scale)
                if decay is not None:
                    gradient += np.multiply(weights, decay, out=spare)
                    np.vecdot(weights, spare, out=penalties[start + step])
                self.solver.step(weights, gradient, spare)
            total += summed_loss(outputs, targets, self.link)
        return np.asarray(total + penalties.sum(axis=0, dtype=float) / (2 * factor))

    def _allocate(self) -> None:
        self.scratch = (np.empty_like(self.weights), np.empty_like(self.weights))
        self.passes = {
            batch: Passes(self.weights, self.scratch[0], self.widths, self.activation, batch)
            for batch in {self.batch, len(self.members[0].order) % self.batch} - {0}
        }
        for k, member in enumerate(self.members):
            member.model.coefs_, member.model.intercepts_ = self._views(self.weights, k)

    def _views(self, flat: Array, k: int) -> tuple[list[Array], list[Array]]:
        """One member's part of a buffer, laid out as scikit-learn's weights and biases."""
        layers = layers_of(flat, self.widths)
        return [layer[k, :, :-1].T for layer in layers], [layer[k, :, -1] for layer in layers]

    def _remove_finished(self, continuing: Sequence[bool]) -> None:
        for k in np.flatnonzero(np.logical_not(continuing)).tolist():
            self.members[k].finish()
            optimiser = vars(self.members[k].model._optimizer)
            optimiser.update(self.solver.counters())
            for name, flat in self.solver.state.items():
                weights, biases = self._views(flat, k)
                optimiser[name] = [part.copy() for part in weights + biases]
        kept = np.flatnonzero(continuing)
        self.members = [self.members[k] for k in kept]
        self.starts, self.weights = self.starts[kept], self.weights[kept]
        self.solver.state = {name: flat[kept] for name, flat in self.solver.state.items()}
        if self.members:
            self._allocate()


def _concat_data(members: Sequence[StackedMlp]) -> tuple[Array, Array, Array]:
    """Concatenate the members' data, and return the inputs, targets and each member's first row.

    The inputs get a last column of ones. Data that several members share is copied only once.
    """
    owners = list({id(member.y): member for member in members}.values())
    starts = np.cumsum([0, *(len(owner.X) for owner in owners)])
    inputs = np.ones((starts[-1], owners[0].X.shape[1] + 1), owners[0].X.dtype)
    np.concatenate([owner.X for owner in owners], out=inputs[:, :-1])
    targets = np.concatenate([owner.y for owner in owners]).T.astype(inputs.dtype, order="C")
    start_of = {id(owner.y): start for owner, start in zip(owners, starts, strict=False)}
    return inputs, targets, np.array([[start_of[id(member.y)]] for member in members])
