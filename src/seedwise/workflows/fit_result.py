"""The result of ``seedwise fit``, and its summary in sentences."""

from dataclasses import field

from seedwise.core.causes import CAUSES
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Record, Table
from seedwise.display.text import humanise, number, percent, pluralise
from seedwise.io.runs import Run, RunSchema
from seedwise.measure.flips_result import Flips
from seedwise.measure.noise import Noise
from seedwise.ship.result import StrategyResult
from seedwise.ship.selection.select import Selection


class Fit(Record):
    """What was learnt from a table, and how well it does.

    Attributes:
        run: What is saved. Its model is a plain scikit-learn Pipeline that takes the raw table.
        shipment: The model that the strategy chose, and why.
        distance: The saved model's mean squared distance from the pool's mean, on the hold-out.
        noise: How much a rerun would change the saved model. Its ``varied`` says what would differ.
        plain_noise: How much the same kind of rerun would change a plain fit.
        change: The flips from the anchor to the saved model, on the hold-out.
        fresh_change: The flip rate, or the mean move, from the anchor to a plain retrain.
        contract: The columns, the task and the settings that are saved with the model.
        holdout: The saved model and the baselines, scored on the rows that guided the choice.
        test: The same on an independent test set, if one was given.
    """

    run: Run = field(metadata=UNEXPORTED)
    pool: Pool = field(metadata=UNEXPORTED)
    selection: Selection = field(metadata=UNEXPORTED)
    shipment: StrategyResult
    distance: float
    noise: Noise
    plain_noise: Noise
    change: Flips | None
    fresh_change: float | None
    contract: RunSchema
    training_rows: int
    holdout_rows: int
    test_rows: int | None
    holdout: Table
    test: Table | None

    @property
    def summary(self) -> str:
        """What was trained, as a phrase."""
        return (
            f"{self.pool.n_members} members ({self.contract.model}) to predict "
            f"{self.contract.target!r} ({self.contract.task}) from "
            f"{pluralise(self.training_rows, 'row')}, with {self.holdout_rows:,} more held out"
        )

    @property
    def verdict(self) -> list[str]:
        rows = f"{pluralise(self.holdout_rows, 'row')}; optimistic, since they guided the choice"
        payoff = f" {self.selection.payoff}" if self.shipment.name == self.selection.name else ""
        sentences = [
            self._headline,
            f"Saved {self.shipment.name}: {self.shipment.reason}.{payoff}",
            self._scores("Hold-out", self.holdout, rows),
        ]
        sentences += self._anchor_sentences
        if self.test is not None and self.test_rows is not None:
            rows = f"an independent test set of {pluralise(self.test_rows, 'row')}"
            sentences.append(self._scores("Test", self.test, rows))
        return sentences

    @property
    def _anchor_sentences(self) -> list[str]:
        if self.change is None or self.fresh_change is None:
            return []
        rows = "On those hold-out rows, which the old model never trained on,"
        price = self.shipment.anchoring.verdict[1:] if self.shipment.anchoring else []
        if self.change.rate is None:
            own, fresh = number(self.change.rmse), number(self.fresh_change)
            moved = f"{rows} its predictions move by {own}; a plain retrain moves them by {fresh}."
            return [moved, *price]
        own, fresh = percent(self.change.rate), percent(self.fresh_change)
        return [f"{rows} {own} of its decisions change; a plain retrain changes {fresh}.", *price]

    @property
    def _headline(self) -> str:
        """Compare a plain fit with the saved model, under the same change."""
        plain, cause = self.plain_noise, CAUSES[str(self.plain_noise.varied)]
        decides = plain.measure == "flip_rate"
        show = percent if decides else number
        ends, saved_ends = (f"({show(n.low)} to {show(n.high)})" for n in (plain, self.noise))
        if decides:
            cut = "" if self.pool.threshold is None else f" at a threshold of {self.pool.threshold}"
            first = f"{show(plain.value)} of a plain fit's decisions change{cut} {ends}"
            second = f"{show(self.noise.value)} of the saved model's {saved_ends}"
        else:
            first = f"a plain fit's predictions move by {show(plain.value)} on average {ends}"
            second = f"the saved model's by {show(self.noise.value)} {saved_ends}"
        if self.change is not None:
            second += ", given the same anchor"
        if self.noise.source == plain.source:
            second = "the saved model's noise could not be measured"
        return f"{cause}, {first}, and {second}."

    def _scores(self, name: str, board: Table, rows: str) -> str:
        metric = self.contract.metric

        def score(row: dict[str, float]) -> str:
            if metric in row:
                return number(row["score"])
            second = f"R² {row['r2']:.2f}" if "r2" in row else f"accuracy {row['accuracy']:.1%}"
            return f"{number(row['score'])}, with {second}"

        saved, *others = board
        sentences = [f"{name} {humanise(metric)}: {score(saved)} ({rows})."]
        sentences += [f"A plain {row['model']} scores {score(row)}." for row in others]
        return " ".join(sentences)
