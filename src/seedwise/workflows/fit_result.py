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

SAVED, PLAIN_FIT, SAME_STRATEGY = "saved model", "plain fit", "same strategy"


class Fit(Record):
    """What was learnt from a table, and how well it does.

    Attributes:
        run: What is saved. Its model is a plain scikit-learn Pipeline that takes the raw table.
        shipment: The model that the strategy chose, and why.
        family_reason: Why the model's family was chosen, if the user and the anchor named none.
        noise: How much a rerun would change the saved model. Its ``varied`` says what would differ.
        plain_noise: How much the same kind of rerun would change a plain fit.
        change: The flips from the anchor to the saved model, on the test rows, or else on the
            table's rows that the anchor never saw. None if there are no such rows.
        fresh_change: The flip rate, or the mean move, from the anchor to a plain retrain.
        contract: The columns, the task and the settings that are saved with the model.
        training_rows: The number of rows that the saved model learnt from, which is all of them.
        member_rows: The number that the pool and the baselines had.
        holdout: The baselines' scores on the hold-out. The saved model has learnt from those rows,
            so the first row is a plain fit's, or that of the same strategy without them.
        test: The saved model and the baselines on an independent test set, if one was given.
    """

    run: Run = field(metadata=UNEXPORTED)
    pool: Pool = field(metadata=UNEXPORTED)
    selection: Selection = field(metadata=UNEXPORTED)
    shipment: StrategyResult
    family_reason: str | None
    noise: Noise
    plain_noise: Noise
    change: Flips | None
    fresh_change: float | None
    contract: RunSchema
    training_rows: int
    member_rows: int
    holdout_rows: int
    test_rows: int | None
    holdout: Table
    test: Table | None

    @property
    def summary(self) -> str:
        """What was trained, as a phrase."""
        return (
            f"1 model ({self.contract.model}) to predict {self.contract.target!r} "
            f"({self.contract.task}) from {pluralise(self.training_rows, 'row')}, and for the "
            f"report {self.pool.n_members} members without the {self.holdout_rows:,} held out"
        )

    @property
    def verdict(self) -> list[str]:
        saved = f"Saved {self.shipment.name}, fitted to all {self.training_rows:,} rows"
        sentences = [self._headline, *filter(None, [self.family_reason])]
        sentences += [f"{saved}: {self.shipment.reason}.", *self._cross_validated]
        sentences += [self._scores("Hold-out", self.holdout, self.holdout_note)]
        sentences += self._anchor_sentences
        if self.test is not None and self.test_rows is not None:
            rows = f"an independent test set of {pluralise(self.test_rows, 'row')}"
            sentences.append(self._scores("Test", self.test, rows))
        return sentences

    @property
    def holdout_note(self) -> str:
        """What the hold-out's scores are an estimate of, as a phrase."""
        rows = "the latest " if self.contract.time else ""
        note = (
            f"{rows}{pluralise(self.holdout_rows, 'row')}, for a fit to {self.member_rows:,} others"
        )
        if self.contract.weight is not None:
            note += "; unweighted"
        if self.contract.stopped or self.holdout["model"][0] == SAME_STRATEGY:
            note += "; optimistic, since they guided the choice"
        return note

    @property
    def _cross_validated(self) -> list[str]:
        if (table := self.shipment.candidates) is None:
            return []
        plain, saved = next(iter(table)), next(row for row in table if row["shipped"])
        scores = f"{number(saved['score'])} for the saved model"
        if not plain["shipped"]:
            scores += f", and {number(plain['score'])} for a plain fit"
        rows = "rows of the same period" if self.contract.time else "new rows"
        weighted = "weighted " if self.contract.weight else ""
        note = f"a {weighted}estimate" if weighted else "an estimate"
        return [
            f"Cross-validated {humanise(str(self.shipment.metric))}: {scores} ({note} for {rows}, "
            "from the folds that guided the choice)."
        ]

    @property
    def _anchor_sentences(self) -> list[str]:
        anchoring = self.shipment.anchoring.verdict if self.shipment.anchoring else []
        if self.change is None or self.fresh_change is None:
            return anchoring
        rows = "On the test rows,"
        if self.test is None:
            count = pluralise(self.change.n_rows, "row")
            rows = f"On {count} that the old model never saw, and that new models learn from,"
        if self.change.rate is None:
            own, fresh = number(self.change.rmse), number(self.fresh_change)
            moved = f"{rows} its predictions move by {own}; a plain retrain moves them by {fresh}."
        else:
            own, fresh = percent(self.change.rate), percent(self.fresh_change)
            moved = f"{rows} {own} of the old decisions change; a plain retrain changes {fresh}."
        return [moved, *anchoring[1:]]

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
        if self.shipment.anchoring is not None and self.shipment.candidates is not None:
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

        first, *others = board
        subject = f"{'a' if first['model'] == PLAIN_FIT else 'the'} {first['model']}"
        sentences = [f"{name} {humanise(metric)} of {subject}: {score(first)} ({rows})."]
        sentences += [f"A plain {row['model']} scores {score(row)}." for row in others]
        return " ".join(sentences)
