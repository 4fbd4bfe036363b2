"""Several modules as one that averages them."""

from typing import Any

import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.display.text import format_list
from seedwise.nets.modes import seeded, trainable_copy
from seedwise.nets.outputs import Head, scores_in
from seedwise.ship.ensembles.combination import Combination
from seedwise.torch.members import known_kind, members_of, pool_and_weights
from seedwise.torch.reading import first_batches


class Ensemble(nn.Module):
    """Returns the logits of its members' mean probabilities, or their mean value."""

    weights: Tensor

    def __init__(self, members: list[nn.Module], heads: list[Head], weights: Tensor) -> None:
        super().__init__()
        self.members, self.heads = nn.ModuleList(members), heads
        self.register_buffer("weights", weights)

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        said = [
            head.outputs(scores_in(member(*args, **kwargs)))
            for member, head in zip(self.members, self.heads, strict=True)
        ]
        mean: Tensor = torch.tensordot(self.weights.to(said[0]), torch.stack(said), 1)
        if self.heads[0].kind == "values":
            return mean
        return (
            mean.logit(1e-7) if self.heads[0].kind == "multilabel" else mean.clamp(min=1e-30).log()
        )


def ensemble(members: Any, example: Any, *, kind: str | None = None) -> Ensemble:
    """One module, in evaluation mode, that holds copies of the members and answers with their mean.

    Args:
        members: A pool, ``combine``'s weighting of one, or modules. Results of ``SWA`` or ``SWAD``
            make an ensemble of averages.
        example: A few rows, which show whether each member gives logits or probabilities.
        kind: As for ``pool``. It is needed if the example has no targets and the outputs are raw.
    """
    weights = None
    if isinstance(members, Pool | Combination):
        members, weights = pool_and_weights(members)
    _, modules = members_of(members)
    kind = known_kind(members) or kind
    shares = (
        torch.full((len(modules),), 1 / len(modules)) if weights is None else torch.tensor(weights)
    )
    used = [trainable_copy(modules[m]) for m in shares.nonzero().ravel().tolist()]
    with seeded(0):
        (trial,) = first_batches(example, 1)
    if len(widths := {Head.of(module, trial, "logits").classes for module in used}) > 1:
        cause = f"The members score {format_list(sorted(widths))} classes."
        raise InputError(cause, "Give modules with the same classes.")
    heads = [Head.of(module, trial, kind) for module in used]
    return Ensemble(used, heads, shares[shares > 0]).eval()
