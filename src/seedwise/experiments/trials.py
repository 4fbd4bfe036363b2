"""Several small pools on the same data, trained together so that no worker waits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from seedwise.core.decisions import Scoring
from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.samples import Split
from seedwise.training.fitting import Failure, Fitted, Task
from seedwise.training.pooling import build_pool, split_failures
from seedwise.training.train import NEGLIGIBLE
from seedwise.training.workers import Executor

_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Trial:
    """A pool without its models, and the seconds that a typical member took."""

    pool: Pool
    seconds: float

    def exceeds_rounding(self, variance: float) -> bool:
        """Whether a variance exceeds rounding error, relative to the variance over rows."""
        by_row = float(self.pool.outputs(members=slice(1))[0].var(axis=0, dtype=float).mean())
        return variance > NEGLIGIBLE**2 * by_row / 2


@dataclass
class TrialRunner:
    """Runs trials, and counts their members for a progress bar."""

    executor: Executor
    split: Split
    scoring: Scoring
    progress: Callable[[int, int], None]
    done: int = field(default=0, init=False)
    planned: int = field(default=0, init=False)

    def run(
        self, plans: Mapping[_Key, tuple[str, Sequence[Task]]]
    ) -> dict[_Key, Trial | InputError]:
        """Each plan names what it varies, and lists its tasks. A failed trial gives its error."""
        outcomes: dict[int, Fitted | Failure] = {}
        tasks = [task for _, own in plans.values() for task in own]
        self.planned += sum(len(task.members) for task in tasks)
        self.progress(self.done, self.planned)
        # Members that take several threads would hold back the others.
        for threads in sorted({task.members[0].threads for task in tasks}):
            alike = [task for task in tasks if task.members[0].threads == threads]
            for member, one in self.executor.perform(alike):
                outcomes[id(member)] = replace(one, model=None) if isinstance(one, Fitted) else one
                self.done += 1
                self.progress(self.done, self.planned)
        return {
            key: self._trial({m.name: outcomes[id(m)] for t in own for m in t.members}, varied)
            for key, (varied, own) in plans.items()
        }

    def _trial(self, outcomes: Mapping[str, Fitted | Failure], varied: str) -> Trial | InputError:
        try:
            fitted, findings = split_failures(outcomes, self.split.train.y)
        except InputError as error:
            return error
        pool = build_pool(
            fitted, self.split, varied=varied, findings=findings, **self.scoring._asdict()
        )
        return Trial(pool, float(np.median([one.seconds for one in fitted.values()])))
