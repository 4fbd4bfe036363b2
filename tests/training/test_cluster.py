import os
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.ensemble import BaggingRegressor

import seedwise as sw
from seedwise.core.samples import Samples, Split
from seedwise.training.cluster import broadcast

from tests.samples import table_for
from tests.toys import Toy, fits, order

X = np.random.default_rng(0).normal(size=(2000, 4))
Y = X.sum(axis=1)

pytestmark = [
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
    pytest.mark.usefixtures("small_students"),
]


class Counted(np.ndarray):
    """Notes each process that receives it."""

    def __reduce_ex__(self, protocol):
        return _arrive, (np.asarray(self), self.log)


def _arrive(array, log):
    with Path(log, "arrivals").open("a") as arrivals:
        arrivals.write(f"{os.getpid()}\n")
    return array


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "dashboard_address": None, "silence_logs": 100}
    options |= {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, processes=True, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.scheduler.allowed_failures = 1
        yield client


def parcels(client):
    scheduler = client.cluster.scheduler
    return [n for n in (*scheduler.worker_plugins, *scheduler.plugins) if n.startswith("seedwise")]


def test_losing_a_worker_changes_nothing_and_each_gets_the_data_once(client, tmp_path):
    counted = X.view(Counted)
    counted.log = str(tmp_path)
    order(tmp_path, 4, "die once")
    with joblib.parallel_config("dask", client=client):
        pool = sw.train(Toy(str(tmp_path)), counted, Y, X[:50], n=10)
    processes = [process for _, process in fits(tmp_path)]
    arrivals = [*map(int, (tmp_path / "arrivals").read_text().split())]
    assert len(processes) > 10
    assert os.getpid() not in processes
    assert {arrivals.count(process) for process in processes} == {1}
    assert not parcels(client)
    np.testing.assert_array_equal(pool.predictions, sw.train(Toy(), X, Y, X[:50], n=10).predictions)


def test_a_members_own_joblib_calls_stay_on_its_worker(client, tmp_path):
    model = BaggingRegressor(Toy(str(tmp_path)), n_estimators=6, n_jobs=2)
    with joblib.parallel_config("dask", client=client):
        pool = sw.train(model, X, Y, X[:50], n=2, checkpoint=tmp_path / "kept")
    np.testing.assert_array_equal(pool.predictions, sw.train(model, X, Y, X[:50], n=2).predictions)


def test_the_command_line_gives_the_same_run_on_a_cluster(client, seedwise):
    table_for("churn").to_csv("t.csv", index=False)
    line = "fit t.csv --target churn --model forest -n 3 --strategy central --json --out"
    before = client.cluster.scheduler.n_tasks
    there = seedwise(f"{line} there --cluster {client.scheduler.address}").json
    assert client.cluster.scheduler.n_tasks == before + 3 + 3  # The report's, and all rows'.
    assert there == seedwise(f"{line} here").json
    assert "No Dask scheduler answers" in seedwise(f"{line} x --cluster nonsense://x:1").err


def test_the_data_leaves_the_cluster_with_its_owner(client):
    owner = Client(client.scheduler.address, set_as_default=False)
    with (
        joblib.parallel_config("dask", client=owner) as config,
        broadcast(Split(Samples(X, Y)), config["backend"]),
    ):
        assert parcels(client)
        owner.close()
    for _ in range(200):
        time.sleep(0.05 * len(parcels(client)))
    assert not parcels(client)


def test_a_member_that_kills_every_worker_ends_the_call(client, tmp_path):
    order(tmp_path, 1, "die")
    with joblib.parallel_config("dask", client=client), pytest.raises(sw.InputError, match="took"):
        sw.train(Toy(str(tmp_path)), X, Y, X[:50], n=2)


class InBatches(joblib.parallel.LokyBackend):
    """Like Ray's back end, it cannot hand results back one at a time."""

    supports_return_generator = False


@pytest.mark.parametrize(
    "backend", [InBatches(nesting_level=0), "threading"], ids=["rounds", "threads"]
)
def test_other_back_ends_give_the_same_pool(backend):
    with joblib.parallel_config(backend, n_jobs=2):
        pool = sw.train(Toy(), X, Y, X[:50], n=5, vary="seed")
    np.testing.assert_array_equal(pool.predictions, sw.train(Toy(), X, Y, X[:50], n=5).predictions)
