"""The ``seedwise fit`` command."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from seedwise.cli import options, table
from seedwise.cli.options import training

_UNSAVED_SECONDS = 60  # A built-in model's quick fits take longer to store than to repeat.


@table.learns_from_a_table
def fit(
    job: table.TableJob,
    *,
    out: Annotated[Path, Option(help="The folder for the model, the pool and the report.")],
    strategy: Annotated[
        str, Option(help="What ships: auto, regularise, distill, merge, central, ensemble.")
    ] = "auto",
    anchor: Annotated[
        Path | None, Option(help="The run folder or model file in service, to stay close to.")
    ] = None,
    loss_budget: Annotated[
        float, Option(help="The fraction of loss that an anchor may cost.")
    ] = 0.01,
    test: Annotated[Path | None, Option(help="An independent test set, to score on.")] = None,
    weight: Annotated[str | None, options.reading("The column of sample weights.")] = None,
    offset: Annotated[
        str | None, options.reading("A column to add to the margin, such as a log exposure.")
    ] = None,
    n: table.Members = 12,
    vary: Annotated[str, training("What differs: auto, seed, subsample, bootstrap, ...")] = "auto",
    unlabelled: Annotated[Path | None, training("More rows for the student to learn on.")] = None,
    size: Annotated[float, training("How many times larger the model may be.", min=1)] = 1,
    holdout: table.Holdout = 0.2,
    checkpoint: Annotated[
        Path | None, training("A folder that keeps members, to reuse with a larger -n.")
    ] = None,
    pickle: Annotated[bool, Option("--pickle", help="Save the model as a pickle.")] = False,
    allow_pickle: options.AllowPickle = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Learn one steady model from every row of a table, and save it with a report.

    If it is stopped, the same command goes on where it was.
    """
    from seedwise.display.terminal import print_result, print_text, progress_bar
    from seedwise.io import runs
    from seedwise.io.atomic import check_writable
    from seedwise.io.checkpoints import entry_paths, remove_entries
    from seedwise.io.pools import POOL_FILE
    from seedwise.ship.stable import StableOptions
    from seedwise.training.checkpoint import Checkpoint
    from seedwise.workflows.fit import fit_table
    from seedwise.workflows.native_runs import load_model
    from seedwise.workflows.report import report_of

    check = None if pickle else runs.check_storable
    remedy = "Run that command again to finish it, or pass --overwrite to start afresh."
    is_built_in = ":" not in (job.request.family or "")
    not_before = time.monotonic() + _UNSAVED_SECONDS if is_built_in else 0.0
    temporary = Checkpoint(out / runs.CHECKPOINT, overwrite, check, remedy, not_before)
    kept = None if checkpoint is None else Checkpoint(checkpoint, check=check)
    if checkpoint is not None and not entry_paths(checkpoint):
        check_writable(checkpoint)
    with runs.reserve_folder(out, overwrite):
        with progress_bar(n, then="Finishing the model") as progress, job.running():
            stable_options = StableOptions(
                n=n,
                vary=vary,
                seed=job.seed,
                n_jobs=job.n_jobs,
                checkpoint=kept or temporary,
                progress=progress,
                strategy=strategy,
                size=size,
                loss_budget=loss_budget,
            )
            result = fit_table(
                job.read(job.path),
                replace(job.roles, holdout=holdout, weight=weight, offset=offset),
                job.request,
                stable_options,
                test=None if test is None else job.read(test),
                unlabelled=None if unlabelled is None else job.read(unlabelled),
                anchor=None if anchor is None else load_model(anchor, allow_pickle),
            )
        report = report_of(result.pool, result)
        pages = {runs.REPORT_HTML: report.to_html(), runs.REPORT_JSON: report.to_json()}
        runs.check_folder(out, overwrite)  # Locks may not reach a run on another machine.
        runs.save_run(out, result.run, result.pool, pages, pickle)
        if kept is None:
            remove_entries(temporary.folder)
    written = f"Wrote the model and the pool to {out}, and the report to {out / runs.REPORT_HTML}."
    private = (
        f"{POOL_FILE}, {runs.REPORT_HTML} and {runs.REPORT_JSON} hold the ids and labels of "
        f"hold-out rows, and {runs.ROWS} holds row fingerprints: keep them as private as the "
        f"table. Serving needs only {runs.MANIFEST} and {runs.PICKLE if pickle else runs.SKOPS}."
    )
    print_result(report, as_json, [f"Trained {report.subject}.", written, private])
    for sentence in result.shipment.timings:  # Standard output is the same in every run.
        print_text(sentence, stderr=True)
    if as_json:
        print_text(private, stderr=True)
