"""Did this retrain change more than noise would?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from seedwise.core import frames
from seedwise.core.decisions import Threshold
from seedwise.core.errors import InputError
from seedwise.core.inputs import check_predictions
from seedwise.core.labels import is_missing, unique_labels
from seedwise.core.pool import Pool
from seedwise.core.results import Finding, Interval, Plotted, Record, Table
from seedwise.core.types import Array, Label
from seedwise.display.text import format_list, number, percent, pluralise
from seedwise.io.tables.raw import check_spellings
from seedwise.measure.intervals import Estimate
from seedwise.measure.labels import narrow_blocks
from seedwise.measure.membership import CODES, Membership
from seedwise.measure.metrics import true_decisions
from seedwise.measure.noise import Noise
from seedwise.measure.pairs import net_share
from seedwise.measure.stability import Stability, stability_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOVED_ROWS = 50  # Listed where nothing is decided, and so every row has moved a little.


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Flips(Record, Plotted):
    """What changes when a new model replaces an old one.

    Attributes:
        rate: The share of rows decided differently, on any of their labels. None for regression
            without a threshold.
        negative_rate: The share of all rows that were right and are now wrong; None without the
            truth. ``positive_rate`` is the reverse.
        rmse: The mean over rows of the root mean squared difference between the two outputs.
        noise, noise_limit: How much two reruns differ on average, and the most by which one pair
            of them should. None if no noise was given, as is ``exceeds_noise``.
        exceeds_noise: Whether the change is measurably larger than that limit.
        rows: Every flipped row, or without decisions, those that moved most.
        by_class: By the true class, or without the truth, by the old decision.
        by_group: By the groups given, those that flip most first.
    """

    kind: str
    n_rows: int
    flipped: int | None
    rate: float | None
    negative_rate: float | None
    positive_rate: float | None
    rmse: float
    noise: Noise | None
    noise_limit: float | None
    exceeds_noise: bool | None
    rows: Table
    by_class: Table | None
    by_group: Table | None

    @property
    def verdict(self) -> list[str]:
        show = number if self.rate is None else percent
        low, high = map(show, self.intervals["rmse" if self.rate is None else "rate"])
        if self.rate is None:
            sentences = [f"Predictions move by {number(self.rmse)} on average ({low} to {high})."]
        else:
            changed = f"{self.flipped:,} of {pluralise(self.n_rows, 'decision')} changed"
            if self.kind == "multilabel":
                rows = pluralise(self.n_rows, "row")
                changed = f"{self.flipped:,} of {rows} changed on at least one label"
            sentences = [f"{changed}: {percent(self.rate)} ({low} to {high})."]
        if self.negative_rate is not None and self.positive_rate is not None:
            broken, mended = (
                round(r * self.n_rows) for r in (self.negative_rate, self.positive_rate)
            )
            sentences.append(
                f"Right before and wrong now: {pluralise(broken, 'row')} "
                f"({percent(self.negative_rate)}). Wrong before and right now: {mended:,}."
            )
        if self.noise is None or self.noise_limit is None:
            return [*sentences, "Whether that is more than noise was not checked."]
        more = "more than" if self.exceeds_noise else "not measurably more than"
        return [
            *sentences,
            f"That is {more} the noise between {self.noise.description}, which is "
            f"{show(self.noise.value)} on average, and up to {show(self.noise_limit)} for a "
            "single pair.",
        ]

    def _draw(self, ax: "Axes") -> None:
        from seedwise.measure.plots import changes

        changes(self, ax)


def flips(
    old: Any,
    new: Any,
    y: Any = None,
    noise: Noise | Pool | Stability | float | None = None,
    *,
    by: Any = None,
    kind: str | None = None,
    classes: Any = None,
    ids: Any = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
) -> Flips:
    """Compare two models' predictions for the same rows.

    Args:
        old, new: Labels, probabilities or values, one entry a row, as for one member of a
            ``Pool``. pandas objects are joined by their index and columns.
        noise: Reruns of the strategy that was shipped, as a pool or its ``stability``, or the
            average share of decisions on which two such reruns differ. A number does not say how
            much pairs of reruns vary, so it detects only larger changes.
        by: A group for each row, such as a region.

    >>> flips(["a", "a", "b", "b"], ["a", "b", "b", "a"], y=["a", "a", "b", "a"]).negative_rate
    0.25
    """
    check_predictions(old, "The old predictions")
    check_predictions(new, "The new predictions")
    reruns = noise if isinstance(noise, Pool | Stability) else None
    if reruns is not None and positive is None:
        positive = reruns.positive
    pair = Pool([old, new], y, kind, classes, ["old", "new"], ids, positive=positive)
    if (
        reruns is not None and threshold is None and pair.kind != "labels"
    ):  # Labels are cut already.
        threshold = reruns.threshold
    return flips_of(
        pair.using(threshold), noise, frames.by_id(by, pair.ids, frames.is_labelled(old))
    )


def flips_of(
    pair: Pool,
    noise: Noise | Pool | Stability | float | None,
    by: Any,
    decisions: Array | None = None,
) -> Flips:
    """``decisions`` replaces the pair's own, for models that decide at different thresholds."""
    units = pair.group_codes()
    if pair.kind == "labels":
        _check_labels(pair)
    squares = [
        np.square(new - old, dtype=float).sum(axis=1) for _, (old, new) in narrow_blocks(pair)
    ]
    moved = np.sqrt(np.concatenate(squares) / max(1, len(pair.classes)))
    figures = {"rmse": moved}
    columns: dict[str, Any] = {"id": pair.ids}
    by_class = None
    if pair.decision_rule.decides:
        decisions = pair.decisions() if decisions is None else decisions
        figures["rate"] = _differ(*decisions)
        columns |= {"old": _named(pair, decisions[0]), "new": _named(pair, decisions[1])}
        if (truth := true_decisions(pair)) is not None:
            was_wrong, is_wrong = (_differ(made, truth) for made in decisions)
            figures |= {
                "negative_rate": is_wrong & ~was_wrong,
                "positive_rate": was_wrong & ~is_wrong,
            }
            columns |= {"truth": _named(pair, truth), "negative": figures["negative_rate"]}
        if pair.kind != "multilabel":
            by_class = _split("class", columns.get("truth", columns["old"]), figures)
        shown = np.flatnonzero(figures["rate"])
        shown = shown[np.argsort(-moved[shown], kind="stable")]
    else:
        old, new = pair.outputs()[..., 0]
        columns |= {"old": old, "new": new}
        shown = np.argsort(-moved, kind="stable")[:_MOVED_ROWS]
    if by is not None:
        columns["group"] = _groups(by, pair.n_rows)

    values = {name: float(rows.mean()) for name, rows in figures.items()}
    intervals = {name: _interval(rows, units) for name, rows in figures.items()}
    headline = "rate" if "rate" in figures else "rmse"
    yardstick, findings = (None, []) if noise is None else _yardstick(noise, pair)
    limit, exceeds = None, None
    if yardstick is not None:
        one_way = net_share(*(pair.outputs() if decisions is None else decisions))
        limit = yardstick.limit_for(one_way)
        exceeds = yardstick.is_exceeded_by(values[headline], intervals[headline], one_way)
    if exceeds:
        findings.append(_BEYOND_NOISE)
    return Flips(
        kind=pair.kind,
        n_rows=pair.n_rows,
        flipped=len(shown) if "rate" in figures else None,
        rate=values.get("rate"),
        negative_rate=values.get("negative_rate"),
        positive_rate=values.get("positive_rate"),
        rmse=values["rmse"],
        noise=yardstick,
        noise_limit=limit,
        exceeds_noise=exceeds,
        rows=Table({name: np.asarray(column)[shown] for name, column in columns.items()}),
        by_class=by_class,
        by_group=None if by is None else _split("group", columns["group"], figures),
        intervals=intervals,
        findings=(*pair.findings, *findings),
    )


_BEYOND_NOISE = Finding(
    "exceeds_noise",
    "The noise between reruns does not explain this change.",
    "Look for a change in the data, the features or the settings.",
)


def _check_labels(pair: Pool) -> None:
    """Refuse labels that would flip only because of how they are written."""
    used = (
        np.array([np.bincount(made, minlength=len(pair.classes)) for made in pair.decisions()]) > 0
    )
    if used.sum(axis=1).min() > 1 and not used.all(axis=0).any():
        old, new = (format_list(np.array(pair.classes, object)[row].tolist()) for row in used)
        raise InputError(f"The old labels are {old}, and the new {new}.", "Use the same in both.")
    check_spellings(pair.classes, "The predictions or the truth")


def _differ(first: Array, second: Array) -> Array:
    return np.asarray((first != second).reshape(len(first), -1).any(axis=1))


def _named(pair: Pool, decisions: Array) -> Array:
    if pair.kind == "values":
        return np.where(decisions, "at or above", "below")
    labels = np.array(pair.classes, object)
    if pair.kind == "multilabel":
        return np.array([", ".join(map(str, labels[row > 0])) for row in decisions])
    return np.asarray(labels[decisions])


def _groups(by: Any, rows: int) -> Array:
    groups = np.asarray(by)
    if groups.shape != (rows,):
        raise InputError(f"The groups have shape {groups.shape}.", f"Give {rows:,}, one a row.")
    return np.where(is_missing(groups), "", groups.astype(object))


def _interval(rows: Array, units: Array | None) -> Interval:
    estimate = Estimate(rows.astype(float))
    return estimate.share_interval(units) if rows.dtype == bool else estimate.size_interval(units)


def _split(heading: str, labels: Array, figures: dict[str, Array]) -> Table:
    names, codes = unique_labels(labels)
    sizes, headline = np.bincount(codes), "rate" if "rate" in figures else "rmse"
    parts = np.split(figures[headline][np.argsort(codes, kind="stable")], np.cumsum(sizes)[:-1])
    low, high = np.transpose([[*_interval(part, None)] for part in parts])
    means = {name: np.bincount(codes, rows) / sizes for name, rows in figures.items()}
    columns = {heading: np.array(names, object), "rows": sizes, headline: means[headline]}
    columns |= {"low": low, "high": high} | means
    order = sorted(range(len(names)), key=lambda i: (-means[headline][i], str(names[i])))
    return Table({name: column[order] for name, column in columns.items()})


def _yardstick(noise: Noise | Pool | Stability | float, pair: Pool) -> tuple[Noise, list[Finding]]:
    """The noise in the pair's own measure, and the findings about reruns that do not count."""
    measure, findings = "flip_rate" if pair.decision_rule.decides else "rmse", []
    if isinstance(noise, Pool):
        if noise.kind != "labels" and pair.threshold is not None:
            noise = noise.using(pair.threshold, pair.positive)
        noise = stability_of(Membership.of(noise), None, worst=0)
    if isinstance(noise, Stability):
        if "labels" not in (noise.kind, pair.kind) and noise.threshold != pair.threshold:
            raise InputError(
                f"The noise was measured at threshold {noise.threshold}, and the change at "
                f"{pair.threshold}.",
                "Give the pool of reruns itself, or use one threshold for both.",
            )
        findings = [finding for finding in noise.findings if finding.code in CODES]
        noise = noise.noise
    if not isinstance(noise, Noise):
        noise = Noise.given(noise, measure)
    if noise.measure != measure:
        raise InputError(
            f"The noise is measured by {noise.measure}, and the change by {measure}.",
            "Give both the same kind of prediction, and the same threshold.",
        )
    return noise, findings
