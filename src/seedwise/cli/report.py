"""The ``seedwise report`` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from seedwise.cli import options
from seedwise.cli.saved import reads_predictions

if TYPE_CHECKING:
    from seedwise.core.pool import Pool


@reads_predictions
def report(
    pool: "Pool",
    *,
    out: Annotated[Path, Option(help="The page to write.")] = Path("report.html"),
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Report on predictions that any program saved."""
    from seedwise.display.terminal import print_result
    from seedwise.io.atomic import check_free
    from seedwise.workflows.report import report

    check_free(out, overwrite)
    result = report(pool)
    result.save(out)
    print_result(result, as_json, [f"Read {pool.summary}.", f"Wrote {out}.", result.gain.answer])
