"""The result of ``ensemble_gain``, and the sentences that describe it."""

from dataclasses import field
from typing import Any

import numpy as np

from seedwise.core.results import UNEXPORTED, Plotted, Record, Table
from seedwise.core.types import Array, Label
from seedwise.display.plots import Axes
from seedwise.display.text import format_list, number, percent
from seedwise.measure.ensembles.plots import plot_curve
from seedwise.measure.stability import ROW_SAMPLING_CAUSES

_EXAMPLE_SIZE = 5
_HARM = 0.05  # A vote does harm if it raises the error by more than this fraction.
_FLAT = 0.1  # A curve is flat if half the pool has at most this fraction more error than all of it.
_LITTLE = 0.25  # More members add little if they would remove less than this fraction of the error.


class Gain(Record, Plotted):
    """What the members would gain as an ensemble. A field that does not apply is None.

    If the pool makes decisions, the ensemble is a plurality vote, and errors are fractions of
    decisions. For regression without a threshold, it is the mean, and errors are squared errors.

    Attributes:
        error: The average member's error.
        vote_error: The ensemble's error, with tied votes split evenly.
        disagreement: The probability that two members, drawn with replacement, decide differently.
            For regression it is their mean squared difference.
        eir: The ensemble improvement rate, ``1 - vote_error / error``.
        der: The disagreement-error ratio, ``disagreement / error``.
        slack: The most by which the vote's narrow losses outnumber its equally narrow wins, as a
            fraction of the rows. The vote is competent if this is 0.
        recommended: The smallest size with most of the gain, or 1 if no gain is worth having.
        hurt: The classes that an equal vote gets wrong measurably more often than one member does.
        member_loss: The average member's Brier score or squared error. It is exactly
            ``ensemble_loss + diversity``.
        ensemble_loss: The Brier score or squared error of the members' mean.
        diversity: The members' mean squared distance from their mean.
        averaged_error: The error of the members' mean probabilities, in place of a vote.
        calibration_error: The average member's expected calibration error, in ten bins.
        ensemble_calibration_error: The same for the members' mean.
        decides: Whether the pool makes decisions, so that the ensemble is a vote.
        per_label: Whether the pool is multi-label, so that errors and flips are fractions of single
            labels. ``stability`` counts whole rows instead, which flip if any of their labels does.
        varied: What differs between the members. If each has its own sample of one table, the
            curve's flips are for new samples of that table. A change in the table itself moves all
            members together.
        members: The members that were counted, from which ``curve`` is made.
        weights: Each member's weight in all but ``curve``, ``recommended`` and ``hurt``.
        weighted: Whether those weights differ from equal ones for the counted members.
        bounds: Each bound's ``value``, which is NaN if the condition that it ``needs`` is not met.
        competence: The fractions of rows ``won`` and ``lost`` by a vote whose minority has at least
            the share ``t``. ``slack`` is read from this curve.
        curve: The ``error`` and ``flip_rate`` (or ``rmse``) of each ``size``, for equal weights.
            Estimates are marked, and are NaN where they would be unreliable.
        rows: Each row's ``total`` entropy, split into the members' mean entropy (``shared``) and
            the mutual information that their disagreement adds (``disputed``). Hard labels and
            regression values have only the last, as the entropy of the votes or as the variance.
        intervals: The 95% interval of each error, loss and ratio, by the name of its field.
        findings: Anything that needs attention, with advice.
    """

    error: float | None = None
    vote_error: float | None = None
    disagreement: float
    eir: float | None = None
    der: float | None = None
    slack: float | None = None
    recommended: int | None = None
    hurt: tuple[Label, ...] = ()
    member_loss: float | None = None
    ensemble_loss: float | None = None
    diversity: float | None = None
    averaged_error: float | None = None
    calibration_error: float | None = None
    ensemble_calibration_error: float | None = None
    decides: bool
    per_label: bool
    varied: str | None
    members: tuple[str, ...]
    weights: Array
    weighted: bool
    bounds: Table | None = None
    competence: Table | None = None
    curve: Table
    rows: Table = field(metadata=UNEXPORTED)

    @property
    def answer(self) -> str:
        """Whether an ensemble of equal members would pay, in one sentence."""
        if not self.curve["flip_rate" if self.decides else "rmse"][0]:
            return "The members predict alike, so an ensemble of them would change nothing."
        if any(finding.code == "gain_not_scored" for finding in self.findings):
            return f"{self._stability_gain}; their gain in score was not measured."
        if self.error is None:
            return f"{self._stability_gain}; measuring their {self.error_name} needs the truth."
        if self.recommended is None:
            return f"{self._stability_gain}; measuring a vote's error needs a third member."
        start, whole = self.curve["error"][[0, len(self.members) - 1]]
        if self.recommended == 1 and whole > (1 + _HARM) * start:
            rise = f"from {percent(start)} to {percent(whole)}"
            return f"A vote would raise the {self.error_name} {rise}."
        if self.recommended == 1:
            helps = f"barely help the {self.error_name} of {self._format_error(start)}"
            return f"An ensemble would {helps}, but {self._stability_gain}."
        at = self._curve_at(self.recommended)
        how = "an estimated" if at["error_estimated"] else "about"
        change = f"from {self._format_error(start)} to {how} {self._format_error(at['error'])}"
        more = "would add little" if self._has_levelled_off(at["error"]) else "may cut it further"
        cost = f", but {format_list(self.hurt)} would be missed more often" if self.hurt else ""
        return f"{at['size']} members would cut the {self.error_name} {change}{cost}; more {more}."

    @property
    def verdict(self) -> list[str]:
        weighted, lead = ("weighted ", "With equal weights: ") if self.weighted else ("", "")
        sentences, count = [lead + self.answer], int(np.count_nonzero(self.weights))
        if not self.disagreement:
            return sentences
        if self.error is None and self.decides:
            items = "single labels" if self.per_label else "decisions"
            sentences.append(
                f"Two members disagree on {percent(self.disagreement)} of {items}. So their mean "
                f"error is at least {percent(self.disagreement / 2)}, and a vote removes at most "
                f"{100 * self.disagreement:.2g} percentage points of it. Shared mistakes cannot "
                "be seen without the truth."
            )
        if self.error and self.vote_error is not None and (count > 2 or not self.decides):
            low, high = (f"{end:.0%}" for end in self.intervals["eir"])
            change = (
                f"from {self._format_error(self.error)} to {self._format_error(self.vote_error)}"
            )
            sentences.append(
                f"The {weighted}{'vote' if self.decides else 'mean'} of these {count} takes the "
                f"{self.error_name} {change}: an improvement of {self.eir:.0%} ({low} to {high})."
            )
        if self.averaged_error is not None:
            error = f"an {self.error_name} of {percent(self.averaged_error)}"
            sentences.append(f"The {weighted}mean of their probabilities has {error}.")
        return sentences

    @property
    def error_name(self) -> str:
        """What ``error`` measures, in words."""
        return f"error{self._per_label}" if self.decides else "squared error"

    @property
    def change_name(self) -> str:
        """What the curve's ``flip_rate`` or ``rmse`` measures, in words."""
        runs = "reruns on the same table" if self.varied in ROW_SAMPLING_CAUSES else "retrains"
        return f"{'flips' if self.decides else 'moves'}{self._per_label} between {runs}"

    @property
    def _per_label(self) -> str:
        return " per label" if self.per_label else ""

    def _format_error(self, error: float) -> str:
        return percent(error) if self.decides else number(error)

    def _has_levelled_off(self, error: float) -> bool:
        """Whether little is left to gain. A vote's estimates are trusted once its curve is flat."""
        errors, count = self.curve["error"], len(self.members)
        flat = not self.decides or errors[(count - 1) // 2] <= (1 + _FLAT) * errors[count - 1]
        return bool(flat and errors[-1] >= (1 - _LITTLE) * error)

    @property
    def _stability_gain(self) -> str:
        """A clause that says how much steadier a small ensemble would be."""
        name, show = ("flip_rate", percent) if self.decides else ("rmse", number)
        at = self._curve_at(_EXAMPLE_SIZE)
        how = "an estimated" if at["flips_estimated"] else "about"
        change = f"from {show(self.curve[name][0])} to {how} {show(at[name])}"
        return f"{at['size']} members would cut the {self.change_name} {change}"

    def _curve_at(self, size: int) -> dict[str, Any]:
        return next(row for row in self.curve if row["size"] >= size)

    def _draw(self, ax: Axes) -> None:
        labels = {} if self.error is None else {"error": self.error_name}
        if self.decides or not labels:  # A squared error and an RMSE cannot share an axis.
            labels["flip_rate" if self.decides else "rmse"] = self.change_name
        plot_curve(ax, self.curve, labels, self.recommended)
