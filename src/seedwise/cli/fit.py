"""``seedwise fit``"""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from seedwise.cli import options


def _table(text: str) -> Any:
    return Option(help=text, rich_help_panel=options.READING)


def _pool(text: str, *names: str, **limits: Any) -> Any:
    return Option(*names, help=text, rich_help_panel="Training", **limits)


def fit(
    data: Annotated[Path, Argument(help="The table to learn from: CSV or Parquet.")],
    target: Annotated[str, Option(help="The column to predict.")],
    out: Annotated[Path, Option(help="The folder for the model, the pool and the report.")],
    model: Annotated[
        str,
        Option(help="mlp, boosting, forest, linear, xgboost, lightgbm, catboost, module:function."),
    ] = "mlp",
    test: Annotated[Path | None, Option(help="Rows for a score that chose nothing.")] = None,
    n: Annotated[int, _pool("How many members to train.", "--n", "-n", min=2)] = 12,
    vary: Annotated[str, _pool("What differs between them: auto, seed or subsample.")] = "auto",
    seed: Annotated[int, _pool("Fixes the whole run.", min=0)] = 0,
    n_jobs: Annotated[int | None, _pool("Cores to use. The result is the same for any.")] = None,
    holdout: Annotated[float, _pool("The share of rows on which members are compared.")] = 0.2,
    task: Annotated[str | None, _table("classification or regression, if misjudged.")] = None,
    id: Annotated[str | None, _table("The column that names rows and splits them.")] = None,
    group: Annotated[str | None, _table("Rows that share this column stay on one side.")] = None,
    drop: Annotated[list[str] | None, _table("A column not to learn from; repeatable.")] = None,
    text: Annotated[list[str] | None, _table("A column to read as categories; repeatable.")] = None,
    decimal: options.Decimal = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    metric: options.Metric = None,
    pickle: Annotated[bool, Option("--pickle", help="Save the model as a pickle.")] = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Train several seeds on a table, and save the one to ship with a report."""
    from seedwise.io import runs
    from seedwise.io.tables import read_table
    from seedwise.reporting.report import report_of
    from seedwise.reporting.terminal import progress_bar, show
    from seedwise.ship.table import Settings, fit_table
    from seedwise.training.dataset import Roles

    runs.check_folder(out, overwrite)
    with progress_bar(n) as progress, redirect_stdout(sys.stderr):
        result = fit_table(
            read_table(data, decimal),
            Roles(target, task, id, group, drop or (), text or (), holdout),
            Settings(model, n, vary, seed, n_jobs, threshold, positive, metric),
            None if test is None else read_table(test, decimal),
            check=None if pickle else runs.check_storable,
            progress=progress,
        )
    report = report_of(result.pool, result)
    pages = {runs.REPORT_HTML: report.to_html(), runs.REPORT_JSON: report.to_json()}
    runs.check_folder(out, overwrite)  # Another run may have finished there in the meantime.
    runs.save_run(out, result.model, result.contract, result.pool, pages, pickle)
    written = f"Wrote the model and the pool to {out}, and the report to {out / runs.REPORT_HTML}."
    show(report, as_json, [f"Trained {report.subject}.", written])
