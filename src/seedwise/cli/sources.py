"""The ``seedwise sources`` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from seedwise.cli import options, table


@table.learns_from_a_table
def sources(
    job: table.TableJob,
    *,
    out: options.Page = None,
    test: Annotated[Path | None, Option(help="Compare on these, and train on all DATA.")] = None,
    remedies: Annotated[bool, Option(help="Try remedies, which takes most of the time.")] = True,
    n: Annotated[int, options.training("Runs for each source.", "--n", "-n", min=2)] = 8,
    repeats: Annotated[int, options.training("Runs of each remedy under each source.", min=2)] = 3,
    holdout: table.Holdout = 0.2,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Find what makes a model change between runs, and measure which remedies help."""
    from seedwise.core.containers import concat
    from seedwise.display.terminal import print_result, progress_bar
    from seedwise.experiments.sources import sources
    from seedwise.io.atomic import reserve_file

    with reserve_file(out, overwrite):
        with job.running():
            setup = job.prepare(holdout)
        data, model, findings = setup.data, setup.recipe, setup.findings
        X, y, compared = data.train.X, data.train.y, model.rows(data.holdout)
        if test is not None:
            X, y = concat([X, compared.X]), concat([y, compared.y])
            compared, more = data.test_rows(job.read(test))
            compared, findings = model.rows(compared), findings + more
        with progress_bar(repeats, "Runs") as progress, job.running():
            result = sources(
                model,
                X,
                y,
                (compared.X, compared.y),
                n=n,
                remedies=remedies,
                repeats=repeats,
                seed=job.seed,
                n_jobs=job.n_jobs,
                groups=compared.groups,
                progress=progress,
                **job.request.scoring._asdict(),
            )
        result = replace(result, findings=(*findings, *result.findings))
        if out is not None:
            result.save(out)
    print_result(result, as_json, [f"Wrote {out}."] if out else [], result.grids(intervals=False))
