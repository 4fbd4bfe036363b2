"""What an anchor saved in flips, what it cost in loss, and what other budgets would give."""

import numpy as np

from seedwise.core.results import Plotted, Record, Table
from seedwise.display import plots as style
from seedwise.display.plots import ACCENT, BLUE, GREY, INK, Axes
from seedwise.display.text import number, percent


class Anchoring(Record, Plotted):
    """The trade that an anchored student made, against this month's plain retrain.

    A *change* is the fraction of rows that are decided otherwise than by the old model. For
    regression without a threshold, it is the mean absolute difference from the old model. Changes
    are measured on the hold-out, or else on synthetic rows, where all models differ more.

    Attributes:
        loss_budget: The fraction by which the loss was allowed to exceed a plain retrain's.
        loss_paid: The fraction by which it is estimated to. It is negative for a lower loss.
        flips_saved: The fraction of a plain retrain's change that the student avoids.
        change: The student's change.
        plain_change: A plain retrain's change.
        decides: Whether a change counts decisions.
        synthetic: Whether changes were measured on synthetic rows.
        weight: The old model's weight in the student's targets, near the decision boundary.
        curve: For each ``weight`` from 0 to 1, the ``change`` and ``loss_paid`` of the targets. A
            student lies a little above the curve, as it cannot follow its targets exactly.
        intervals: Empty.
        findings: Empty. The student has them.
    """

    loss_budget: float
    loss_paid: float
    flips_saved: float
    change: float
    plain_change: float
    decides: bool
    synthetic: bool
    weight: float
    curve: Table

    @property
    def verdict(self) -> list[str]:
        rows = "synthetic rows" if self.synthetic else "the hold-out"
        if self.decides:
            own, plain = percent(self.change), percent(self.plain_change)
            moved = (
                f"On {rows}, the student changes {own} of the old model's decisions, and a "
                f"plain retrain {plain}."
            )
        else:
            own, plain = number(self.change), number(self.plain_change)
            moved = (
                f"On {rows}, the student moves the old predictions by {own}, and a plain "
                f"retrain by {plain}."
            )
        side = "above" if self.loss_paid > 0 else "below"
        paid = f"{percent(abs(self.loss_paid))} {side} a plain retrain's"
        return [
            moved,
            f"The student's loss is estimated at {paid}; the budget is "
            f"{percent(self.loss_budget)}, and the old model's weight {self.weight:.2f}.",
        ]

    def _draw(self, ax: Axes) -> None:
        shown = self.curve["loss_paid"] <= max(self.loss_paid, self.loss_budget, 0) + 0.05
        shown[:2] = True
        paid, change = (np.asarray(self.curve[name])[shown] for name in ("loss_paid", "change"))
        ax.plot(paid, change, color=BLUE, label="targets, by the old model's weight")
        ax.scatter(0, self.plain_change, color=INK, zorder=3, label="plain retrain")
        ax.scatter(self.loss_paid, self.change, color=ACCENT, zorder=3, label="student")
        ax.axvline(self.loss_budget, color=GREY, ls=":", label="budget")
        ax.set_ylim(0, 1.1 * max(self.plain_change, self.change, change.max()) or 1)
        ax.set_xlabel("loss, against a plain retrain's")
        ax.set_ylabel("old decisions that change" if self.decides else "mean move of a prediction")
        style.use_percent_ticks(ax.xaxis)
        if self.decides:
            style.use_percent_ticks(ax.yaxis)
        ax.legend(frameon=False, fontsize=9)
        style.style_axes(ax)
