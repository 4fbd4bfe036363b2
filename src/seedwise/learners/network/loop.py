"""The plain training loop, and the parts of it that vectorised training shares."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from seedwise.core.errors import model_errors
from seedwise.core.types import Model
from seedwise.nets.batches import Batch, backward_errors
from seedwise.nets.modes import channels_last, repeatable, seeded
from seedwise.nets.outputs import module_scores

LOSS_REMEDY = (
    "The loss cannot be used as it is. It gets rows x columns of scores, or a vector of them if "
    "there is one a row, and the targets. It must return one number."
)
_OPTIMISER_REMEDY = "Check the optimizer, which gets a list of parameters, and the scheduler."


@dataclass(frozen=True)
class Trainee:
    """An estimator whose module is built, its rows, and the seeds of its other two streams."""

    model: Model
    rows: Batch
    batch_seed: int
    dropout_seed: int

    def loss(self, scores: Tensor, target: Tensor) -> Tensor:
        """A single score a row reaches the user's loss as a vector, as do its targets."""
        if self.model.loss is None:
            return cast(Tensor, self.model.head_.loss(scores, target))
        if scores.shape[1] == 1:
            scores, target = scores[:, 0], target.to(scores.dtype)
        with model_errors("Calling the loss", LOSS_REMEDY):
            return cast(Tensor, self.model.loss(scores, target))

    @contextmanager
    def alone(self) -> Iterator[Iterator[Tensor]]:
        """Each step's loss, with the module and the random state set for its own loop."""
        module = self.model.module_.train()
        with channels_last(module, self.rows.rows(slice(2))), seeded(self.dropout_seed):
            yield map(self.loss_on, self.batches())
        module.eval()

    def loss_on(self, numbers: Tensor) -> Tensor:
        batch = self.rows.rows(numbers)
        scores, target = module_scores(self.model.module_, Batch(batch.inputs)), batch.target
        assert target is not None
        return self.loss(
            scores, target.to(scores.device, scores.dtype if target.is_floating_point() else None)
        )

    def batches(self) -> Iterator[Tensor]:
        """The row numbers of each step. A last batch of one row would break BatchNorm."""
        rng, count = np.random.default_rng(self.batch_seed), self.rows.size
        for _ in range(self.model.epochs):
            order = torch.from_numpy(rng.permutation(count))
            yield from order.split(self.model.batch_size)[: self.steps_an_epoch]

    @property
    def steps_an_epoch(self) -> int:
        size = self.model.batch_size
        return max(1, math.ceil((self.rows.size - (size > 1)) / size))

    def optimiser(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        trainable = [p for p in parameters if p.requires_grad]
        with model_errors("Building the optimiser", _OPTIMISER_REMEDY):
            made: torch.optim.Optimizer = (self.model.optimizer or _adam)(trainable)
        return made

    def descend(self, parameters: Iterable[Tensor], losses: Iterable[Tensor]) -> None:
        optimiser, steps = self.optimiser(parameters), self.model.epochs * self.steps_an_epoch
        with model_errors("Building the scheduler", _OPTIMISER_REMEDY):
            schedule: Any = self.model.scheduler and self.model.scheduler(optimiser, steps)
        with torch.enable_grad(), repeatable():
            for loss in losses:
                with backward_errors():
                    loss.backward()
                with model_errors("A step of the optimiser", _OPTIMISER_REMEDY):
                    optimiser.step()
                    optimiser.zero_grad()
                    if schedule:
                        schedule.step()


def train_alone(trainee: Trainee) -> None:
    with trainee.alone() as losses:
        trainee.descend(trainee.model.module_.parameters(), losses)


def _adam(parameters: list[Tensor]) -> torch.optim.Optimizer:
    return torch.optim.Adam(parameters, fused=True)
