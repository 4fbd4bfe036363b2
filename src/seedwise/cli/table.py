"""The options by which ``fit``, ``sources`` and ``audit`` read a table and train on it."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from seedwise.cli import options
from seedwise.cli.sharing import sharing
from seedwise.core.errors import missing_extra

if TYPE_CHECKING:
    from seedwise.io.tables.raw import RawTable
    from seedwise.tabular.dataset import ColumnRoles, Dataset

TRAINING = "Training"


def _reading(text: str) -> Any:
    return Option(help=text, rich_help_panel=options.READING)


def training(text: str, *names: str, **limits: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=TRAINING, **limits)


Members = Annotated[int, training("How many members to train.", "--n", "-n", min=2)]
Holdout = Annotated[float, training("The share of rows on which models are compared.")]
_MODELS = "mlp, boosting, forest, linear, xgboost, lightgbm, catboost, module:function."


@dataclass(frozen=True)
class Job:
    """A table, and how to learn from it.

    Attributes:
        parts: The fields of ``ColumnRoles`` that every command takes.
        shared: The seed, the cores and how to decide, by the names that Python functions use.
    """

    path: Path
    decimal: str | None
    sheet: str | None
    parts: Mapping[str, Any]
    model: str | None
    cluster: str | None
    shared: Mapping[str, Any]

    def read(self, path: Path | None = None) -> "RawTable":
        from seedwise.io.tables.files import read_table

        return read_table(path or self.path, self.decimal, self.sheet)

    def roles(self, holdout: float) -> "ColumnRoles":
        from seedwise.tabular.dataset import ColumnRoles

        return ColumnRoles(**self.parts, holdout=holdout)

    def prepared(self, holdout: float) -> tuple["Dataset", Callable[[int], Any]]:
        """The table split, and the model behind its preprocessing."""
        from seedwise.learners import registry
        from seedwise.tabular.dataset import dataset_of
        from seedwise.tabular.features import preparation
        from seedwise.tabular.recipes import recipe

        split = dataset_of(self.read(), self.roles(holdout))
        prepare, findings = preparation(split.training.X, split.columns)
        split.findings.extend(findings)
        name, classifier = self.model or registry.DEFAULT, split.task != "regression"
        return split, recipe(name, classifier, prepare, split.training.y)

    @contextmanager
    def running(self) -> Iterator[None]:
        """On the cluster if there is one, and with whatever models print kept out of the result."""
        with (
            _connected(self.cluster) if self.cluster else nullcontext(),
            redirect_stdout(sys.stderr),
        ):
            yield


def _connected(address: str) -> Any:
    with missing_extra("dask", "--cluster"):
        from seedwise.training.cluster import connected

    return connected(address)


def _job(
    data: Annotated[Path, Argument(help="The table to learn from: CSV, xlsx or Parquet.")],
    *,
    target: Annotated[str, Option(help="The column to predict.")],
    model: Annotated[str | None, Option(help=_MODELS, show_default="mlp")] = None,
    seed: Annotated[int, training("Fixes the whole run.", min=0)] = 0,
    n_jobs: Annotated[int | None, training("Cores to use. The result is the same for any.")] = None,
    cluster: Annotated[
        str | None, training("A Dask scheduler to train on.", metavar="ADDRESS")
    ] = None,
    task: Annotated[str | None, _reading("classification or regression, if misjudged.")] = None,
    id: Annotated[str | None, _reading("The column that names rows and splits them.")] = None,
    group: Annotated[str | None, _reading("Rows that share this column stay on one side.")] = None,
    time: Annotated[str | None, _reading("Hold out the latest rows by this column.")] = None,
    drop: Annotated[list[str] | None, _reading("A column not to learn from; repeatable.")] = None,
    keep: Annotated[list[str] | None, _reading("A column that is no leak; repeatable.")] = None,
    text: Annotated[
        list[str] | None, _reading("A column to read as categories; repeatable.")
    ] = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    metric: options.Metric = None,
) -> Job:
    parts = {"target": target, "task": task, "id": id, "group": group, "time": time}
    deciding = {"threshold": threshold, "positive": positive, "metric": metric}
    return Job(
        data,
        decimal,
        sheet,
        parts | {"drop": drop or (), "keep": keep or (), "text": text or ()},
        model,
        cluster,
        {"seed": seed, "n_jobs": n_jobs} | deciding,
    )


learns_from_a_table = sharing(_job)
