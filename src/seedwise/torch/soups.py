"""Average the weights of finished runs (Wortsman et al. 2022)."""

import copy
from collections.abc import Iterator

import numpy as np
from torch import nn

from seedwise.core.errors import InputError
from seedwise.measure.scores import Scorer
from seedwise.nets.modes import to_device, to_eval, torch_seed, trainable_copy
from seedwise.nets.reading import first_batches
from seedwise.nets.types import DataSource, Device, ModuleSources, OutputKind
from seedwise.torch.aligning import align_units
from seedwise.torch.averages import Average, AveragedModule, AverageEvaluator
from seedwise.torch.loading import check_same_layers, known_kind, resolve_members
from seedwise.torch.means import RunningMean

_BATCHES_TO_ALIGN = 16
_ADVICE = "Use greedy=True, or distil them. Members trained from the same weights average well."


def soup(
    members: ModuleSources,
    data: DataSource,
    holdout: DataSource | None = None,
    *,
    greedy: bool = False,
    align: bool = True,
    like: nn.Module | None = None,
    kind: OutputKind | None = None,
    device: Device | None = None,
) -> Average:
    """Average the members' weights into one module, and compare it with them.

    The members are not changed. A warning is given if the average is measurably worse.

    Args:
        members: A pool, modules or checkpoints. Checkpoints are loaded one at a time.
        data: Training rows, on which units are aligned and BatchNorm statistics are recomputed.
            The members' averaged statistics are kept instead if their hold-out loss is lower.
        holdout: Labelled rows for the comparison, and for a greedy soup's choices. By default,
            ``data``.
        greedy: Start from the member with the lowest loss, and add each of the others only if the
            loss does not rise. The reported loss is then optimistic.
        align: First permute the hidden units of plain MLPs and CNNs to match the best member's.
        like: A module of the checkpoints' architecture.
        kind: ``"logits"``, ``"multilabel"`` or ``"values"``, if the targets do not show which.
        device: Where to run. By default, where each module is.

    Returns:
        The averaged module as ``model``, with its loss and that of its members.

    Raises:
        InputError: If there are fewer than two members, their layers differ, the hold-out has no
            targets, or ``data`` is an iterator that can be read only once.

    Examples:
        >>> import torch
        >>> X, y = torch.eye(4), torch.tensor([0, 1, 0, 1])
        >>> soup([nn.Linear(4, 2), nn.Linear(4, 2)], (X, y), greedy=True).rows
        4
    """
    if isinstance(data, Iterator):
        raise InputError("The training rows are read several times.", "Give a loader or a list.")
    names, modules = resolve_members(members, like)
    evaluator = AverageEvaluator(data, holdout, device, known_kind(members) or kind)
    predictions = [evaluator.holdout.predict(modules[i]) for i in range(len(names))]
    losses = Scorer(evaluator.holdout.pool(predictions, names)).overall.values
    best, *others = np.argsort(losses, kind="stable").tolist()
    sample = first_batches(data, _BATCHES_TO_ALIGN, shuffle=True)
    with torch_seed(0):
        reference = to_device(modules[best], device)
        mean, used, best_loss, aligned = RunningMean(reference), [best], losses[best], False
        for index in others:
            member = to_device(modules[index], device)
            check_same_layers(member, reference, names[index], names[best])
            permuted = align_units(member, reference, sample) if align else None
            trial = copy.deepcopy(mean)
            trial.add(member if permuted is None else permuted)
            if greedy:
                if (loss := evaluator.loss(evaluator.build(trial, reference).model)) > best_loss:
                    continue
                best_loss = loss
            mean, used, aligned = trial, [*used, index], aligned or permuted is not None
    if len(used) > 1:
        average = evaluator.build(mean, reference)
    else:
        average = AveragedModule(to_eval(trainable_copy(reference)), 1, None)
    note = "Only plain MLPs and CNNs can be aligned. " if align and not aligned else ""
    ingredients = {names[index]: predictions[index] for index in used}
    return evaluator.evaluate(average, ingredients, reference, note + _ADVICE, aligned)
