"""Average the weights of finished runs (Wortsman et al. 2022)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import nn

from seedwise.core.errors import InputError
from seedwise.measure.scores import Scorer
from seedwise.nets.modes import seeded, to_device, trainable_copy
from seedwise.torch.aligning import aligned
from seedwise.torch.averages import (
    Average,
    Candidate,
    check_alike,
    checked,
    finished,
    labelled,
    loss_of,
)
from seedwise.torch.means import RunningMean
from seedwise.torch.members import known_kind, members_of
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
        data: Training rows, on which units are paired and BatchNorm is recomputed. The members'
            averaged statistics are kept instead if their loss on the hold-out is lower.
        holdout: Labelled rows for the check, and for a greedy soup's choices. By default ``data``.
        greedy: Start from the member with the least loss, and add each of the others only if the
            loss does not rise.
        align: First put the units of plain MLPs and CNNs in the best member's order.
    """
    if isinstance(data, Iterator):
        raise InputError("The training rows are read several times.", "Give a loader or a list.")
    names, modules = members_of(members, like)
    quiz = labelled(data if holdout is None else holdout, device, known_kind(members) or kind)
    answers = [quiz.answers(modules[i]) for i in range(len(names))]
    losses = Scorer(quiz.pool(answers, names)).overall.values
    best, *others = np.argsort(losses, kind="stable").tolist()
    with seeded(0):
        sample = first_batches(data, _BATCHES_TO_ALIGN, shuffled=True)
        reference = to_device(modules[best], device)
        mean, used, least, moved = RunningMean(reference), [best], losses[best], False
        for place in others:
            member = to_device(modules[place], device)
            check_alike(member, reference, names[place], names[best])
            twin = aligned(member, reference, sample) if align else None
            trial = mean.including(member if twin is None else twin)
            if greedy:
                if (loss := loss_of(quiz, finished(trial, reference, data, quiz).model)) > least:
                    continue
                least = loss
            mean, used, moved = trial, [*used, place], moved or twin is not None
    if len(used) > 1:
        candidate = finished(mean, reference, data, quiz)
    else:
        candidate = Candidate(trainable_copy(reference).eval(), 1, None)
    advice = _APART if moved or not align else f"Only plain MLPs and CNNs can be aligned. {_APART}"
    ingredients = {names[m]: answers[m] for m in used}
    return checked(candidate, ingredients, reference, data, quiz, aligned=moved, advice=advice)
