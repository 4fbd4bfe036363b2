"""The plain training loop, and the parts of it that vectorised training shares."""

import copy
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
import torch
from sklearn.base import clone
from torch import Tensor

from seedwise.core.errors import model_errors
from seedwise.core.types import Model
from seedwise.nets.batches import Batch, backward
from seedwise.nets.modes import channels_last, copy_module, repeatable, torch_seed
from seedwise.nets.outputs import module_scores

LOSS_REMEDY = (
    "The loss cannot be used as it is. It is called with the scores (rows x columns, or a vector "
    "if there is one per row) and the targets, and must return one number."
)
_OPTIMISER_REMEDY = "Check the optimizer, which gets a list of parameters, and the scheduler."


@dataclass(frozen=True)
class TrainingState:
    """An estimator with a newly built module, its rows, and its seeds for batches and dropout."""

    model: Model
    rows: Batch
    batch_seed: int
    dropout_seed: int

    def scratch_copy(self) -> Self:
        """A state with its own module and loss, so that running them changes nothing here."""
        model = copy.copy(self.model)
        model.module_, model.loss = copy_module(model.module_), clone(model.loss, safe=False)
        return replace(self, model=model)

    def loss(self, scores: Tensor, target: Tensor) -> Tensor:
        """The loss of a batch. With one score per row, a custom loss gets two vectors."""
        if self.model.loss is None:
            return cast(Tensor, self.model.head_.loss(scores, target))
        if scores.shape[1] == 1:
            scores, target = scores[:, 0], target.to(scores.dtype)
        with model_errors("Calling the loss", LOSS_REMEDY):
            return cast(Tensor, self.model.loss(scores, target))

    @contextmanager
    def unstacked_losses(self) -> Iterator[Iterator[Tensor]]:
        """Set up the module and random state for unvectorised training, and yield the losses."""
        module = self.model.module_
        module.train()
        with channels_last(module, self.rows.rows(slice(2))), torch_seed(self.dropout_seed):
            yield map(self.loss_on, self.batches())
        module.eval()

    def loss_on(self, indices: Tensor) -> Tensor:
        batch = self.rows.rows(indices)
        scores, target = module_scores(self.model.module_, Batch(batch.inputs)), batch.target
        assert target is not None
        return self.loss(
            scores, target.to(scores.device, scores.dtype if target.is_floating_point() else None)
        )

    def batches(self) -> Iterator[Tensor]:
        """Each step's row indices. A last batch of one row is dropped, as it breaks BatchNorm."""
        rng, count = np.random.default_rng(self.batch_seed), self.rows.size
        for _ in range(self.model.epochs):
            order = torch.from_numpy(rng.permutation(count))
            yield from order.split(self.model.batch_size)[: self.steps_per_epoch]

    @property
    def steps_per_epoch(self) -> int:
        size = self.model.batch_size
        rows = self.rows.size - 1 if size > 1 else self.rows.size
        return max(1, math.ceil(rows / size))

    def build_optimiser(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        trainable = [p for p in parameters if p.requires_grad]
        with model_errors("Building the optimiser", _OPTIMISER_REMEDY):
            if self.model.optimizer is None:
                return torch.optim.Adam(trainable, fused=True)
            return cast(torch.optim.Optimizer, self.model.optimizer(trainable))

    def optimise(self, parameters: Iterable[Tensor], losses: Iterable[Tensor]) -> None:
        optimiser = self.build_optimiser(parameters)
        steps = self.model.epochs * self.steps_per_epoch
        with model_errors("Building the scheduler", _OPTIMISER_REMEDY):
            schedule = self.model.scheduler and self.model.scheduler(optimiser, steps)
        minimise(losses, optimiser, schedule)


def train_alone(member: TrainingState) -> None:
    with member.unstacked_losses() as losses:
        member.optimise(member.model.module_.parameters(), losses)


def minimise(losses: Iterable[Tensor], optimiser: torch.optim.Optimizer, schedule: Any) -> None:
    """Take one step for each loss. The losses must be computed lazily, as they are iterated."""
    with torch.enable_grad(), repeatable():
        for loss in losses:
            backward(loss)
            with model_errors("A step of the optimiser", _OPTIMISER_REMEDY):
                optimiser.step()
                optimiser.zero_grad()
                if schedule:
                    schedule.step()
