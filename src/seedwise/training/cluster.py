"""Train on a Dask cluster, through joblib's back end.

The data goes out as a worker plugin. Scattered data is lost with the worker that holds it, and Dask
drops its copies between tasks. A plugin reaches each worker once, and any that joins later.
"""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, cast
from uuid import uuid4

from distributed import Client, KilledWorker, SchedulerPlugin, WorkerPlugin, get_worker
from joblib import parallel_config
from joblib._dask import DaskDistributedBackend

from seedwise.core.errors import InputError, first_line
from seedwise.core.samples import Split

_SECONDS_TO_CONNECT = 10


@contextmanager
def connect(address: str) -> Iterator[None]:
    """Send every pool that is trained in the block to the scheduler at this address."""
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}: {first_line(error)}.",
            "Give the address that 'dask scheduler' prints, such as tcp://HOST:8786.",
        ) from error
    with client, parallel_config(_PoolsOnlyBackend(client=client)):
        yield


@contextmanager
def broadcast(split: Split, backend: Any) -> Iterator[tuple[Any, Callable[[], Split]]]:
    """A back end whose workers hold the data, and the function by which a task gets it there."""
    client, name = backend.client, f"seedwise-{uuid4().hex}"
    if max(client.nthreads().values(), default=1) > 1:
        message = "A Dask worker trains one member at a time, whatever its threads."
        warnings.warn(f"{message} Start one worker per core, each with one thread.", stacklevel=1)
    try:
        try:
            client.register_plugin(_CleanupPlugin(name, client.id), name)
            client.register_plugin(_DataPlugin(split), name)
        except ImportError as error:
            remedy = "Install the same packages on the scheduler and the workers as here."
            raise InputError(f"The cluster lacks {error.name}.", remedy) from error
        timeout = backend.wait_for_workers_timeout
        own = _WorkerBackend(
            client=client, wait_for_workers_timeout=timeout, **backend.submit_kwargs
        )
        yield own, partial(_fetch_split, name)
    except KilledWorker as error:
        raise InputError(
            "A member took down every worker that tried it: it needs more memory, or it crashes.",
            "Give the workers more memory. Members in a checkpoint are kept.",
        ) from error
    finally:
        if client.status == "running":
            client.run_on_scheduler(_remove_plugins, name)


class _PoolsOnlyBackend(DaskDistributedBackend):  # type: ignore[misc]
    """Reports one worker, so that scikit-learn does not send its small steps to the cluster."""

    def effective_n_jobs(self, n_jobs: int) -> int:
        return 1


class _WorkerBackend(DaskDistributedBackend):  # type: ignore[misc]
    def effective_n_jobs(self, n_jobs: int) -> int:
        """Report two workers at least, since with one joblib would work in this process."""
        try:
            return max(2, int(super().effective_n_jobs(n_jobs)))
        except TimeoutError as error:
            cause = f"The cluster had no worker for {self.wait_for_workers_timeout} seconds."
            raise InputError(cause, "Start some with 'dask worker'.") from error

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future[Any]:
        """Also report a task that the cluster gave up on, for which joblib would wait for ever."""
        future: Future[Any] = super().submit(func, callback)
        future.add_done_callback(lambda f: callback(f.exception()) if f.exception() else None)
        return future


class _DataPlugin(WorkerPlugin):
    def __init__(self, split: Split) -> None:
        self.split = split


class _CleanupPlugin(SchedulerPlugin):
    """Takes the data off the cluster if its owner is killed."""

    def __init__(self, name: str, owner: str) -> None:
        self.name, self.owner = name, owner

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.owner:
            scheduler.loop.add_callback(_remove_plugins, self.name, scheduler)


async def _remove_plugins(name: str, dask_scheduler: Any) -> None:
    if name in dask_scheduler.plugins:
        dask_scheduler.remove_plugin(name)
    if name in dask_scheduler.worker_plugins:
        await dask_scheduler.unregister_worker_plugin(None, name)


def _fetch_split(name: str) -> Split:
    return cast(_DataPlugin, get_worker().plugins[name]).split
