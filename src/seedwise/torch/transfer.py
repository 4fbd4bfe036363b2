"""The batches that a module's student learns on. Each is made again from its number when needed,
so that only the teachers' answers are ever held."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from seedwise.core.errors import InputError
from seedwise.core.seeds import derive_seed, global_seed
from seedwise.learners.network.plans import plan_for
from seedwise.nets.batches import Batch, as_batch, records
from seedwise.nets.modes import seeded
from seedwise.ship.distillation.synthetic import maker_for

_PROBE_BATCHES = 8


class Transfer:
    """``count`` batches to learn on, each a random mix of the real rows and of new ones like them.

    The batches numbered from ``count`` on are the probe, to which no student is fitted.
    """

    def __init__(
        self,
        real: Batch,
        rows: int | None,
        augment: Callable[[Any], Any] | None,
        mask_token: int | None,
        seed: int,
    ) -> None:
        self.real, self.augment, self.seed = Batch(real.inputs), augment, seed
        table, self.rng = records(real), np.random.default_rng(seed)
        self.plan = plan_for(table)
        total = real.size + (self.plan.rows(real.size) if rows is None else rows)
        self.size = self.plan.batch
        self.count = -(-total // (self.size - 1))  # So that every batch has room for a new row.
        # Each real row is met once as it is, and the batches are filled up with new ones.
        self.kept = np.array_split(self.rng.permutation(real.size), self.count)
        self.maker = None if augment else maker_for(table, self.rng, mask_token)

    def __getitem__(self, number: int) -> Batch:
        seed = derive_seed(self.seed, number)
        self.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
        kept = self.kept[number] if number < self.count else np.zeros(0, int)
        bases = self.rng.integers(self.real.size, size=self.size - len(kept))
        made = as_batch((self.maker.around(bases),)) if self.maker else self._augmented(bases, seed)
        own = self.real.rows(kept).inputs
        return Batch(
            {name: torch.cat([own[name], made.inputs[name].detach().to(own[name])]) for name in own}
        )

    def lessons(self) -> Iterator[Batch]:
        return map(self.__getitem__, range(self.count))

    def probe(self) -> list[Batch]:
        return [self[self.count + number] for number in range(_PROBE_BATCHES)]

    def _augmented(self, bases: Any, seed: int) -> Batch:
        assert self.augment is not None
        given = self.real.rows(bases).inputs
        with seeded(seed), global_seed(seed):
            made = as_batch((self.augment(given["0"] if [*given] == ["0"] else dict(given)),))
        if {n: v.shape for n, v in made.inputs.items()} != {n: v.shape for n, v in given.items()}:
            raise InputError(
                "The augmentation changed a batch's shape.", "Return one like its input."
            )
        return made
