"""Measure whether an ensemble of the members would pay, and how large it should be."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from seedwise.core.confidence import ALPHA
from seedwise.core.decisions import Threshold
from seedwise.core.pool import Pool
from seedwise.core.results import Finding, Interval, Table
from seedwise.core.types import Array, Label
from seedwise.display.text import humanise, percent
from seedwise.measure.ensembles.averages import Averages
from seedwise.measure.ensembles.bounds import bounds, competence
from seedwise.measure.ensembles.curve import mean_curve, recommend_size, vote_curve
from seedwise.measure.ensembles.result import Gain
from seedwise.measure.ensembles.votes import Tally, Votes, Weights, normalise_weights
from seedwise.measure.intervals import Estimate, Statistic
from seedwise.measure.membership import Membership
from seedwise.measure.metrics import off_centre_measure

_MIN_IMPROVEMENT = 0.02  # An ensemble is recommended if it removes this fraction of the error.
_MIN_RECALL_LOSS = 0.02  # A smaller fall in a class's recall is not reported.


def ensemble_gain(
    pool: Pool,
    weights: Weights | None = None,
    *,
    threshold: Threshold | None = None,
    positive: Label | None = None,
) -> Gain:
    """Measure what an ensemble of the members would gain, and how large it should be.

    The ensemble is a plurality vote of the members' decisions, or for regression without a
    threshold, their mean. Its improvement rate is ``eir = 1 - vote_error / error``, where ``error``
    is the average member's. Intervals allow for the sampling of rows, with the members held fixed.

    Args:
        pool: The members' predictions. Without the truth, only the gain in stability is measured.
        weights: One number a member, or a mapping from their names. By default the weights are
            equal, except that copies and collapsed runs get none.
        threshold: The score at or above which a decision is positive. By default, the pool's.
        positive: The positive class. By default, the pool's.

    Returns:
        The errors before and after ensembling, bounds on them, and their curve by ensemble size.

    Raises:
        InputError: If the weights are negative, all zero or not one per member, or if the threshold
            or the positive class does not suit the predictions.

    Examples:
        >>> gain = ensemble_gain(Pool([[1, 0, 0], [0, 1, 0], [0, 0, 1]], [0, 0, 0]))
        >>> round(gain.error, 2), gain.vote_error, gain.eir
        (0.33, 0.0, 1.0)
    """
    return gain_of(Membership.of(pool.using(threshold, positive)), weights)


def gain_of(membership: Membership, weights: Weights | None = None) -> Gain:
    """``ensemble_gain``, given the members that count."""
    if measure := off_centre_measure(membership.whole):
        unlabelled = copy.copy(membership.whole)
        unlabelled.y = unlabelled.target = None
        gain = gain_of(replace(membership, whole=unlabelled), weights)
        message = (
            f"The gain in score is known only for squared errors, and this pool is scored by "
            f"{humanise(measure.name)}, so only the gain in stability was measured."
        )
        advice = "Use seedwise.combine to score the members' mean by that metric."
        return replace(gain, findings=(*gain.findings, Finding("gain_not_scored", message, advice)))
    pool, equal = membership.pool, normalise_weights(membership.pool, None)
    weighted = uniform = _WeightedPool(pool, equal)
    all_weights = membership.expand(equal)
    if weights is not None:
        all_weights = normalise_weights(membership.whole, weights)
        weighted = _WeightedPool(membership.whole, all_weights)

    statistics, fields = weighted.statistics(), dict[str, Any]()
    if weighted.averages and (calibration := weighted.averages.calibration):
        fields["calibration_error"], fields["ensemble_calibration_error"] = calibration
    if weighted.tally and pool.y is not None:
        resampled = statistics["error"][1].resampled
        fields["competence"], statistics["slack"] = competence(weighted.tally, resampled)
        fields["bounds"] = bounds(weighted.tally, weighted.weights, statistics["slack"][0])
    curve = uniform.curve()
    if pool.y is not None and (len(pool) > 2 or uniform.tally is None):
        fields["recommended"] = recommend_size(curve) if uniform.is_worthwhile() else 1
        fields["hurt"] = uniform.harmed_classes()
    fields |= {name: value for name, (value, _) in statistics.items()}
    return Gain(
        **fields,
        decides=pool.decision_rule.decides,
        per_label=pool.kind == "multilabel",
        varied=pool.varied,
        members=pool.members,
        weights=all_weights,
        weighted=not np.allclose(all_weights, membership.expand(equal), rtol=1e-9, atol=0),
        curve=curve,
        rows=Table({"id": pool.ids, **weighted.uncertainty()}),
        intervals={name: interval for name, (_, interval) in statistics.items()},
        findings=(
            *membership.findings_for(all_weights),
            *_findings(pool, fields.get("slack"), curve),
        ),
    )


class _WeightedPool:
    """A pool under one weighting. It has a vote if it decides, and a mean unless it is labels."""

    def __init__(self, pool: Pool, weights: Array) -> None:
        self.pool, self.weights = pool, weights
        self.tally = Tally.of(Votes.of(pool), weights) if pool.decision_rule.decides else None
        self.averages = None if pool.kind == "labels" else Averages.of(pool, weights)

    def statistics(self) -> dict[str, Statistic]:
        """The fields of ``Gain`` that are means over the rows, or ratios of such means."""
        means, groups = self.averages.rows if self.averages else {}, self.pool.group_codes()
        result: dict[str, Statistic] = {}
        for name in ("member_loss", "ensemble_loss", "diversity", "averaged_error"):
            if name in means:
                result[name] = _statistic(means[name], groups, is_fraction=name == "averaged_error")
        if tally := self.tally:
            groups, rows = tally.votes.groups, {"disagreement": tally.disagreement}
            if self.pool.y is not None:
                rows |= {"error": tally.error, "vote_error": tally.vote_error}
        else:
            rows = {"disagreement": 2 * means["diversity"]}
            if self.pool.y is not None:
                rows |= {"error": means["member_loss"], "vote_error": means["ensemble_loss"]}
        for name, values in rows.items():
            result[name] = _statistic(values, groups, is_fraction=tally is not None)
        if "error" in rows and rows["error"].any():
            error, (vote_error, vote_interval) = Estimate(rows["error"]), result["vote_error"]
            eir = Estimate(rows["error"] - rows["vote_error"]).over(error).t_interval(groups)
            # A vote that is never wrong has no standard error, though more rows might show errors.
            low = eir.low if vote_error else 1 - vote_interval.high / error.value
            interval = Interval(low, min(eir.high, 1), eir.resampled)
            result["eir"] = 1 - vote_error / error.value, interval
            der = Estimate(rows["disagreement"]).over(error).log_interval(groups)
            result["der"] = result["disagreement"][0] / error.value, der
        return result

    def is_worthwhile(self) -> bool:
        eir = self.statistics().get("eir")
        return eir is not None and eir[0] >= _MIN_IMPROVEMENT and eir[1].low > 0

    def harmed_classes(self) -> tuple[Label, ...]:
        """The classes whose recall the vote lowers. It can win overall by neglecting a rare one."""
        if self.tally is None or self.tally.votes.truth is None:
            return ()
        truth = self.tally.votes.truth.astype(np.intp)
        harm = self.tally.vote_error - self.tally.error
        total, error = np.bincount(truth, harm), np.sqrt(np.bincount(truth, harm**2))
        significant = total > ndtri(1 - ALPHA / len(total)) * error
        harmed = significant & (total > _MIN_RECALL_LOSS * np.bincount(truth))
        by_class = self.pool.kind not in ("multilabel", "values")
        names = self.pool.classes if by_class else ("negative", "positive")
        return tuple(names[code] for code in np.flatnonzero(harmed).tolist())

    def curve(self) -> Table:
        if self.tally:
            return vote_curve(self.tally, self.averages)
        assert self.averages is not None
        return mean_curve(self.averages, len(self.pool))

    def uncertainty(self) -> dict[str, Array]:
        """The columns of ``Gain.rows``."""
        if self.averages is None:
            assert self.tally is not None
            return {"disputed": self.tally.entropy}
        if self.pool.kind == "values":
            return {"disputed": self.averages.rows["diversity"]}
        return {name: self.averages.rows[name] for name in ("total", "shared", "disputed")}


def _statistic(rows: Array, groups: Array | None, *, is_fraction: bool) -> Statistic:
    mean = Estimate(rows)
    return mean.value, mean.interval(groups, is_fraction=is_fraction)


def _findings(pool: Pool, slack: float | None, curve: Table) -> list[Finding]:
    findings = []
    if slack:
        items = "labels" if pool.kind == "multilabel" else "rows"
        message = (
            f"The vote is not competent: its narrow losses outnumber its narrow wins by "
            f"{percent(slack)} of {items}."
        )
        advice = "Theorems 1 to 4 assume competence. The bounds with slack hold without it."
        findings.append(Finding("not_competent", message, advice))
    if pool.y is not None and np.isnan(curve["error"][-1]):
        message = f"From these {len(pool)} members, a larger vote's error cannot be estimated well."
        findings.append(Finding("estimate_withheld", message, "Train more members to measure it."))
    return findings
