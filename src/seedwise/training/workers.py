"""Share members out among processes or threads, within one budget, on any joblib back end."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from joblib import cpu_count, effective_n_jobs
from joblib.parallel import BACKENDS, get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from seedwise.core.errors import InputError
from seedwise.core.samples import Split
from seedwise.display.options import option
from seedwise.learners.common.settings import fits_in_threads, on_accelerator
from seedwise.training.fitting import Failure, Fitted, Task, perform
from seedwise.training.members import Member

_CELLS_WORTH_A_PROCESS = 100_000

# Seeds, warnings and BLAS threads belong to a whole process, so it trains one member at a time.
_ONE_AT_A_TIME = threading.Lock()


class Executor(ExitStack):
    """The workers of joblib's active back end, for as long as they train on the same data.

    By default, a small job runs in this process. ``pools`` says how many pools the job will train.
    """

    def __init__(self, split: Split, n_jobs: int | None, pools: int = 1) -> None:
        super().__init__()
        if n_jobs == 0:
            raise InputError("n_jobs is 0.", "Give a number of cores, or -1 for all of them.")
        self.split = split.for_workers()
        self.backend, configured = get_active_backend()
        self.local = isinstance(self.backend, BACKENDS["loky"])
        self.on_dask = hasattr(self.backend, "wait_for_workers_timeout") and n_jobs != 1
        cells = math.prod(getattr(split.train.X, "shape", ()) or (len(split.train.y),))
        worth_it = pools * cells >= _CELLS_WORTH_A_PROCESS or not self.local
        self.requested = n_jobs or configured
        self.n_jobs = self.requested or (-1 if worth_it else 1)

    def size(self, members: Sequence[Member]) -> int:
        """The number of workers: the budget of threads, divided by what each member takes."""
        if getattr(self.backend, "uses_threads", False):
            return 1
        if self.on_dask:
            return max(1, len(self.backend.client.nthreads()))
        if self.local and not self.requested and on_accelerator(members[0].model):
            return 1  # Each process would take its own share of the one device's memory.
        budget = (self.requested or -1) if self._in_threads(members) else self.n_jobs
        if budget < 0:
            budget += 1 + (cpu_count() if self.local else effective_n_jobs(-1))
        return max(1, int(budget) // max(member.threads for member in members))

    def perform(self, tasks: Sequence[Task]) -> Iterator[tuple[Member, Fitted | Failure]]:
        """Each member with its outcome, as soon as it has one."""
        if tasks and self._in_threads(members := [m for task in tasks for m in task.members]):
            step = self.size(members)
            for start in range(0, len(members), step):
                batch = members[start : start + step]
                yield from zip(batch, perform(Task(batch), self.split), strict=True)
            return
        try:
            for place, outcomes in self._run_tasks(tasks):
                yield from zip(tasks[place].members, outcomes, strict=True)
        except BrokenExecutor as error:
            raise InputError(
                "A worker process died: it ran out of memory, or the model's own code crashed.",
                f"Lower {option('n_jobs')}. Members in a checkpoint are kept.",
            ) from error

    def _in_threads(self, members: Sequence[Member]) -> bool:
        """Threads start at once and share the rows, so they are used wherever they can be."""
        params = self.split.train.fit_params
        return self.local and all(
            member.threads == 1
            and not on_accelerator(member.model)
            and fits_in_threads(member.model, params)
            for member in members
        )

    def _run_tasks(self, tasks: Sequence[Task]) -> Iterator[tuple[int, list[Fitted | Failure]]]:
        workers = self.size([m for task in tasks for m in task.members]) if tasks else 1
        if not tasks or (min(workers, len(tasks)) == 1 and not self.on_dask):
            yield from ((place, perform(task, self.split)) for place, task in enumerate(tasks))
            return
        backend, fetch = self._backend_with_data
        calls = [
            delayed(_perform_in_worker)(place, task, fetch) for place, task in enumerate(tasks)
        ]
        if backend.supports_return_generator:
            yield from Parallel(workers, backend, "generator_unordered", batch_size=1)(calls)
            return
        with Parallel(workers, backend, batch_size=1) as parallel:  # Such as Ray's: in rounds.
            for start in range(0, len(calls), workers):
                yield from parallel(calls[start : start + workers])

    @cached_property
    def _backend_with_data(self) -> tuple[Any, Callable[[], Split]]:
        if not self.on_dask:
            # The data travels with each task. On one machine, joblib maps large arrays from a file.
            return self.backend, partial(_identity, self.split)
        from seedwise.training.cluster import broadcast

        return self.enter_context(broadcast(self.split, self.backend))


@contextmanager
def warming_up(n_jobs: int | None, cells: int) -> Iterator[None]:
    """Start local worker processes during the block, if a job of this many cells will use them.

    Each takes a second or two to import its libraries, which is hidden behind the block's work.
    """
    backend, configured = get_active_backend()
    local = isinstance(backend, BACKENDS["loky"])
    wanted = n_jobs or configured or (-1 if cells >= _CELLS_WORTH_A_PROCESS else 1)
    if not local or (workers := effective_n_jobs(wanted)) == 1:
        yield
        return
    started = Parallel(workers, "loky", "generator")(delayed(_ready)() for _ in range(workers))
    try:
        yield
    finally:
        list(started)


def _ready() -> None:
    """A worker imports this module, and all that training needs, to run this."""


def _perform_in_worker(
    place: int, task: Task, fetch: Callable[[], Split]
) -> tuple[int, list[Fitted | Failure]]:
    """Run a task. Its failures lose their exceptions, since some cannot be pickled."""
    with _ONE_AT_A_TIME:
        outcomes = perform(task, fetch())
    return place, [replace(o, error=None) if isinstance(o, Failure) else o for o in outcomes]


def _identity(split: Split) -> Split:
    return split
