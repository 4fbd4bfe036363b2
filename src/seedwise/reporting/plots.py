"""The pictures. Each draws on the axes it is given and touches no global state."""

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from seedwise.core.causes import SOURCES
from seedwise.core.types import Array
from seedwise.core.words import percent, spoken
from seedwise.measure.compare import Comparison
from seedwise.measure.flips import Flips
from seedwise.measure.stability import Stability
from seedwise.reporting.retrains import audit_figures
from seedwise.ship.select import Selection

if TYPE_CHECKING:  # Audits train models, and a report on saved predictions loads none of that.
    from seedwise.experiments.audit import Audit
    from seedwise.experiments.sources import Sources

ACCENT, BLUE, GREEN, GREY, INK = "#c2410c", "#2563a8", "#15803d", "#9aa3ad", "#1f2933"

MOST_NAMED = 30
ROWS_SHOWN = 20
_MARKS: dict[str, dict[str, Any]] = {
    "chosen": {"color": ACCENT, "marker": "*", "s": 220, "zorder": 3},
    "shortlisted": {"color": BLUE, "s": 42},
    "passed over": {"facecolor": "none", "edgecolor": GREY, "s": 42},
    "collapsed": {"color": INK, "marker": "x", "s": 42},
}


def plot(record: Any, ax: Axes | None) -> Axes:
    """Records are known by name, so that drawing one does not import the others."""
    draw, size = {
        "Stability": (pairwise, None),
        "Comparison": (shortfalls, None),
        "Selection": (centrality, None),
        "Flips": (changes, None),
        "Audit": (strategies, (8, 5.4)),
        "Sources": (causes, (8, 3.6)),
    }[type(record).__name__]
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained", figsize=size)[1]
    draw(record, ax)  # type: ignore[operator]
    return ax


def centrality(
    selection: Selection, ax: Axes, saved: tuple[str, float, float] | None = None
) -> None:
    """Each member's score against its distance from the mean, or without scores, the distance.

    ``saved`` is the name, distance and score of a saved model that is no member.
    """
    table = selection.table
    x, names, scored = table["distance"], table["member"], selection.metric is not None
    y = table["score"] if scored else -x.argsort().argsort()
    for status, style in _MARKS.items():
        if (which := table["status"] == status).any():
            label = _labels([selection.name], 32)[0] if status == "chosen" else status
            ax.scatter(x[which], y[which], label=label, **style)
    if saved is not None:
        ax.scatter(*saved[1:], label=saved[0], color=GREEN, marker="D", s=70, zorder=3)
    if (saved is None or saved[1] > 0) and x.min() > 0 and x.max() > 30 * x.min():
        ax.set_xscale("log")
    if scored:
        if y.min() > 0 and y.max() > 30 * y.min():
            ax.set_yscale("log")
        ax.set_ylabel(_labels([spoken(str(selection.metric))])[0])
        _name_points(ax, x, y, _labels(names), selection.index)
    else:
        _name_members(ax, y, names)
    ax.set_xlabel("squared distance from the pool's mean")
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=5, handletextpad=0.1)
    _tidy(ax)


def _name_points(ax: Axes, x: Array, y: Array, names: list[str], chosen: int) -> None:
    """Name each point whose name has room. The legend names the chosen one."""
    ax.margins(0.12)
    ax.autoscale_view()
    spots = (ax.transData + ax.transAxes.inverted()).transform(np.column_stack([x, y]))
    for m in range(len(x) if len(x) <= MOST_NAMED else 0):
        across, up = np.delete(spots - spots[m], m, axis=0).T
        crowded = (np.abs(across) < 0.01 * len(names[m])) & (up > -0.02) & (up < 0.09)
        if m != chosen and not crowded.any():
            ax.annotate(
                names[m],
                (x[m], y[m]),
                (0, 8),
                textcoords="offset points",
                ha="center",
                fontsize=8.5,
                color=INK,
            )


def pairwise(stability: Stability, ax: Axes) -> None:
    """How differently every two members decide."""
    names, decides = stability.members, stability.flip_rate is not None
    matrix = np.where(np.eye(len(names), dtype=bool), np.nan, stability.pairwise)
    image = ax.imshow(
        matrix, cmap="Blues", vmin=0, vmax=np.nanmax(matrix) or 1, interpolation="none"
    )
    ax.figure.colorbar(
        image,
        ax=ax,
        shrink=0.8,
        label="rows decided differently" if decides else "root mean squared difference",
        format=PercentFormatter(1) if decides else None,
    )
    if len(names) <= MOST_NAMED:
        ax.set_xticks(range(len(names)), _labels(names), rotation=45, ha="right")
        ax.set_yticks(range(len(names)), _labels(names))
        ax.tick_params(length=0, labelsize=9 if len(names) <= 15 else 7)
    else:
        ax.set(xlabel="member", ylabel="member")
    ax.spines[:].set_visible(False)


def unstable_rows(stability: Stability, ax: Axes) -> None:
    """The range of the members' outputs on the least stable rows."""
    rows = {name: column[:ROWS_SHOWN] for name, column in stability.rows.columns.items()}
    places, names = -np.arange(len(rows["id"])), [str(name) for name in rows["id"]]
    one_class = stability.positive is not None or "class" not in rows
    if not one_class:
        names = [f"{name} ({label})" for name, label in zip(names, rows["class"], strict=True)]
    if stability.kind == "labels":
        ax.barh(places, rows["mean"], color=BLUE, height=0.6)
    else:
        ax.hlines(places, rows["low"], rows["high"], BLUE, lw=5, alpha=0.35, label="members' range")
        ax.scatter(rows["mean"], places, color=BLUE, s=26, zorder=3, label="their mean")
    if stability.kind == "values":
        if "truth" in rows:
            ax.scatter(rows["truth"], places, color=INK, marker="x", s=26, label="truth")
        ax.set_xlabel("predicted value")
    else:
        what = "share of members that predict" if stability.kind == "labels" else "probability of"
        which = repr(stability.positive) if one_class else "the class in brackets"
        ax.set(xlim=(0, 1), xlabel=_labels([f"{what} {which}"], 80)[0])
    binary = stability.positive is not None and stability.kind != "labels"
    cut = stability.threshold or (0.5 if binary or stability.kind == "multilabel" else None)
    if isinstance(cut, float):
        ax.axvline(cut, color=ACCENT, lw=1, ls="--", label="threshold")
    ax.set_yticks(places, _labels(names, 36))
    ax.set_ylabel("row")
    if stability.kind != "labels":
        ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=4)
    _tidy(ax)


def shortfalls(comparison: Comparison, ax: Axes) -> None:
    """How far each member falls short of the best, with the intervals that decide a tie."""
    table = comparison.table
    places, colours = -np.arange(len(table)), np.where(table["tied"], BLUE, GREY).tolist()
    ax.hlines(places, table["low"], table["high"], colours)
    ax.scatter(table["shortfall"], places, c=colours, s=26, zorder=3)
    ax.axvline(0, color=ACCENT, lw=1, ls="--")
    _name_members(ax, places, table["member"])
    ax.set_xlabel(f"how much worse than the best in {spoken(comparison.metric)} (blue: tied)")
    _tidy(ax)


def changes(flips: Flips, ax: Axes) -> None:
    """How much changed overall and in each group or class, against the noise between reruns."""
    figure = "rmse" if flips.rate is None else "rate"
    split = flips.by_class if flips.by_group is None else flips.by_group
    bars = [("all rows", getattr(flips, figure), *flips.intervals[figure])]
    for row in islice(split or (), MOST_NAMED - 1):
        bars.append((str(next(iter(row.values()))), row[figure], row["low"], row["high"]))
    names, values, lows, highs = map(np.array, zip(*bars, strict=True))
    places, colours = -np.arange(len(bars)), [INK, *[BLUE] * (len(bars) - 1)]
    ax.hlines(places, lows, highs, colours)
    ax.scatter(values, places, c=colours, s=26, zorder=3)
    if flips.noise is not None:
        ax.axvline(flips.noise.value, color=ACCENT, lw=1, ls="--", label="noise between reruns")
        ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1))
    if figure == "rate":
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlim(left=0)
    ax.set_xlabel("decisions that changed" if figure == "rate" else "how far predictions moved")
    _name_members(ax, places, names)
    _tidy(ax)


def strategies(audit: "Audit", ax: Axes) -> None:
    """One panel for each figure of an audit, inside the given axes."""
    from seedwise.experiments.audit import CONDITIONS

    ax.set_axis_off()
    table, names = audit.table, list(dict.fromkeys(audit.table["strategy"].tolist()))
    places = -np.array([names.index(name) for name in table["strategy"]])
    for i, (figure, (heading, _)) in enumerate(audit_figures(audit).items()):
        panel = ax.inset_axes((0.09 + i % 3 * 0.31, 0.55 - i // 3 * 0.49, 0.27, 0.34))
        scale = 1000 if figure == "predict_seconds" else 1
        value, low, high = (scale * table[figure + end] for end in ("", "_low", "_high"))
        for (varied, words), colour, nudge in zip(
            CONDITIONS.items(), (BLUE, ACCENT), (0.15, -0.15), strict=True
        ):
            these = table["varied"] == varied
            panel.hlines(places[these] + nudge, low[these], high[these], colour, alpha=0.5)
            panel.scatter(value[these], places[these] + nudge, 16, colour, label=words, zorder=3)
        if figure not in ("score", "log_loss"):
            panel.set_xlim(0, min(panel.get_xlim()[1], 1.6 * value.max()) or 1)
        if figure == "flip_rate":
            panel.xaxis.set_major_formatter(PercentFormatter(1))
        panel.locator_params("x", nbins=3)
        panel.set_yticks(-np.arange(len(names)), names if i % 3 == 0 else [""] * len(names))
        panel.set_title(_labels([heading])[0], fontsize=10, loc="left")
        _tidy(panel)
    ax.legend(
        *panel.get_legend_handles_labels(),
        frameon=False,
        loc="upper center",
        ncols=2,
        borderaxespad=0,
    )


def causes(sources: "Sources", ax: Axes) -> None:
    """A bar for each source's variance, with the flips that it causes beside it."""
    table = sources.table
    places, variance = -np.arange(len(table)), np.nan_to_num(table["variance"])
    high = np.where(table["matters"], table["variance_high"], 0)
    colours = np.where(table["source"] == "data", ACCENT, BLUE).tolist()
    ax.barh(places, variance, color=colours, height=0.62, alpha=0.85)
    ax.hlines(places, np.minimum(table["variance_low"], high), high, INK, lw=1)
    reach = min(high.max(), 2 * variance.max()) or 1
    for place, end, row in zip(places.tolist(), np.minimum(high, reach), table, strict=True):
        if not row["matters"]:
            note = "not measured" if np.isnan(row["variance"]) else "no change"
        else:
            note = "" if np.isnan(row["flip_rate"]) else f"{percent(row['flip_rate'])} flip"
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        ax.text(end + reach / 60, place, note, va="center", fontsize=9, color=INK, bbox=box)
    ax.set_yticks(places, [SOURCES[name].split(" ", 1)[1] for name in table["source"]])
    ax.set(xlim=(0, 1.15 * reach), xlabel="variance of the predictions between runs")
    _tidy(ax)


def _name_members(ax: Axes, places: Array, names: Array) -> None:
    named = len(names) <= MOST_NAMED
    ax.set_yticks(places if named else [], _labels(names) if named else [])


def _labels(names: Iterable[object], most: int = 24) -> list[str]:
    """Users' text, shortened, and with the dollar signs that would start a formula escaped."""
    texts = ("".join(c if c.isprintable() else " " for c in str(name)) for name in names)
    half = most // 2
    short = (text if len(text) <= most else f"{text[: half - 1]}…{text[-half:]}" for text in texts)
    return [text.replace("$", r"\$") for text in short]


def _tidy(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize=9)
