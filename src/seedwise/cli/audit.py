"""``seedwise audit``"""

import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from seedwise.cli import options, table


def audit(
    data: table.Data,
    target: table.Target,
    model: table.Model = None,
    out: Annotated[Path | None, Option(help="A page to write, with the plot.")] = None,
    repeats: Annotated[int, table.training("How often to repeat everything.", min=3)] = 4,
    n: table.Members = 12,
    seed: table.Seed = 0,
    n_jobs: table.Jobs = None,
    holdout: table.Holdout = 0.25,
    task: table.Task = None,
    id: table.Id = None,
    group: table.Group = None,
    drop: table.Drop = None,
    text: table.Text = None,
    decimal: options.Decimal = None,
    threshold: options.Threshold = None,
    positive: options.Positive = None,
    metric: options.Metric = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Repeat each way to get a model on your table, and measure which is steadiest."""
    from seedwise import learners
    from seedwise.experiments.audit import audit
    from seedwise.io.atomic import check_free, replacing
    from seedwise.io.tables import read_table
    from seedwise.reporting.html import audit_page
    from seedwise.reporting.retrains import audit_grids
    from seedwise.reporting.terminal import progress_bar, show
    from seedwise.training.dataset import Roles, dataset_of
    from seedwise.training.features import preparation
    from seedwise.training.recipes import recipe

    if out is not None:
        check_free(out, overwrite)
    roles = Roles(target, task, id, group, drop or (), text or (), holdout)
    split = dataset_of(read_table(data, decimal), roles)
    prepare, findings = preparation(split.training.X, split.columns)
    with progress_bar(2 * repeats, "Repeats") as progress, redirect_stdout(sys.stderr):
        result = audit(
            recipe(model or learners.DEFAULT, split.task != "regression", prepare),
            split.training.X,
            split.training.y,
            (split.holdout.X, split.holdout.y),
            n=n,
            repeats=repeats,
            seed=seed,
            n_jobs=n_jobs,
            groups=(split.training.groups, split.holdout.groups),
            threshold=threshold,
            positive=positive,
            metric=metric,
            progress=progress,
        )
    result = replace(result, findings=(*split.findings, *findings, *result.findings))
    if out is not None:
        with replacing(out) as scratch:
            scratch.write_text(audit_page(result), encoding="utf-8")
    show(result, as_json, [f"Wrote {out}."] if out else [], audit_grids(result, intervals=False))
