"""The ``seedwise audit`` command."""

from dataclasses import replace
from typing import Annotated

from seedwise.cli import options, table


@table.learns_from_a_table
def audit(
    job: table.TableJob,
    *,
    out: options.Page = None,
    repeats: Annotated[int, options.training("How often to repeat everything.", min=3)] = 4,
    n: table.Members = 12,
    holdout: table.Holdout = 0.25,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Repeat each way to get a model on your table, and measure which is steadiest."""
    from seedwise.display.terminal import print_result, progress_bar
    from seedwise.experiments.audit import audit
    from seedwise.io.atomic import reserve_file

    with reserve_file(out, overwrite):
        with job.running():
            setup = job.prepare(holdout)
        model, split = setup.recipe, setup.recipe.split(setup.data)
        train, test = split.train, split.evaluation
        with progress_bar(2 * repeats, "Repeats") as progress, job.running():
            result = audit(
                model,
                train.X,
                train.y,
                (test.X, test.y),
                n=n,
                repeats=repeats,
                seed=job.seed,
                n_jobs=job.n_jobs,
                groups=(train.groups, test.groups),
                progress=progress,
                **job.request.scoring._asdict(),
            )
        result = replace(result, findings=(*setup.findings, *result.findings))
        if out is not None:
            result.save(out)
    print_result(result, as_json, [f"Wrote {out}."] if out else [], result.grids(intervals=False))
