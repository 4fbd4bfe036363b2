"""Wrap several modules in one that averages their predictions."""

from typing import Any

import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.display.text import format_list
from seedwise.nets.modes import trainable_copy
from seedwise.nets.outputs import Head, scores_in
from seedwise.nets.reading import first_batches
from seedwise.nets.types import DataSource, ModuleSources, OutputKind
from seedwise.ship.ensembles.predictor import Combination
from seedwise.torch.loading import known_kind, pool_and_weights, resolve_members


class Ensemble(nn.Module):
    """A module that returns the logits of its members' mean probabilities, or their mean value."""

    weights: Tensor

    def __init__(self, members: list[nn.Module], heads: list[Head], weights: Tensor) -> None:
        super().__init__()
        self.members, self.heads = nn.ModuleList(members), heads
        self.register_buffer("weights", weights)

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        outputs = [
            head.outputs(scores_in(member(*args, **kwargs)))
            for member, head in zip(self.members, self.heads, strict=True)
        ]
        mean = torch.tensordot(self.weights.to(outputs[0]), torch.stack(outputs), 1)
        kind, width = self.heads[0].kind, self.heads[0].classes
        return Head(kind, width, has_activation=kind != "values").logits(mean)


def ensemble(
    members: ModuleSources | Combination, example: DataSource, *, kind: OutputKind | None = None
) -> Ensemble:
    """Make one module that holds copies of the members, and averages their predictions.

    Args:
        members: A pool, the result of ``combine`` on one, or modules. The results of ``SWA`` or
            ``SWAD`` are accepted too, and give an ensemble of averages.
        example: A few rows, which show whether each member outputs logits or probabilities.
        kind: ``"logits"``, ``"multilabel"`` or ``"values"``. It is needed if the example has no
            targets and the members do not end in a softmax or a sigmoid.

    Returns:
        A module in evaluation mode. It returns the logits of the members' mean probabilities, or
        for regression their mean value.

    Raises:
        InputError: If there are fewer than two members, their numbers of classes differ, the kind
            of output is ambiguous, or the combination is a vote.

    Examples:
        >>> X = torch.eye(4)
        >>> ensemble([nn.Linear(4, 3), nn.Linear(4, 3)], X, kind="logits")(X).shape
        torch.Size([4, 3])
    """
    weights = None
    if isinstance(members, Pool | Combination):
        members, weights = pool_and_weights(members)
    _, modules = resolve_members(members)
    uniform = [1 / len(modules)] * len(modules)
    fractions = torch.tensor(uniform if weights is None else weights)
    used = [trainable_copy(modules[m]) for m in fractions.nonzero().ravel().tolist()]
    (trial,) = first_batches(example, 1)
    if len(widths := {Head.of(module, trial, "logits").classes for module in used}) > 1:
        cause = f"The members score {format_list(sorted(widths))} classes."
        raise InputError(cause, "Give modules with the same classes.")
    heads = [Head.of(module, trial, known_kind(members) or kind) for module in used]
    return Ensemble(used, heads, fractions[fractions > 0]).eval()
