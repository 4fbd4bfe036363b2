"""Measure what a retrain changed, and whether that is more than the noise between reruns."""

from collections.abc import Sequence
from inspect import isfunction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from seedwise.core import frames
from seedwise.core.decisions import Threshold
from seedwise.core.errors import InputError
from seedwise.core.inputs import check_predictions
from seedwise.core.labels import check_spellings, is_missing, unique_labels
from seedwise.core.pool import Pool
from seedwise.core.results import Finding, Interval, Table
from seedwise.core.types import Array, Kind, Label, Metric
from seedwise.display.options import option
from seedwise.display.text import format_list
from seedwise.measure.flips_result import Flips
from seedwise.measure.gate import Limits, gate_of
from seedwise.measure.intervals import Estimate
from seedwise.measure.labels import narrow_blocks
from seedwise.measure.membership import EXCLUSION_CODES, Membership
from seedwise.measure.metrics import true_decisions
from seedwise.measure.noise import Noise
from seedwise.measure.pairs import net_share
from seedwise.measure.score_change import ScoreChange, pair_scorer
from seedwise.measure.scores import Scorer
from seedwise.measure.stability import Stability, stability_of

NoiseLike: TypeAlias = Noise | Pool | Stability | float

_MAX_MOVED_ROWS = 50  # In regression every row moves a little, so only this many are listed.
_ROUNDING = 1e-12
_EXCEEDS_NOISE = Finding(
    "exceeds_noise",
    "The noise between reruns does not explain this change.",
    "Look for a change in the data, the features or the settings.",
)


def flips(
    old: ArrayLike,
    new: ArrayLike,
    y: ArrayLike | None = None,
    noise: Noise | Pool | Stability | float | None = None,
    *,
    by: ArrayLike | None = None,
    kind: Kind | None = None,
    classes: Sequence[Label] | Array | None = None,
    ids: ArrayLike | None = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
    tolerance: float | None = None,
    max_rate: float | None = None,
    max_drop: float | None = None,
) -> Flips:
    """Compare two models' predictions for the same rows.

    Args:
        old: The labels, probabilities or values of the model in service, one entry per row, as for
            one member of a ``Pool``.
        new: The same for its successor. pandas objects are joined by their index and columns.
        y: The true label or value of each row, to tell harmful flips from helpful ones.
        noise: Reruns of the strategy that was shipped, as a pool, its ``stability`` or the
            ``noise`` of that. It may also be the average fraction of decisions on which two such
            reruns differ, but a number does not say how much pairs of reruns vary, so it detects
            only larger changes.
        by: A group for each row, such as a region, to break the flips down by.
        kind: What the predictions hold, as for a ``Pool``. It is inferred if unambiguous.
        classes: The label of each column of probabilities.
        ids: A name for each row.
        threshold: The score at or above which a decision is positive. By default, that of the
            reruns in ``noise``.
        positive: The positive class. By default, that of the reruns in ``noise``.
        metric: What both models are scored by, given ``y``: a scikit-learn scorer, its name, or a
            function of the true and the predicted values.
        tolerance: For regression, a row counts as flipped if its prediction moves by more than
            this fraction of its old value.
        max_rate: The largest flip rate that ``gate`` passes, overall and in each group.
        max_drop: The largest fall in score that ``gate`` passes, in the metric's units. With
            ``max_rate`` and ``y``, the default is a tenth of the old score's distance from a
            perfect one. Only a fall that is measurably larger fails.

    Returns:
        The flip rate with its 95% interval, the flipped rows, the comparison with the noise, both
        scores, and whether any limits were kept.

    Raises:
        InputError: If ``old`` or ``new`` is not an array of predictions, if the two differ in their
            rows or in how they write their labels, or if the noise was measured on another kind of
            prediction or at another threshold.

    Examples:
        >>> flips(["a", "a", "b", "b"], ["a", "b", "b", "a"], y=["a", "a", "b", "a"]).negative_rate
        0.25
    """
    check_predictions(old, "The old predictions")
    check_predictions(new, "The new predictions")
    reruns = noise if isinstance(noise, Pool | Stability) else None
    if reruns is not None and positive is None:
        positive = reruns.positive
    pair = Pool([old, new], y, kind, classes, ["old", "new"], ids, positive=positive)
    if reruns is not None and threshold is None and pair.kind != "labels":
        threshold = reruns.threshold
    groups = frames.align_by_id(by, pair.ids, frames.is_labelled(old))
    pair, limits = pair.using(threshold, metric=metric), Limits(max_rate, max_drop)
    if limits and isfunction(metric) and not metric.__module__.startswith("sklearn."):
        cause = "A gate must know whether a higher score is better, and a function does not say."
        raise InputError(cause, "Wrap it in scikit-learn's make_scorer, with greater_is_better.")
    return flips_of(pair, noise, groups, tolerance=tolerance, limits=limits)


def flips_of(
    pair: Pool,
    noise: NoiseLike | None,
    by: ArrayLike | None,
    decisions: Array | None = None,
    *,
    tolerance: float | None = None,
    limits: Limits | None = None,
) -> Flips:
    """``flips``, given the old and the new predictions as a pool of two."""
    if pair.kind == "labels":
        _check_labels(pair)
    if tolerance is not None:
        _check_tolerance(tolerance, pair)
    own_decisions = decisions  # The caller gives them if the two models have their own thresholds.
    if decisions is None and pair.decision_rule.decides:
        decisions = pair.decisions()
    by_row, columns = _compare_rows(pair, decisions, tolerance)
    by_class = None
    if decisions is not None and pair.kind != "multilabel":
        by_class = _break_down("class", columns.get("truth", columns["old"]), by_row)
    shown = np.argsort(-by_row["rmse"], kind="stable")
    shown = shown[by_row["rate"][shown]] if "rate" in by_row else shown[:_MAX_MOVED_ROWS]
    if by is not None:
        columns["group"] = _group_labels(by, pair.n_rows)

    values = {name: float(rows.mean()) for name, rows in by_row.items()}
    groups = pair.group_codes()
    intervals = {name: _interval(rows, groups) for name, rows in by_row.items()}
    headline = "rate" if pair.decision_rule.decides else "rmse"
    baseline, findings = (None, []) if noise is None else _resolve_noise(noise, pair)
    limit, exceeds = None, None
    if baseline is not None:
        one_way = net_share(*(pair.outputs() if decisions is None else decisions))
        limit = baseline.limit_for(one_way)
        exceeds = baseline.is_exceeded_by(values[headline], intervals[headline], one_way)
    if exceeds:
        findings.append(_EXCEEDS_NOISE)
    scorer = None if pair.target is None else pair_scorer(pair, own_decisions)
    scores = None if scorer is None else _score_change(scorer, findings)
    gate = None
    if limits:  # A limit that the user has set on the score is never skipped.
        checked = scorer if scores or limits.max_drop is not None else None
        gate = gate_of(limits, by_row.get("rate"), checked, columns.get("group"))
    if scores is not None:
        intervals["score_change"] = scores.interval(intervals["rmse"].resampled)
    return Flips(
        kind=pair.kind,
        n_rows=pair.n_rows,
        flipped=len(shown) if "rate" in by_row else None,
        rate=values.get("rate"),
        negative_rate=values.get("negative_rate"),
        positive_rate=values.get("positive_rate"),
        rmse=values["rmse"],
        tolerance=tolerance,
        metric=scores.measure.name if scores else None,
        old_score=scores.old if scores else None,
        new_score=scores.new if scores else None,
        score_change=scores.new - scores.old if scores else None,
        gate=gate,
        noise=baseline,
        noise_limit=limit,
        exceeds_noise=exceeds,
        rows=Table({name: np.asarray(column)[shown] for name, column in columns.items()}),
        by_class=by_class,
        by_group=None if by is None else _break_down("group", columns["group"], by_row),
        intervals=intervals,
        findings=(*pair.findings, *findings),
    )


def _compare_rows(
    pair: Pool, decisions: Array | None, tolerance: float | None
) -> tuple[dict[str, Array], dict[str, Any]]:
    """Each statistic's value on each row, and the columns by which a row is shown."""
    squares = [np.square(b - a, dtype=float).sum(axis=1) for _, (a, b) in narrow_blocks(pair)]
    moved = np.sqrt(np.concatenate(squares) / max(1, len(pair.classes)))
    by_row = {"rmse": moved}
    columns: dict[str, Any] = {"id": pair.ids}
    if decisions is not None:
        by_row["rate"] = _differ(*decisions)
        columns |= {"old": _decode(pair, decisions[0]), "new": _decode(pair, decisions[1])}
        if (truth := true_decisions(pair)) is not None:
            was_wrong, is_wrong = (_differ(made, truth) for made in decisions)
            by_row["negative_rate"] = is_wrong & ~was_wrong
            by_row["positive_rate"] = was_wrong & ~is_wrong
            columns |= {"truth": _decode(pair, truth), "negative": by_row["negative_rate"]}
    else:
        old, new = pair.outputs()[..., 0]
        columns |= {"old": old, "new": new}
        if tolerance is not None:
            by_row["rate"] = moved > (tolerance + _ROUNDING) * np.abs(old)
    return by_row, columns


def _check_tolerance(tolerance: float, pair: Pool) -> None:
    if pair.decision_rule.decides:
        cause = "A tolerance is for regression values, and these predictions make decisions."
        raise InputError(cause, f"Leave out {option('tolerance')}, or any threshold.")
    if not 0 <= tolerance < np.inf:
        raise InputError(f"The tolerance is {tolerance}.", "Give a fraction, such as 0.05 for 5%.")


def _score_change(scorer: Scorer, findings: list[Finding]) -> ScoreChange | None:
    """A metric that is undefined on these rows does not stop the flips from being counted."""
    try:
        return ScoreChange.of(scorer.overall)
    except InputError as error:
        findings.append(Finding("not_scored", error.cause, error.remedy))
        return None


def _check_labels(pair: Pool) -> None:
    """Refuse labels that would flip only because of how they are written."""
    used = np.array([np.bincount(d, minlength=len(pair.classes)) > 0 for d in pair.decisions()])
    if used.sum(axis=1).min() > 1 and not used.all(axis=0).any():
        old, new = (format_list(np.array(pair.classes, object)[row].tolist()) for row in used)
        raise InputError(f"The old labels are {old}, and the new {new}.", "Use the same in both.")
    check_spellings(pair.classes, "The predictions or the truth")


def _differ(first: Array, second: Array) -> Array:
    return np.asarray((first != second).reshape(len(first), -1).any(axis=1))


def _decode(pair: Pool, decisions: Array) -> Array:
    """Convert encoded decisions back to their labels."""
    if pair.kind == "values":
        return np.where(decisions, "at or above", "below")
    labels = np.array(pair.classes, object)
    if pair.kind == "multilabel":
        return np.array([", ".join(map(str, labels[row > 0])) for row in decisions])
    return np.asarray(labels[decisions])


def _group_labels(by: ArrayLike, rows: int) -> Array:
    groups = np.asarray(by)
    if groups.shape != (rows,):
        raise InputError(f"The groups have shape {groups.shape}.", f"Give {rows:,}, one per row.")
    return np.where(is_missing(groups), "", groups.astype(object))


def _interval(rows: Array, groups: Array | None) -> Interval:
    return Estimate(rows.astype(float)).interval(groups, is_fraction=rows.dtype == bool)


def _break_down(heading: str, labels: Array, by_row: dict[str, Array]) -> Table:
    """The mean of each statistic over the rows with each label, with the most changed first."""
    names, codes = unique_labels(labels)
    sizes, headline = np.bincount(codes), "rate" if "rate" in by_row else "rmse"
    parts = np.split(by_row[headline][np.argsort(codes, kind="stable")], np.cumsum(sizes)[:-1])
    low, high = np.transpose([[*_interval(part, None)] for part in parts])
    means = {name: np.bincount(codes, rows) / sizes for name, rows in by_row.items()}
    columns = {heading: np.array(names, object), "rows": sizes, headline: means[headline]}
    columns |= {"low": low, "high": high} | means
    order = sorted(range(len(names)), key=lambda i: (-means[headline][i], str(names[i])))
    return Table({name: column[order] for name, column in columns.items()})


def _resolve_noise(noise: NoiseLike, pair: Pool) -> tuple[Noise, list[Finding]]:
    """The noise, measured as the pair's change is, and findings about reruns that were left out."""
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
        findings = [finding for finding in noise.findings if finding.code in EXCLUSION_CODES]
        noise = noise.noise
    if not isinstance(noise, Noise):
        noise = Noise.from_number(noise, measure)
    if noise.measure != measure:
        raise InputError(
            f"The noise is measured by {noise.measure}, and the change by {measure}.",
            "Give both the same kind of prediction, and the same threshold.",
        )
    return noise, findings
