"""Average the weights of finished runs (Wortsman et al. 2022)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import nn
from torch.optim.swa_utils import AveragedModel

from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.measure.scores import Scorer
from seedwise.nets.modes import copied, placed, seeded
from seedwise.torch.aligning import aligned
from seedwise.torch.averages import Average, check_alike, checked, finished, labelled, running_mean
from seedwise.torch.members import members_of
from seedwise.torch.reading import first_batches

_BATCHES_TO_ALIGN = 16
_APART = "Use greedy=True, or distil them. Members that start from one set of weights average well."


def soup(
    members: Any,
    data: Any,
    holdout: Any = None,
    *,
    greedy: bool = False,
    align: bool = True,
    like: nn.Module | None = None,
    kind: str | None = None,
    device: Any = None,
) -> Average:
    """One module with the mean of the members' weights, checked against them.

    Args:
        members: A pool, modules or checkpoints. They are opened one at a time.
        data: Training rows, on which units are paired and BatchNorm is recomputed.
        holdout: Labelled rows for the check, and for a greedy soup's choices. By default ``data``.
        greedy: Start from the member with the least loss, and add each of the others only if the
            loss does not rise.
        align: First put the units of plain MLPs and CNNs in the best member's order.
    """
    if isinstance(data, Iterator):
        raise InputError("The training rows are read several times.", "Give a loader or a list.")
    names, modules = members_of(members, like)
    quiz = labelled(
        data if holdout is None else holdout,
        device,
        members.kind if isinstance(members, Pool) else kind,
    )
    answers = [quiz.answers(modules[i]) for i in range(len(names))]
    losses = Scorer(quiz.pool(answers, names)).overall.values
    best, *others = np.argsort(losses, kind="stable").tolist()
    with seeded(0):
        sample = first_batches(data, _BATCHES_TO_ALIGN, shuffled=True)
        reference = placed(modules[best], device)
        mean, used, least, moved = _with(None, reference), [best], losses[best], False
        for place in others:
            member = placed(modules[place], device)
            check_alike(member, reference, names[place], names[best])
            twin = aligned(member, reference, sample) if align else None
            trial = _with(copied(mean) if greedy else mean, member if twin is None else twin)
            if greedy:
                said = quiz.answers(finished(trial, reference, data))
                if (loss := Scorer(quiz.pool([said, said])).overall.values[0]) > least:
                    continue
                least = loss
            mean, used, moved = trial, [*used, place], moved or twin is not None
    model = finished(mean, reference, data) if len(used) > 1 else copied(reference)
    advice = _APART if moved or not align else f"Only plain MLPs and CNNs can be aligned. {_APART}"
    return checked(model, {names[m]: answers[m] for m in used}, quiz, len(used), moved, advice)


def _with(mean: AveragedModel | None, member: nn.Module) -> AveragedModel:
    mean = running_mean(member) if mean is None else mean
    mean.update_parameters(member)
    return mean
