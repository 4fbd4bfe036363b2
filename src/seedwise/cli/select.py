"""The ``seedwise select`` command."""

from typing import TYPE_CHECKING, Annotated, cast

from typer import Option

from seedwise.cli import options
from seedwise.cli.saved import reads_predictions

if TYPE_CHECKING:
    from seedwise.core.pool import Pool
    from seedwise.measure.distances import Divergence
    from seedwise.ship.selection.rules import RuleName


@reads_predictions
def select(
    pool: "Pool",
    *,
    rule: Annotated[
        str, Option(help="central, best, log_loss, calibration, entropy, median or random.")
    ] = "central",
    divergence: Annotated[str, Option(help="l2, kl, js, hellinger or tv.")] = "l2",
    tolerance: Annotated[
        float | None, Option(help="Shortlist by this distance from the best score, not by a test.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="For the random rule.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Choose the run to ship from saved predictions."""
    from seedwise.display.terminal import print_result
    from seedwise.ship.selection.select import select

    choices = cast("RuleName", rule), cast("Divergence", divergence)  # select checks them.
    print_result(select(pool, *choices, tolerance, seed=seed), as_json, [f"Read {pool.summary}."])
