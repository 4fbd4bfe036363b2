"""``seedwise spectra``"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from seedwise.cli import options
from seedwise.core.errors import InputError


def spectra(
    checkpoints: Annotated[
        list[str], Argument(help="Files or folders of weights, or Hugging Face names.")
    ],
    *,
    out: options.Page = None,
    scores: Annotated[Path | None, Option(help="A table with a row for each checkpoint.")] = None,
    score: Annotated[str | None, Option(help="Its column of scores.")] = None,
    family: Annotated[str | None, Option(help="Its column of families, such as depths.")] = None,
    traps: Annotated[bool, Option("--traps", help="Also count correlation traps.")] = False,
    convention: Annotated[str, Option(help="seedwise or weightwatcher.")] = "seedwise",
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Judge checkpoints from their weights alone."""
    from seedwise.display.terminal import print_result, progress_bar
    from seedwise.io.atomic import reserve_file
    from seedwise.spectra import analyze, rank
    from seedwise.spectra.grids import spectra_grids

    with reserve_file(out, overwrite):
        known: tuple[Any, Any] = None, None
        if scores is not None:
            from seedwise.io.tables.files import read_table
            from seedwise.spectra.scores import read_scores

            known = read_scores(read_table(scores, decimal, sheet), checkpoints, score, family)
        elif score or family:
            raise InputError(
                "--score and --family name columns of a table.", "Give it as --scores."
            )
        alone = len(checkpoints) == 1 and scores is None
        with progress_bar(len(checkpoints), "Layers" if alone else "Checkpoints") as progress:
            result = (
                analyze(checkpoints[0], convention, traps=traps, progress=progress)
                if alone
                else rank(
                    checkpoints, *known, convention=convention, traps=traps, progress=progress
                )
            )
        if out is not None:
            result.save(out)
    print_result(
        result, as_json, [f"Wrote {out}."] if out else [], spectra_grids(result, full=False)
    )
