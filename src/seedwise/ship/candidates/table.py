"""The candidates that were tried, as a table and as a plot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seedwise.core.decisions import DecisionRule
from seedwise.core.results import Table
from seedwise.display import plots as style
from seedwise.display.plots import ACCENT, BLUE, GREY, Axes
from seedwise.display.text import humanise, number, percent
from seedwise.ship.candidates.evidence import Forecast

_MARKERS = {"plain": "s", "regularise": "^", "distill": "o", "merge": "D"}
_COLUMNS = (
    *("strategy", "settings", "flip_rate", "variance", "score", "loss_change"),
    *("loss_change_error", "serving_cost", "scores_worse", "shipped"),
)


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to make the model.

    Attributes:
        strategy: Its name as a strategy, or ``"plain"``.
        level: The level of regularisation of its settings, or of its teacher's.
        settings: How those settings differ from the user's, in words.
        estimate: What cross-validation expects of it.
        size: Its number of trees or units, over that of the plain fit.
    """

    strategy: str
    level: float
    settings: str
    estimate: Forecast
    size: float = 1.0

    @property
    def variance(self) -> float:
        return self.estimate.change.variance


def candidate_table(tried: Sequence[Candidate], shipped: Candidate, decide: DecisionRule) -> Table:
    rows = [
        (
            *(one.strategy, one.settings, one.estimate.change.flip_rate(decide), one.variance),
            *(one.estimate.metric.score, one.estimate.loss.value, one.estimate.loss.error),
            *(float(one.size), one.estimate.scores_worse, one is shipped),
        )
        for one in tried
    ]
    return Table.from_rows(_COLUMNS, rows)


def describe_gain(table: Table, metric: str) -> list[str]:
    """Sentences that set the shipped candidate beside the plain fit."""
    plain, own = next(iter(table)), next(row for row in table if row["shipped"])
    if np.isnan(plain["flip_rate"]):
        before, after = (number((2 * row["variance"]) ** 0.5) for row in (plain, own))
        change = f"would move its predictions by about {after}, and a plain fit's by {before}"
    else:
        before, after = (percent(row["flip_rate"]) for row in (plain, own))
        change = f"would flip about {after} of its decisions, and {before} of a plain fit's"
        if plain["variance"]:  # The choice goes by this, since flips are harder to estimate.
            change += (
                f"; its variance is {percent(own['variance'] / plain['variance'])} of that fit's"
            )
    scores = f"{number(own['score'])}, against {number(plain['score'])}"
    return [
        f"A retrain with 5% of the rows changed {change}.",
        f"Cross-validation puts its {humanise(metric)} at about {scores}.",
    ]


def plot_candidates(ax: Axes, table: Table, metric: str) -> None:
    """Flips, or variance, against score. A marker's area is its serving cost."""
    decides = not np.isnan(table["flip_rate"]).all()
    heights = table["flip_rate" if decides else "variance"]
    ax.axvline(
        table["score"][table["strategy"] == "plain"][0],
        color=GREY,
        lw=1,
        ls=":",
        label="the plain fit's score",
    )
    for row, height in zip(table, heights.tolist(), strict=True):
        colour = ACCENT if row["shipped"] else GREY if row["scores_worse"] else BLUE
        notes = [f"{row['serving_cost']:g} times the size"] if row["serving_cost"] != 1 else []
        if row["shipped"] or row["scores_worse"]:
            notes.append("shipped" if row["shipped"] else "scores worse")
        label = f"{row['strategy']} ({', '.join(notes)})" if notes else row["strategy"]
        area, shape = 50 * row["serving_cost"], _MARKERS[row["strategy"]]
        ax.scatter(
            row["score"], height, area, colour, marker=shape, label=label, alpha=0.8, zorder=3
        )
    handles, labels = ax.get_legend_handles_labels()
    distinct = dict(zip(labels, handles, strict=True))
    scale = min(1, 1.5 / table["serving_cost"].max() ** 0.5)
    ax.legend(
        distinct.values(),
        distinct,
        frameon=False,
        fontsize=9,
        markerscale=scale,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
    )
    ax.margins(x=0.1)
    ax.locator_params("x", nbins=4)
    ax.set_ylim(0, 1.2 * heights.max() or 1)
    ax.set_xlabel(f"cross-validated {humanise(style.safe_labels([metric], 40)[0])}")
    ax.set_ylabel("decisions that flip at a retrain" if decides else "variance between retrains")
    if decides:
        style.use_percent_ticks(ax.yaxis)
    style.style_axes(ax)
