"""What an ensemble gains, as a result and in plain sentences."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seedwise.core.results import UNEXPORTED, Plotted, Record, Table
from seedwise.core.types import Array
from seedwise.core.words import number, percent

_SHOWN_SIZE = 5


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Gain(Record, Plotted):
    """What the members gain by answering together. Whatever does not apply is None.

    Where rows are decided, errors are shares of decisions and the ensemble is a plurality vote. For
    regression values they are squared errors, and the ensemble is the mean.

    Attributes:
        error, vote_error: The average member's, and the ensemble's with ties split evenly.
        disagreement: The chance that two members, drawn with replacement, decide differently; or
            their mean squared difference.
        eir, der: ``1 - vote_error / error`` and ``disagreement / error``.
        slack, competence: How far the vote is from competent, and the curve that shows it.
        bounds: Each bound's ``value``, or NaN where what it ``needs`` is not met.
        curve: ``error`` and ``flip_rate`` (or ``rmse``) by ``size``, for equal weights. Estimates
            are marked, and are NaN where they would be unreliable.
        recommended: The smallest size with most of the gain; 1 if there is none worth having.
        member_loss, ensemble_loss, diversity: The Brier score or squared error of the average
            member is exactly that of the members' mean plus their diversity.
        averaged_error: The error of the mean of the probabilities, in place of a vote.
        calibration_error, ensemble_calibration_error: The average member's, and their mean's.
        rows: Each row's ``total`` entropy: what members are unsure of alike (``shared``), and what
            they disagree on (``disputed``). Hard labels and values show only the last, as the
            entropy of the votes or as variance.
    """

    error: float | None = None
    vote_error: float | None = None
    disagreement: float
    eir: float | None = None
    der: float | None = None
    slack: float | None = None
    recommended: int | None = None
    member_loss: float | None = None
    ensemble_loss: float | None = None
    diversity: float | None = None
    averaged_error: float | None = None
    calibration_error: float | None = None
    ensemble_calibration_error: float | None = None
    decides: bool
    weights: Array
    bounds: Table | None = None
    competence: Table | None = None
    curve: Table
    rows: Table = field(metadata=UNEXPORTED)

    @property
    def answer(self) -> str:
        """Whether an ensemble would pay, in one sentence."""
        show, what = (percent, "error") if self.decides else (number, "squared error")
        if self.disagreement == 0:
            return "The members answer alike, so an ensemble of them would change nothing."
        if self.error is None or self.recommended is None:
            unknown = "the truth" if self.error is None else "a third member, to break ties"
            return f"{self._steadier}; whether they would cut the {what} needs {unknown}."
        start = show(self.curve["error"][0])
        if self.recommended == 1:
            return f"An ensemble would barely help the {what} of {start}, but {self._steadier}."
        at = self._at(self.recommended)
        how = "an estimated" if at["error_estimated"] else "about"
        more = (
            "more might cut it further" if np.isnan(self.curve["error"][-1]) else "more adds little"
        )
        change = f"from {start} to {how} {show(at['error'])}"
        return f"{at['size']} members would cut the {what} {change}; {more}."

    @property
    def verdict(self) -> list[str]:
        sentences = [self.answer]
        if self.error is None and self.decides and self.disagreement:
            sentences.append(
                f"Two members disagree on {percent(self.disagreement)} of decisions. So their mean "
                f"error is at least {percent(self.disagreement / 2)}, and a vote removes at most "
                f"{100 * self.disagreement:.2g} points of it. Mistakes that they share do not show."
            )
        if self.eir is not None and self.vote_error is not None and self.disagreement:
            low, high = map(percent, self.intervals["eir"])
            whole = "vote" if self.decides else "mean"
            left = (percent if self.decides else number)(self.vote_error)
            sentences.append(
                f"The {whole} of these {np.count_nonzero(self.weights)} has an error of {left}: it "
                f"removes {percent(self.eir)} of the average member's ({low} to {high})."
            )
        return sentences

    @property
    def _steadier(self) -> str:
        name, what, show = (
            ("flip_rate", "flips", percent) if self.decides else ("rmse", "moves", number)
        )
        at = self._at(_SHOWN_SIZE)
        how = "an estimated" if at["flips_estimated"] else "about"
        change = f"from {show(self.curve[name][0])} to {how} {show(at[name])}"
        return f"{at['size']} members would cut the {what} between retrains {change}"

    def _at(self, size: int) -> dict[str, Any]:
        return next(row for row in self.curve if row["size"] >= size)
