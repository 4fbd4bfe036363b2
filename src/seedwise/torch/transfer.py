"""The rows on which a module is distilled.

Each batch is made again from its own seed whenever it is read, so synthetic rows are never held in
memory and every teacher meets the same ones.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
import torch

from seedwise.core.errors import InputError
from seedwise.core.seeds import derive_seed, global_seed
from seedwise.core.types import Array
from seedwise.learners.network.plans import plan_for
from seedwise.nets.batches import Batch, as_batch, records
from seedwise.nets.modes import torch_seed
from seedwise.ship.distillation.synthetic import sampler_for

LazyBatches: TypeAlias = list[Callable[[], Batch]]

_PROBE_BATCHES = 8
_NO_ROWS = np.zeros(0, int)


class BatchSynthesiser:
    """Makes batches of ``plan.batch`` rows from the real ones.

    Attributes:
        real: The real rows.
        seed: Fixes every batch.
        plan: The default training budget for this kind of input.
        transfer: Batches that hold each real row once, and about ``rows`` synthetic ones.
        probe: A few batches of synthetic rows alone.
    """

    def __init__(
        self,
        real: Batch,
        rows: int | None,
        augment: Callable[[Any], Any] | None,
        mask_token: int | None,
        seed: int,
    ) -> None:
        self.real, self._augment, self.seed = Batch(real.inputs), augment, seed
        table, rng = records(real), np.random.default_rng(seed)
        self.plan, self._n_batches = plan_for(table), 0
        total = real.size + (self.plan.rows(real.size) if rows is None else rows)
        count = -(-total // (self.plan.batch - 1))  # Every batch gets at least one synthetic row.
        parts = np.array_split(rng.permutation(real.size), count)
        everywhere = np.arange(real.size)
        keys = rng.integers(2**64, size=real.size, dtype=np.uint64)
        self._sampler = None if augment else sampler_for(table, keys, mask_token)
        self.transfer = [self._lazy_batch(kept, everywhere) for kept in parts]
        self.probe: LazyBatches = [*map(cache, self.draw_near(everywhere, _PROBE_BATCHES))]

    def draw_near(self, rows: Array, count: int) -> LazyBatches:
        """``count`` further batches of synthetic rows, made from the real ones at these indices."""
        return [self._lazy_batch(_NO_ROWS, rows) for _ in range(count)]

    def _lazy_batch(self, kept: Array, sources: Array) -> Callable[[], Batch]:
        seed = derive_seed(self.seed, self._n_batches)
        self._n_batches += 1
        return partial(self._batch, kept, sources, seed)

    def _batch(self, kept: Array, sources: Array, seed: int) -> Batch:
        rng = np.random.default_rng(seed)
        bases = sources[rng.integers(len(sources), size=self.plan.batch - len(kept))]
        if self._sampler is None:
            rows = self._apply_augment(bases, seed)
        else:
            rows = self._sampler.around(
                bases, rng.integers(2**64, size=len(bases), dtype=np.uint64)
            )
        real, new = self.real.rows(kept).inputs, as_batch((rows,)).inputs
        return Batch({n: torch.cat([real[n], new[n].detach().to(real[n])]) for n in real})

    def _apply_augment(self, bases: Array, seed: int) -> dict[str, torch.Tensor]:
        assert self._augment is not None
        given = self.real.rows(bases).inputs
        with torch_seed(seed), global_seed(seed):
            result = self._augment(given["0"] if [*given] == ["0"] else dict(given))
        new = as_batch((result,)).inputs
        if {n: v.shape for n, v in new.items()} != {n: v.shape for n, v in given.items()}:
            cause = "The augmentation changed a batch's shape."
            raise InputError(cause, "Return a batch of the same shape as its input.")
        return new
