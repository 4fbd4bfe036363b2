"""Finish an average of weights: recompute its BatchNorm, and check it against its members."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_swa_avg_fn

from seedwise.core.errors import InputError
from seedwise.core.results import UNEXPORTED, Finding, Record
from seedwise.core.types import Array
from seedwise.core.words import counted, number, spoken
from seedwise.measure.intervals import Estimate
from seedwise.measure.metrics import ACCURACY
from seedwise.measure.scores import Scorer
from seedwise.nets.batch_norm import recompute_batch_norm
from seedwise.nets.batches import batches_of
from seedwise.nets.modes import copied, seeded
from seedwise.torch.members import same_layers
from seedwise.torch.reading import Quiz
from seedwise.training.members import global_seed


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Average(Record):
    """One module whose weights are the mean of several.

    Attributes:
        model: A new module of the members' class, in evaluation mode.
        members: What it was checked against: a soup's ingredients, or a run's latest weights.
        aligned: Whether the members' units were put in one order first.
        loss, member_loss: Its own and the average member's log loss or squared error.
        barrier: The difference. Above zero, the loss rises between the members.
        worse: Whether its loss or its accuracy is measurably worse than the better half's.
    """

    model: nn.Module = field(metadata=UNEXPORTED)
    averaged: int
    members: tuple[str, ...]
    aligned: bool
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
        def shown(loss: float, accuracy: float | None) -> str:
            return number(loss) + ("" if accuracy is None else f" ({accuracy:.1%} right)")

        what = counted(self.averaged, "aligned set" if self.aligned else "set")
        whom = self.members[0] if len(self.members) == 1 else "the average member"
        return [
            f"On {counted(self.rows, 'row')}, the mean of {what} of weights has a "
            f"{spoken(self.metric)} of {shown(self.loss, self.accuracy)}, beside "
            f"{shown(self.member_loss, self.member_accuracy)} for {whom}."
        ]


def labelled(data: Any, device: Any, kind: str | None) -> Quiz:
    quiz = Quiz(data, device, kind)
    if quiz.target is None:
        raise InputError(
            "An average is checked against its members, and these rows have no targets.",
            "Give a labelled holdout.",
        )
    return quiz


def checked(
    model: nn.Module,
    members: dict[str, Array],
    quiz: Quiz,
    averaged: int,
    aligned: bool,
    advice: str,
) -> Average:
    """``members`` holds their answers to the quiz. A worse average also raises a warning."""
    pool = quiz.pool([quiz.answers(model), *members.values()])
    losses = Scorer(pool)
    right = None if pool.kind == "values" else Scorer(pool, ACCURACY).by_row
    barrier = _excess(losses.by_row)
    interval = barrier.plain_interval(None)
    # One failed member must not lower the bar, so it is set by the better half.
    own = losses.by_row[1:].mean(axis=1)
    bar = np.append(True, own <= np.median(own))
    in_loss = _excess(losses.by_row[bar]).plain_interval(None).low > 0
    worse = in_loss or (right is not None and _excess(right[bar]).plain_interval(None).high < 0)
    findings = []
    if worse:
        message = "The average is measurably worse than its members"
        if not in_loss:
            message += " in accuracy"
        elif barrier.value <= 0:
            message = "The average is measurably worse than its better members: others drag it down"
        else:
            message += (
                f": a loss barrier of {number(barrier.value)} lies between them, so they are not "
                "in one basin"
            )
        findings.append(Finding("loss_barrier", f"{message}.", advice))
        warnings.warn(str(findings[0]), stacklevel=3)
    return Average(
        model=model.eval(),
        averaged=averaged,
        members=(*members,),
        aligned=aligned,
        metric=losses.measure.name,
        loss=float(losses.by_row[0].mean()),
        member_loss=float(losses.by_row[1:].mean()),
        barrier=barrier.value,
        accuracy=None if right is None else float(right[0].mean()),
        member_accuracy=None if right is None else float(right[1:].mean()),
        rows=pool.n_rows,
        worse=worse,
        intervals={"barrier": interval},
        findings=tuple(findings),
    )


def running_mean(module: nn.Module) -> AveragedModel:
    """In single precision or more: in half precision, late updates would round to nothing."""
    mean = AveragedModel(module, avg_fn=get_swa_avg_fn())
    for weight in mean.parameters():
        weight.data = weight.data.to(torch.promote_types(weight.dtype, torch.float32))
    return mean


def finished(mean: AveragedModel, like: nn.Module, data: Any) -> nn.Module:
    """A module with the mean's weights, and BatchNorm measured anew while dropout stays off."""
    module = copied(like)
    module.load_state_dict(mean.module.state_dict())
    with seeded(0), global_seed(0):
        recompute_batch_norm(module, batches_of(data, shuffled=True))
    return module


def check_alike(member: nn.Module, reference: nn.Module, name: str, other_name: str) -> None:
    if not same_layers(member, reference):
        cause = f"{name} has other layers than {other_name}, so their weights have no mean."
        raise InputError(cause, "Give modules of one architecture.")


def _excess(by_row: Array) -> Estimate:
    return Estimate(by_row[0] - by_row[1:].mean(axis=0), np.zeros(0))
