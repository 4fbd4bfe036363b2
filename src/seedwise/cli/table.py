"""The options by which ``fit``, ``sources`` and ``audit`` read a table and train on it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from seedwise.cli import options
from seedwise.cli.options import reading, training
from seedwise.cli.sharing import sharing
from seedwise.core.errors import missing_extra

if TYPE_CHECKING:
    from seedwise.io.tables.raw import RawTable
    from seedwise.tabular.dataset import ColumnRoles
    from seedwise.workflows.setup import ModelRequest, Setup

Members = Annotated[int, training("How many members to train.", "--n", "-n", min=2)]
Holdout = Annotated[float, training("The share of rows on which models are compared.")]
_MODELS = "mlp, boosting, forest, linear, xgboost, lightgbm, catboost, module:function."


@dataclass(frozen=True)
class TableJob:
    """A table, and how to learn from it.

    Attributes:
        read: Reads any table with the user's decimal mark, sheet and encoding.
    """

    path: Path
    read: Callable[[Path], "RawTable"]
    roles: "ColumnRoles"
    request: "ModelRequest"
    cluster: str | None
    seed: int
    n_jobs: int | None

    def prepare(self, holdout: float) -> "Setup":
        """Split the table, and put the model behind its preprocessing."""
        from seedwise.core.results import Finding
        from seedwise.workflows.setup import read_problem, set_up

        roles = replace(self.roles, holdout=holdout)
        problem = read_problem(self.read(self.path), roles, self.request)
        setup = set_up(problem, self.n_jobs)
        if setup.reason is not None:
            setup.findings.append(Finding("family", setup.reason, "Name another with --model."))
        return replace(setup, data=problem.data)  # In the file's order, which is a source of noise.

    @contextmanager
    def running(self) -> Iterator[None]:
        """Connect to the cluster if there is one, and send what models print to standard error."""
        with ExitStack() as stack, redirect_stdout(sys.stderr):
            if self.cluster:
                with missing_extra("dask", "--cluster"):
                    from seedwise.training.cluster import connect

                stack.enter_context(connect(self.cluster))
            yield


def _job(
    data: Annotated[Path, Argument(help="The table to learn from: CSV, xlsx or Parquet.")],
    *,
    target: Annotated[str, Option(help="The column to predict.")],
    model: Annotated[str | None, Option(help=_MODELS, show_default="chosen by validation")] = None,
    params: Annotated[Path | None, Option(help="A JSON file of that model's settings.")] = None,
    seed: Annotated[int, training("Fixes the whole run.", min=0)] = 0,
    n_jobs: Annotated[int | None, training("Cores to use. The result is the same for any.")] = None,
    cluster: Annotated[
        str | None, training("A Dask scheduler to train on.", metavar="ADDRESS")
    ] = None,
    task: Annotated[str | None, reading("classification or regression. Inferred.")] = None,
    id: Annotated[str | None, reading("The column that names rows and splits them.")] = None,
    group: Annotated[str | None, reading("Keep rows with the same value here together.")] = None,
    time: Annotated[str | None, reading("Hold out the latest rows by this column.")] = None,
    drop: Annotated[list[str] | None, reading("A column not to learn from; repeatable.")] = None,
    keep: Annotated[
        list[str] | None, reading("A column that is no leak, id, date or code; repeatable.")
    ] = None,
    text: Annotated[
        list[str] | None, reading("A column to read as categories; repeatable.")
    ] = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    metric: options.Metric = None,
) -> TableJob:
    from seedwise.core.decisions import Scoring
    from seedwise.io.tables.files import read_table
    from seedwise.tabular.dataset import ColumnRoles
    from seedwise.tabular.params import read_params
    from seedwise.workflows.setup import ModelRequest

    roles = ColumnRoles(target, task, id, group, drop or (), text or (), time=time, keep=keep or ())
    read = partial(read_table, decimal=decimal, sheet=sheet, encoding=encoding)
    request = ModelRequest(
        model, read_params(params) if params else None, Scoring(threshold, positive, metric)
    )
    return TableJob(data, read, roles, request, cluster, seed, n_jobs)


learns_from_a_table = sharing(_job)
