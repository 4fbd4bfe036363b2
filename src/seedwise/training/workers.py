"""Share members out among processes, within one budget of threads."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from joblib import cpu_count
from sklearn.utils.parallel import Parallel, delayed

from seedwise.core.errors import InputError
from seedwise.training.fitting import Data, Fitted, fit_members
from seedwise.training.members import Member

_CELLS_WORTH_A_PROCESS = 100_000


def worker_count(n_jobs: int | None, members: Sequence[Member], data: Data) -> int:
    """The budget of ``n_jobs`` threads, divided by the threads that each member takes."""
    if n_jobs is None:
        cells = math.prod(getattr(data.X, "shape", ()) or (len(data.y),))
        n_jobs = -1 if cells >= _CELLS_WORTH_A_PROCESS else 1
    if n_jobs == 0:
        raise InputError("n_jobs is 0.", "Give a number of cores, or -1 for all of them.")
    budget = n_jobs if n_jobs > 0 else cpu_count() + 1 + n_jobs
    return max(1, int(budget) // max(member.threads for member in members))


def fit_all(members: Sequence[Member], data: Data, workers: int, stack: int) -> Iterator[Fitted]:
    """The fitted members, in order. How they are stacked never depends on ``workers``."""
    if not members:
        return
    count = math.ceil(len(members) / max(1, stack))
    edges = [len(members) * i // count for i in range(count + 1)]
    parallel = Parallel(workers if count > 1 else 1, return_as="generator", batch_size=1)
    for fitted in parallel(
        delayed(fit_members)(members[a:b], data, stack > 0) for a, b in pairwise(edges)
    ):
        yield from fitted
