"""Go on training a module, towards soft targets.

No one learning rate suits both a network trained from scratch and a fine-tuned one. But a student
has to move about as far as two runs lie apart, so each tensor's rate is a share of that distance.
It falls to zero along a cosine, so there is no stopping point to choose. Dropout is off and
BatchNorm's statistics stay as they are, so the student is fitted just as it will be served.
"""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError
from seedwise.core.types import Model
from seedwise.learners.base.students import TransferSet
from seedwise.learners.network.plans import plan_for
from seedwise.nets.batches import Batch, as_batch, backward_errors
from seedwise.nets.modes import (
    channels_last,
    evaluating,
    repeatable,
    seeded,
    threads,
    trainable_copy,
)
from seedwise.nets.outputs import Head, module_scores

_RATE, _ANCHORED_RATE = 0.03, 0.01  # Of the distance between two runs' weights.
_WARM_UP = 0.05


def fit_module_student(
    start: nn.Module,
    sibling: nn.Module | None,
    head: Head,
    lessons: Callable[[int], Batch],
    order: list[int],
    anchored: bool,
) -> nn.Module:
    """A copy of ``start``, fitted to the numbered batches in this order.

    ``sibling`` is another run. Where it has no matching tensor, the start's own size stands in.
    """
    student, precision = trainable_copy(start), next(start.parameters()).dtype
    student.to(torch.promote_types(precision, torch.float32))
    others, rate = (
        dict(sibling.named_parameters() if sibling is not None else ()),
        _ANCHORED_RATE if anchored else _RATE,
    )
    groups = [
        {"params": [own], "lr": rate * _distance(own, others.get(name))}
        for name, own in student.named_parameters()
        if own.requires_grad
    ]
    if not groups:
        raise InputError("No weight of the module is trainable.", "Unfreeze some of them.")
    with (
        evaluating(student),
        _recurrent(student),
        channels_last(student, lessons(0)),
        torch.enable_grad(),
        repeatable(),
    ):
        optimiser = torch.optim.Adam(groups, betas=(0.9, 0.99), eps=1e-10, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: _pace((step + 1) / len(order))
        )
        for number in order:
            batch = lessons(number).like(student)
            assert batch.target is not None
            optimiser.zero_grad()
            loss = head.loss(module_scores(student, batch), batch.target)
            with backward_errors():
                loss.backward()
            optimiser.step()
            schedule.step()
    student.zero_grad()
    return student.to(precision).eval()


def passes_over(batches: int, passes: int, rng: np.random.Generator) -> list[int]:
    return [int(number) for _ in range(passes) for number in rng.permutation(batches)]


def fit_student(lesson: TransferSet) -> Model:
    if lesson.size != 1:
        raise InputError("A module's student has the module's own size.", "Leave size out.")
    start, plan, rng = lesson.start, plan_for(lesson.X), np.random.default_rng(lesson.seed)
    rows = as_batch((lesson.X, lesson.targets))
    parts = torch.from_numpy(rng.permutation(rows.size)).split(plan.batch)
    order = passes_over(len(parts), plan.passes, rng)
    student = copy.copy(start)
    with threads(start.n_jobs), seeded(lesson.seed):
        untrained = start.built(lesson.seed)
        student.module_ = fit_module_student(
            start.module_,
            untrained,
            start.head_,
            lambda i: rows.rows(parts[i]),
            order,
            lesson.anchored,
        )
    return student


@contextmanager
def _recurrent(module: nn.Module) -> Iterator[None]:
    """cuDNN gives these layers gradients only in training mode, so their dropout is set to zero."""
    chances = {part: part.dropout for part in module.modules() if isinstance(part, nn.RNNBase)}
    for part in chances:
        part.training, part.dropout = True, 0.0
    yield
    for part, chance in chances.items():
        part.dropout = chance


def _distance(own: Tensor, other: Tensor | None) -> float:
    apart = own if other is None or other.shape != own.shape else own - other.to(own)
    return float(apart.detach().square().mean().sqrt())


def _pace(progress: float) -> float:
    return min(1, progress / _WARM_UP) * (1 + math.cos(math.pi * progress)) / 2
