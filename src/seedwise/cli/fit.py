"""``seedwise fit``"""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from seedwise.cli import options, table
from seedwise.cli.table import training


def fit(
    data: table.Data,
    target: table.Target,
    out: Annotated[Path, Option(help="The folder for the model, the pool and the report.")],
    model: table.Model = None,
    strategy: Annotated[str, Option(help="What ships: auto, distill, central, ensemble.")] = "auto",
    anchor: Annotated[Path | None, Option(help="The run in service, to change little.")] = None,
    test: Annotated[Path | None, Option(help="Rows for a score that chose nothing.")] = None,
    n: table.Members = 12,
    vary: Annotated[str, training("What differs between them: auto, seed or subsample.")] = "auto",
    unlabelled: Annotated[Path | None, training("More rows for the student to learn on.")] = None,
    size: Annotated[float, training("How many times larger the student may be.", min=1)] = 1,
    seed: table.Seed = 0,
    n_jobs: table.Jobs = None,
    holdout: table.Holdout = 0.2,
    task: table.Task = None,
    id: table.Id = None,
    group: table.Group = None,
    drop: table.Drop = None,
    text: table.Text = None,
    decimal: options.Decimal = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    metric: options.Metric = None,
    pickle: Annotated[bool, Option("--pickle", help="Save the model as a pickle.")] = False,
    allow_pickle: options.AllowPickle = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Train several seeds on a table, and save one steady model with a report."""
    from seedwise.io import runs
    from seedwise.io.tables import read_table
    from seedwise.reporting.report import report_of
    from seedwise.reporting.terminal import progress_bar, show
    from seedwise.ship.settings import Settings
    from seedwise.ship.table import fit_table
    from seedwise.training.dataset import Roles

    runs.check_folder(out, overwrite)
    with progress_bar(n, then="Finishing the model") as progress, redirect_stdout(sys.stderr):
        result = fit_table(
            read_table(data, decimal),
            Roles(target, task, id, group, drop or (), text or (), holdout),
            Settings(model, n, vary, seed, n_jobs, threshold, positive, metric, strategy, size),
            test=None if test is None else read_table(test, decimal),
            unlabelled=None if unlabelled is None else read_table(unlabelled, decimal),
            anchor=None if anchor is None else runs.load_run(anchor, allow_pickle),
            check=None if pickle else runs.check_storable,
            progress=progress,
        )
    report = report_of(result.pool, result)
    pages = {runs.REPORT_HTML: report.to_html(), runs.REPORT_JSON: report.to_json()}
    runs.check_folder(out, overwrite)  # Another run may have finished there in the meantime.
    runs.save_run(out, result.run, result.pool, pages, pickle)
    written = f"Wrote the model and the pool to {out}, and the report to {out / runs.REPORT_HTML}."
    show(report, as_json, [f"Trained {report.subject}.", written])
