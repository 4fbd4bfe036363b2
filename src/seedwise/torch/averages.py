"""Turn averaged weights into a module, and compare it with the members that were averaged."""

import warnings
from dataclasses import field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from torch import nn

from seedwise.core.results import UNEXPORTED, Finding, Record
from seedwise.core.seeds import global_seed
from seedwise.core.types import Array, Kind
from seedwise.display.text import humanise, number, pluralise
from seedwise.measure.intervals import Estimate
from seedwise.measure.metrics import ACCURACY
from seedwise.measure.scores import Scorer
from seedwise.nets.batch_norm import batch_norms, recompute_batch_norm
from seedwise.nets.batches import batches_of, require_targets
from seedwise.nets.modes import torch_seed, trainable_copy
from seedwise.nets.types import DataSource, Device
from seedwise.torch.eval_set import EvalSet
from seedwise.torch.means import RunningMean

BatchNormSource: TypeAlias = Literal["recomputed", "averaged"]


class Average(Record):
    """One module whose weights are the mean of several sets of weights.

    Attributes:
        model: A new module of the members' class, in evaluation mode.
        averaged: The number of sets of weights in the mean.
        members: The names of what it was compared with: a soup's ingredients, or the latest
            weights of a run.
        aligned: Whether the members' hidden units were permuted to match before averaging.
        batch_norm: Which BatchNorm statistics gave the lower loss and were kept: those
            ``"recomputed"`` on the training rows, or the members' own, ``"averaged"``. None if
            the module has no BatchNorm, or a greedy soup kept a single member.
        metric: The name of the loss: log loss, or for regression squared error.
        loss: The loss of ``model``.
        member_loss: The members' mean loss.
        barrier: ``loss - member_loss``. Above zero, the average is worse than its members.
        accuracy: The accuracy of ``model``. None for regression.
        member_accuracy: The members' mean accuracy. None for regression.
        rows: The number of rows on which these were measured.
        worse: Whether its loss or its accuracy is measurably worse than that of the better half
            of the members.
        intervals: A 95% interval for ``barrier``.
        findings: ``loss_barrier`` or ``batch_norm``, if it is ``worse``.
    """

    model: nn.Module = field(metadata=UNEXPORTED)
    averaged: int
    members: tuple[str, ...]
    aligned: bool
    batch_norm: BatchNormSource | None
    metric: str
    loss: float
    member_loss: float
    barrier: float
    accuracy: float | None
    member_accuracy: float | None
    rows: int
    worse: bool

    @property
    def verdict(self) -> list[str]:
        def describe(loss: float, accuracy: float | None) -> str:
            return number(loss) + ("" if accuracy is None else f" ({accuracy:.1%} accuracy)")

        sets = pluralise(self.averaged, "aligned set" if self.aligned else "set")
        subject = "the model" if self.averaged == 1 else f"the average of {sets} of weights"
        baseline = self.members[0] if len(self.members) == 1 else "the average member"
        sentences = [
            f"On {pluralise(self.rows, 'row')}, {subject} has a {humanise(self.metric)} of "
            f"{describe(self.loss, self.accuracy)}, compared with "
            f"{describe(self.member_loss, self.member_accuracy)} for {baseline}."
        ]
        if self.averaged == 1:
            sentences.insert(0, "Only one set of weights was used, so nothing was averaged.")
        if self.batch_norm == "averaged":
            sentences.append(
                "Its BatchNorm statistics are averaged too, since recomputing them raised the loss."
            )
        return sentences


class AveragedModule(NamedTuple):
    """An average that has not been evaluated yet. The fields are those of ``Average``."""

    model: nn.Module
    averaged: int
    batch_norm: BatchNormSource | None


class AverageEvaluator:
    """Builds averages, with BatchNorm recomputed on ``data``, and scores them on ``holdout``."""

    def __init__(
        self, data: DataSource, holdout: DataSource | None, device: Device | None, kind: Kind | None
    ) -> None:
        self.data = data
        self.holdout = EvalSet(data if holdout is None else holdout, device, kind)
        require_targets(self.holdout.target, "The data on which the average is scored")

    def build(self, mean: RunningMean, like: nn.Module) -> AveragedModule:
        """Make a module with averaged or recomputed BatchNorm, whichever has the lower loss."""
        model = mean.to_module(like)
        if not batch_norms(model):
            return AveragedModule(model, mean.n_averaged, None)
        recomputed = self._recompute_batch_norm(model)
        if self.loss(recomputed) <= self.loss(model):
            return AveragedModule(recomputed, mean.n_averaged, "recomputed")
        return AveragedModule(model, mean.n_averaged, "averaged")

    def loss(self, module: nn.Module) -> float:
        if not np.isfinite(predictions := self.holdout.predict(module)).all():
            return np.inf
        # A pool needs two members.
        return float(Scorer(self.holdout.pool([predictions, predictions])).by_row[0].mean())

    def evaluate(
        self,
        average: AveragedModule,
        members: dict[str, Array],
        reference: nn.Module,
        advice: str,
        aligned: bool = False,
    ) -> Average:
        """Compare an average with its members, and warn if it is worse.

        Args:
            average: The result of ``build``.
            members: Each member's predictions for the hold-out, by name.
            reference: The module of one of the members.
            advice: What to do about a loss barrier.
            aligned: Whether the members' units were permuted.
        """
        pool = self.holdout.pool([self.holdout.predict(average.model), *members.values()])
        scorer = Scorer(pool)
        losses = scorer.by_row
        correct = None if pool.kind == "values" else Scorer(pool, ACCURACY).by_row
        barrier = _excess(losses)
        # The average is tested against the better half, so that a failed member cannot excuse it.
        member_losses = losses[1:].mean(axis=1)
        tested = np.append(True, member_losses <= np.median(member_losses))
        excess_loss = _excess(losses[tested])
        worse = worse_loss = excess_loss.t_interval(None).low > 0
        if correct is not None:
            worse = worse_loss or _excess(correct[tested]).t_interval(None).high < 0
        findings = []
        if worse:
            message = _barrier_message([*members], worse_loss, barrier.value)
            finding = Finding("loss_barrier", message, advice)
            if worse_loss and average.batch_norm:
                harm = self.loss(self._recompute_batch_norm(reference)) - self.loss(reference)
                # BatchNorm is blamed if recomputing it costs one member half of that excess.
                if harm > excess_loss.value / 2:
                    finding = _batch_norm_finding(harm)
            findings.append(finding)
            warnings.warn(str(finding), stacklevel=3)
        return Average(
            **average._asdict(),
            members=(*members,),
            aligned=aligned,
            metric=scorer.measure.name,
            loss=float(losses[0].mean()),
            member_loss=float(losses[1:].mean()),
            barrier=barrier.value,
            accuracy=None if correct is None else float(correct[0].mean()),
            member_accuracy=None if correct is None else float(correct[1:].mean()),
            rows=pool.n_rows,
            worse=worse,
            intervals={"barrier": barrier.t_interval(None)},
            findings=tuple(findings),
        )

    def _recompute_batch_norm(self, module: nn.Module) -> nn.Module:
        model = trainable_copy(module)
        with torch_seed(0), global_seed(0):
            recompute_batch_norm(model, batches_of(self.data, shuffle=True), batch_norms(model))
        return model


def _barrier_message(members: list[str], worse_loss: bool, barrier: float) -> str:
    start = "The average is measurably worse than"
    if not worse_loss:
        return f"{start} its members in accuracy."
    if len(members) == 1:  # With only one end point, a slope cannot be told from a barrier.
        return f"{start} {members[0]}: the run was still improving, or it moved between basins."
    if barrier <= 0:
        return f"{start} its better members, because the weaker ones raise its loss."
    return (
        f"{start} its members: a loss barrier of {number(barrier)} lies between them, so they are "
        "not in one basin."
    )


def _batch_norm_finding(harm: float) -> Finding:
    return Finding(
        "batch_norm",
        "The average is measurably worse than its members, but its BatchNorm statistics may be the "
        f"cause: recomputing them on this data raises even one member's loss by {number(harm)}.",
        "Pass data that resembles the hold-out, in large and shuffled batches.",
    )


def _excess(by_row: Array) -> Estimate:
    """The first model's score minus the mean of the others', paired by row."""
    return Estimate(by_row[0] - by_row[1:].mean(axis=0), np.zeros(0))
