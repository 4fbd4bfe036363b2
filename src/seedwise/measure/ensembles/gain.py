"""Would an ensemble pay, and of how many?

Intervals allow for the sampling of rows, and take the members as given.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from seedwise.core.confidence import ALPHA
from seedwise.core.decisions import Threshold
from seedwise.core.pool import Pool
from seedwise.core.results import Finding, Interval, Table
from seedwise.core.types import Array, Label
from seedwise.display.text import humanise, percent
from seedwise.measure.ensembles.averages import Averages
from seedwise.measure.ensembles.bounds import bounds
from seedwise.measure.ensembles.competence import competence
from seedwise.measure.ensembles.curve import enough, mean_curve, vote_curve
from seedwise.measure.ensembles.record import Gain
from seedwise.measure.ensembles.votes import Tally, Votes, normalise_weights
from seedwise.measure.intervals import Estimate, Statistic
from seedwise.measure.membership import Membership
from seedwise.measure.metrics import off_centre_measure

_WORTH_HAVING = 0.02  # The least share of the error that an ensemble must remove.
_HARM = 0.02  # The least fall in a class's recall that is worth naming.


def ensemble_gain(
    pool: Pool,
    weights: Any = None,
    *,
    threshold: Threshold | None = None,
    positive: Label | None = None,
) -> Gain:
    """Measure what an ensemble of the members would gain, and how large it should be.

    Args:
        weights: One number a member, or a mapping from names. By default the members that count
            are equal, and copies and collapsed runs have no weight.

    >>> gain = ensemble_gain(Pool([[1, 0, 0], [0, 1, 0], [0, 0, 1]], [0, 0, 0]))
    >>> round(gain.error, 2), gain.vote_error, gain.eir
    (0.33, 0.0, 1.0)
    """
    return gain_of(Membership.of(pool.using(threshold, positive)), weights)


def gain_of(membership: Membership, weights: Any = None) -> Gain:
    if measure := off_centre_measure(membership.whole):
        unscored = membership.whole.using()
        unscored.y = unscored.target = None
        gain = gain_of(replace(membership, whole=unscored), weights)
        message = (
            f"The gain in score is known for squared errors, and this pool is scored by "
            f"{humanise(measure.name)}, so only the gain in steadiness was measured."
        )
        finding = Finding("gain_not_scored", message, "combine scores the mean by that metric.")
        return replace(gain, findings=(*gain.findings, finding))
    pool, equal = membership.pool, normalise_weights(membership.pool, None)
    own = even = _Ensemble.of(pool, equal)
    shares, findings = membership.expand(equal), membership.findings
    if weights is not None:
        shares = normalise_weights(membership.whole, weights)
        own, findings = _Ensemble.of(membership.whole, shares), membership.findings_for(shares)

    ballots = own.ballots
    figures, more = own.figures(), dict[str, Any]()
    if own.averages and own.averages.calibration:
        more["calibration_error"], more["ensemble_calibration_error"] = own.averages.calibration
    if ballots and own.tally and pool.y is not None:
        found = competence(own.tally, ballots.n_units, figures["error"][1].resampled)
        figures["slack"] = (found.slack, found.interval)
        more |= {
            "competence": found.curve,
            "bounds": bounds(ballots, own.tally, own.weights, found.slack),
        }
    curve = even.curve()
    if pool.y is not None and (len(pool) > 2 or ballots is None):
        more["recommended"] = enough(curve) if even.pays() else 1
        more["hurt"] = even.hurt()
    more |= {name: value for name, (value, _) in figures.items()}
    return Gain(
        **more,
        decides=ballots is not None,
        per_label=pool.kind == "multilabel",
        varied=pool.varied,
        members=pool.members,
        weights=shares,
        weighted=not np.allclose(shares, membership.expand(equal), rtol=1e-9, atol=0),
        curve=curve,
        rows=Table({"id": pool.ids, **own.uncertainty()}),
        intervals={name: interval for name, (_, interval) in figures.items()},
        findings=(*findings, *_findings(pool, more.get("slack"), curve)),
    )


@dataclass(frozen=True)
class _Ensemble:
    """The pool under one weighting: as a vote if it decides, and as a mean unless it is labels."""

    pool: Pool
    weights: Array
    ballots: Votes | None
    tally: Tally | None
    averages: Averages | None

    @classmethod
    def of(cls, pool: Pool, weights: Array) -> Self:
        ballots = Votes.of(pool) if pool.decision_rule.decides else None
        tally = None if ballots is None else Tally.of(ballots, weights)
        averages = None if pool.kind == "labels" else Averages.of(pool, weights)
        return cls(pool, weights, ballots, tally, averages)

    def figures(self) -> dict[str, Statistic]:
        means, units = self.averages.rows if self.averages else {}, self.pool.group_codes()
        figures: dict[str, Statistic] = {
            name: _figure(means[name], units, share=name == "averaged_error")
            for name in ("member_loss", "ensemble_loss", "diversity", "averaged_error")
            if name in means
        }
        rows, units = self._errors()
        figures |= {
            name: _figure(r, units, share=self.tally is not None) for name, r in rows.items()
        }
        if "error" in rows and rows["error"].any():
            error, der = figures["error"][0], _per_error(rows["disagreement"], rows["error"])
            low, high = eir = _per_error(
                rows["error"] - rows["vote_error"], rows["error"]
            ).plain_interval(units)
            if not rows["vote_error"].any():  # No spread is seen, though more rows might show some.
                low = 1 - figures["vote_error"][1].high / error
            figures["eir"] = (
                1 - figures["vote_error"][0] / error,
                Interval(low, min(high, 1), eir.resampled),
            )
            figures["der"] = figures["disagreement"][0] / error, der.size_interval(units)
        return figures

    def pays(self) -> bool:
        eir = self.figures().get("eir")
        return eir is not None and eir[0] >= _WORTH_HAVING and eir[1].low > 0

    def hurt(self) -> tuple[Label, ...]:
        """A vote can win overall by giving up on a rare class."""
        if self.ballots is None or self.ballots.truth is None or self.tally is None:
            return ()
        truth, harm = self.ballots.truth.astype(np.intp), self.tally.lost - self.tally.wrong
        net, gross = np.bincount(truth, harm), np.sqrt(np.bincount(truth, harm**2))
        clear = net > np.maximum(ndtri(1 - ALPHA / len(net)) * gross, _HARM * np.bincount(truth))
        by_class = self.pool.kind not in ("multilabel", "values")
        names = self.pool.classes if by_class else ("negative", "positive")
        return tuple(names[place] for place in np.flatnonzero(clear).tolist())

    def curve(self) -> Table:
        if self.ballots and self.tally:
            return vote_curve(self.ballots, self.tally, self.averages)
        assert self.averages is not None
        return mean_curve(self.averages, len(self.pool))

    def uncertainty(self) -> dict[str, Array]:
        if self.averages is None:
            assert self.tally is not None
            return {"disputed": self.tally.entropy}
        if self.pool.kind == "values":
            return {"disputed": self.averages.rows["diversity"]}
        return {name: self.averages.rows[name] for name in ("total", "shared", "disputed")}

    def _errors(self) -> tuple[dict[str, Array], Array | None]:
        """Each question's part in the headline figures, and its independent unit."""
        if self.ballots and self.tally:
            known = {"error": self.tally.wrong, "vote_error": self.tally.lost}
            rows = {"disagreement": self.tally.split} | ({} if self.pool.y is None else known)
            return rows, self.ballots.units
        assert self.averages is not None
        means = self.averages.rows
        rows = {"disagreement": 2 * means["diversity"]}
        if self.pool.y is not None:
            rows |= {"error": means["member_loss"], "vote_error": means["ensemble_loss"]}
        return rows, self.pool.group_codes()


def _figure(rows: Array, units: Array | None, *, share: bool) -> Statistic:
    estimate = Estimate(rows)
    return estimate.value, (estimate.share_interval if share else estimate.size_interval)(units)


def _per_error(rows: Array, errors: Array) -> Estimate:
    return Estimate(rows).over(Estimate(errors))


def _findings(pool: Pool, slack: float | None, curve: Table) -> list[Finding]:
    findings = []
    if slack:
        unit = "labels" if pool.kind == "multilabel" else "rows"
        message = f"The vote misses competence by {percent(slack)} of {unit}."
        advice = "Theorems 1 to 4 need it. The bounds with slack hold without it."
        findings.append(Finding("not_competent", message, advice))
    if pool.y is not None and np.isnan(curve["error"][-1]):
        message = f"From these {len(pool)} members, a larger vote's error cannot be estimated well."
        findings.append(Finding("estimate_withheld", message, "Train more, and measure it."))
    return findings
