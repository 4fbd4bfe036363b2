"""Pull a pool's answers towards the module in service, by the rule of ``ship.anchor``.

Changed segments are sought among the cells of a network's inputs, as if those were columns.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch

from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.nets.batches import Batch
from seedwise.ship.distillation.anchor import COSTS_SCORE, EASINGS, Budget
from seedwise.ship.distillation.shifts import MOST_ROWS, Shifts
from seedwise.torch.teachers import Said
from seedwise.torch.transfer import Transfer

_MOST_CELLS = 1000


class Compared(NamedTuple):
    """What the pool and the old module predict for some batches."""

    batches: Callable[[], Iterable[Batch]]
    pool: Said
    old: Array


@dataclass(frozen=True)
class Pull:
    shifts: Shifts
    weight: float = 1.0
    findings: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, training: Compared, typical: Compared, pool: Pool) -> Self:
        mean, loss = typical.pool.mean, 0.0
        if pool.kind != "values":
            loss = float((mean * (1 - mean)).sum(axis=1).mean())
        elif pool.target is not None:
            loss = float(np.square(pool.predictions.mean(axis=0) - pool.target).mean())
        budget = Budget.of(mean, typical.pool.spread, loss)
        table = np.concatenate([*map(_cells, training.batches())])
        shifts = Shifts.among(table, training.old, *training.pool, budget.usual, loss)
        hold = cls(shifts)._hold(typical)
        return cls(shifts, *budget.spent(typical.old - mean, hold, shifts.describe(pool.classes)))

    def eased(self, holdout: Compared, worse: Callable[[Array], bool]) -> Self:
        """With less weight for as long as labelled rows show that it costs."""
        for share in EASINGS:
            eased = replace(self, weight=share * self.weight)
            if not worse(eased.blend(holdout)):
                break
        return eased if share == 1 else replace(eased, findings=self.findings or (COSTS_SCORE,))

    def blend(self, rows: Compared) -> Array:
        mean = rows.pool.mean
        return np.asarray(mean + self.weight * self._hold(rows)[:, None] * (rows.old - mean))

    def _hold(self, rows: Compared) -> Array:
        return self.shifts.hold(map(_cells, rows.batches()), rows.old, *rows.pool)


def on_training_rows(lessons: Compared, transfer: Transfer, count: int) -> Compared:
    """Pick out some of the first ``count`` real rows, from the start of each batch to learn on."""
    rows = np.concatenate(transfer.kept)
    places = np.concatenate(
        [i * transfer.size + np.arange(len(k)) for i, k in enumerate(transfer.kept)]
    )
    rows, places = (part[rows < count][:MOST_ROWS] for part in (rows, places))
    parts = torch.from_numpy(rows).split(transfer.size)
    said = Said(*(part[places] for part in lessons.pool))
    return Compared(lambda: map(transfer.real.rows, parts), said, lessons.old[places])


def _cells(batch: Batch) -> Array:
    """Rows x some of the cells of their real-valued inputs. Token ids have no order to split by."""
    parts = [v.reshape(len(v), -1) for v in batch.inputs.values() if v.is_floating_point()]
    sampled = [part[:, :: 1 + part.shape[1] // _MOST_CELLS].float().cpu().numpy() for part in parts]
    return np.hstack([np.zeros((batch.size, 0), np.float32), *sampled])
