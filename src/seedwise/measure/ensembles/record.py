"""What an ensemble gains, as a result and in plain sentences."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from seedwise.core.results import UNEXPORTED, Plotted, Record, Table
from seedwise.core.types import Array, Label
from seedwise.display.text import format_list, number, percent
from seedwise.measure.stability import SAMPLES_ROWS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN_SIZE = 5
_HARM, _FLAT, _LITTLE = 0.05, 0.1, 0.25  # Each is a share of an error.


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
        hurt: The classes that an equal vote gets wrong measurably more often than one member does.
        member_loss, ensemble_loss, diversity: The Brier score or squared error of the average
            member is exactly that of the members' mean plus their diversity.
        averaged_error: The error of the mean of the probabilities, in place of a vote.
        calibration_error, ensemble_calibration_error: The average member's, and their mean's.
        rows: Each row's ``total`` entropy: what members are unsure of alike (``shared``), and what
            they disagree on (``disputed``). Hard labels and values show only the last, as the
            entropy of the votes or as variance.
        per_label: Whether the pool is multi-label, so that errors and flips are shares of single
            labels. ``stability`` counts whole rows, which flip if any of their labels does.
        varied: What differs between the members. If they are samples of one table, the curve's
            flips are for new samples of it: a change in the table moves all members together.
        members: The members that count, of which ``curve`` is made.
        weights, weighted: Each member's share in the other figures, and whether those shares are
            other than equal ones for the members that count.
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
            return "The members answer alike, so an ensemble of them would change nothing."
        if any(finding.code == "gain_not_scored" for finding in self.findings):
            return f"{self._steadier}; their gain in score was not measured."
        if self.error is None:
            return (
                f"{self._steadier}; whether they would cut the {self.error_name} needs the truth."
            )
        if self.recommended is None:
            return f"{self._steadier}; whether a vote would cut the error needs a third member."
        start, whole = self.curve["error"][[0, len(self.members) - 1]]
        if self.recommended == 1 and whole > (1 + _HARM) * start:
            rise = f"from {percent(start)} to {percent(whole)}"
            return f"A vote would raise the {self.error_name} {rise}."
        if self.recommended == 1:
            helps = f"barely help the {self.error_name} of {self._shown(start)}"
            return f"An ensemble would {helps}, but {self._steadier}."
        at = self._at(self.recommended)
        how = "an estimated" if at["error_estimated"] else "about"
        change = f"from {self._shown(start)} to {how} {self._shown(at['error'])}"
        more = "more adds little" if self._settled(at["error"]) else "more may cut it further"
        cost = f", but {format_list(self.hurt)} would be missed more often" if self.hurt else ""
        return f"{at['size']} members would cut the {self.error_name} {change}{cost}; {more}."

    @property
    def verdict(self) -> list[str]:
        weighted, lead = ("weighted ", "With equal weights: ") if self.weighted else ("", "")
        sentences, count = [lead + self.answer], int(np.count_nonzero(self.weights))
        if not self.disagreement:
            return sentences
        if self.error is None and self.decides:
            unit = "single labels" if self.per_label else "decisions"
            sentences.append(
                f"Two members disagree on {percent(self.disagreement)} of {unit}. So their mean "
                f"error is at least {percent(self.disagreement / 2)}, and a vote removes at most "
                f"{100 * self.disagreement:.2g} points of it. Mistakes that they share do not show."
            )
        if self.error and self.vote_error is not None and (count > 2 or not self.decides):
            low, high = (f"{end:.0%}" for end in self.intervals["eir"])
            change = f"from {self._shown(self.error)} to {self._shown(self.vote_error)}"
            sentences.append(
                f"The {weighted}{'vote' if self.decides else 'mean'} of these {count} takes the "
                f"{self.error_name} {change}: an improvement of {self.eir:.0%} ({low} to {high})."
            )
        if self.averaged_error is not None:
            error = percent(self.averaged_error)
            mean = f"The {weighted}mean of their probabilities"
            sentences.append(f"{mean} has an {self.error_name} of {error}.")
        return sentences

    @property
    def error_name(self) -> str:
        """What ``error`` measures, in words."""
        return f"error{self._unit}" if self.decides else "squared error"

    @property
    def change_name(self) -> str:
        """What the curve's ``flip_rate`` or ``rmse`` measures, in words."""
        runs = "reruns on the same table" if self.varied in SAMPLES_ROWS else "retrains"
        return f"{'flips' if self.decides else 'moves'}{self._unit} between {runs}"

    @property
    def _unit(self) -> str:
        return " per label" if self.per_label else ""

    def _shown(self, error: float) -> str:
        return percent(error) if self.decides else number(error)

    def _settled(self, error: float) -> bool:
        """Whether little is left to gain. A vote's estimates are trusted once its curve is flat."""
        errors, count = self.curve["error"], len(self.members)
        flat = not self.decides or errors[(count - 1) // 2] <= (1 + _FLAT) * errors[count - 1]
        return bool(flat and errors[-1] >= (1 - _LITTLE) * error)

    @property
    def _steadier(self) -> str:
        name, show = ("flip_rate", percent) if self.decides else ("rmse", number)
        at = self._at(_SHOWN_SIZE)
        how = "an estimated" if at["flips_estimated"] else "about"
        change = f"from {show(self.curve[name][0])} to {how} {show(at[name])}"
        return f"{at['size']} members would cut the {self.change_name} {change}"

    def _at(self, size: int) -> dict[str, Any]:
        return next(row for row in self.curve if row["size"] >= size)

    def _draw(self, ax: "Axes") -> None:
        from seedwise.measure.ensembles.plots import sizes

        sizes(self, ax)
