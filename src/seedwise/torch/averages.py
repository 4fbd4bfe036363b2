"""Finish an average of weights: settle its BatchNorm, and check it against its members."""

import warnings
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from torch import nn

from seedwise.core.errors import InputError
from seedwise.core.results import UNEXPORTED, Finding, Record
from seedwise.core.seeds import global_seed
from seedwise.core.types import Array
from seedwise.display.text import humanise, number, pluralise
from seedwise.measure.intervals import Estimate
from seedwise.measure.metrics import ACCURACY
from seedwise.measure.scores import Scorer
from seedwise.nets.batch_norm import batch_norms, recompute_batch_norm
from seedwise.nets.batches import batches_of
from seedwise.nets.modes import seeded, trainable_copy
from seedwise.torch.means import RunningMean
from seedwise.torch.members import same_layers
from seedwise.torch.reading import EvalSet


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Average(Record):
    """One module whose weights are the mean of several.

    Attributes:
        model: A new module of the members' class, in evaluation mode.
        members: What it was checked against: a soup's ingredients, or a run's latest weights.
        aligned: Whether the members' units were put in one order first.
        batch_norm: Which statistics gave the lower loss and were kept: those ``"recomputed"`` on
            the training rows, or the members' own, ``"averaged"``. None without BatchNorm.
        loss, member_loss: Its own and the average member's log loss or squared error.
        barrier: The difference. Above zero, the average is the worse.
        worse: Whether its loss or its accuracy is measurably worse than the better half's.
    """

    model: nn.Module = field(metadata=UNEXPORTED)
    averaged: int
    members: tuple[str, ...]
    aligned: bool
    batch_norm: str | None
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

        what = pluralise(self.averaged, "aligned set" if self.aligned else "set")
        whom = self.members[0] if len(self.members) == 1 else "the average member"
        sentences = [
            f"On {pluralise(self.rows, 'row')}, the mean of {what} of weights has a "
            f"{humanise(self.metric)} of {shown(self.loss, self.accuracy)}, beside "
            f"{shown(self.member_loss, self.member_accuracy)} for {whom}."
        ]
        if self.batch_norm == "averaged":
            sentences.append(
                "Its BatchNorm statistics are averaged too, since recomputing them raised the loss."
            )
        return sentences


class Candidate(NamedTuple):
    """An average that is ready to be checked. The fields are those of ``Average``."""

    model: nn.Module
    averaged: int
    batch_norm: str | None


def labelled(data: Any, device: Any, kind: str | None) -> EvalSet:
    quiz = EvalSet(data, device, kind)
    if quiz.target is None:
        raise InputError(
            "An average is checked against its members, and these rows have no targets.",
            "Give a labelled holdout.",
        )
    return quiz


def finished(mean: RunningMean, like: nn.Module, data: Any, quiz: EvalSet) -> Candidate:
    """The mean as a module, with averaged or recomputed BatchNorm: the better on the quiz."""
    model = mean.to_module(like)
    if not batch_norms(model):
        return Candidate(model, mean.n_averaged, None)
    options = {"recomputed": _recomputed(model, data), "averaged": model}
    better = min(options, key=lambda name: loss_of(quiz, options[name]))
    return Candidate(options[better], mean.n_averaged, better)


def loss_of(quiz: EvalSet, module: nn.Module) -> float:
    if not np.isfinite(predictions := quiz.answers(module)).all():
        return np.inf
    return float(Scorer(quiz.pool([predictions, predictions])).by_row[0].mean())


def checked(
    candidate: Candidate,
    members: dict[str, Array],
    reference: nn.Module,
    data: Any,
    quiz: EvalSet,
    *,
    aligned: bool = False,
    advice: str,
) -> Average:
    """Compare an average with its members, and warn if it is worse.

    Args:
        members: Their predictions for the quiz.
        reference: One of the members.
    """
    pool = quiz.pool([quiz.answers(candidate.model), *members.values()])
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
        finding = Finding("loss_barrier", _how_worse([*members], in_loss, barrier.value), advice)
        if in_loss and candidate.batch_norm:
            harm = loss_of(quiz, _recomputed(reference, data)) - loss_of(quiz, reference)
            # A barrier is in doubt if recomputing costs one member half of what the average lost.
            if harm > _excess(losses.by_row[bar]).value / 2:
                finding = _batch_norm_finding(harm)
        findings.append(finding)
        warnings.warn(str(finding), stacklevel=3)
    return Average(
        **candidate._asdict(),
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


def _how_worse(members: list[str], in_loss: bool, barrier: float) -> str:
    start = "The average is measurably worse than"
    if not in_loss:
        return f"{start} its members in accuracy."
    if len(members) == 1:  # Seen from one end alone, a slope looks the same as a barrier.
        return f"{start} {members[0]}: the run was still improving, or it moved between basins."
    if barrier <= 0:
        return f"{start} its better members: others drag it down."
    return (
        f"{start} its members: a loss barrier of {number(barrier)} lies between them, so they are "
        "not in one basin."
    )


def _batch_norm_finding(harm: float) -> Finding:
    return Finding(
        "batch_norm",
        "The average is measurably worse than its members, but its BatchNorm statistics may be the "
        f"cause: recomputing them on this data raises even one member's loss by {number(harm)}.",
        "Give as data rows that are like the hold-out's, in large and mixed batches.",
    )


def _recomputed(module: nn.Module, data: Any) -> nn.Module:
    """A copy whose BatchNorm statistics are measured on ``data``."""
    model = trainable_copy(module)
    with seeded(0), global_seed(0):
        recompute_batch_norm(model, batches_of(data, shuffled=True), batch_norms(model))
    return model


def check_alike(member: nn.Module, reference: nn.Module, name: str, other_name: str) -> None:
    if not same_layers(member, reference):
        cause = f"{name} has other layers than {other_name}, so their weights have no mean."
        raise InputError(cause, "Give modules of one architecture.")


def _excess(by_row: Array) -> Estimate:
    return Estimate(by_row[0] - by_row[1:].mean(axis=0), np.zeros(0))
