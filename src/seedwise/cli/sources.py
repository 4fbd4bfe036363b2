"""``seedwise sources``"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from seedwise.cli import options, table


@table.learns_from_a_table
def sources(
    job: table.Job,
    *,
    out: options.Page = None,
    test: Annotated[Path | None, Option(help="Rows to compare on, so all of DATA trains.")] = None,
    remedies: Annotated[bool, Option(help="Try remedies, which takes most of the time.")] = True,
    n: Annotated[int, table.training("Runs for each source.", "--n", "-n", min=2)] = 8,
    repeats: Annotated[int, table.training("Runs of each remedy under each source.", min=2)] = 3,
    holdout: table.Holdout = 0.2,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Find what makes a model change between runs, and measure what takes that away."""
    from seedwise.display.terminal import print_result, progress_bar
    from seedwise.experiments.grids import sources_grids
    from seedwise.experiments.sources import sources
    from seedwise.io.atomic import reserve_file

    with reserve_file(out, overwrite):
        split, model = job.prepared(holdout)
        training, compared, findings = split.training, split.holdout, split.findings
        if test is not None:
            compared, more = split.fresh_rows(job.read(test))
            training, findings = training.followed_by(split.holdout), findings + more
        with progress_bar(repeats, "Runs") as progress, job.running():
            result = sources(
                model,
                training.X,
                training.y,
                (compared.X, compared.y),
                n=n,
                remedies=remedies,
                repeats=repeats,
                groups=compared.groups,
                progress=progress,
                **job.shared,
            )
        result = replace(result, findings=(*findings, *result.findings))
        if out is not None:
            result.save(out)
    print_result(
        result, as_json, [f"Wrote {out}."] if out else [], sources_grids(result, intervals=False)
    )
