"""The result of ``flips``, and its summary in sentences."""

from seedwise.core.results import Plotted, Record, Table
from seedwise.core.types import Kind
from seedwise.display.plots import Axes
from seedwise.display.text import humanise, number, percent, pluralise
from seedwise.measure.gate import Gate
from seedwise.measure.noise import Noise
from seedwise.measure.plots import plot_changes


class Flips(Record, Plotted):
    """What changes when a new model replaces an old one.

    Attributes:
        kind: What the predictions hold.
        n_rows: The number of rows that were compared.
        flipped: The number of rows that are decided differently, on any of their labels. For
            regression with a tolerance, it counts the rows that moved by more. It is None for
            regression with neither a threshold nor a tolerance.
        rate: The same as a fraction of all rows.
        negative_rate: The fraction of all rows that were right and are now wrong. It is None
            without the truth.
        positive_rate: The fraction of all rows that were wrong and are now right.
        rmse: The mean over rows of the root mean squared difference between the two outputs.
        tolerance: The fraction of its old value by which a prediction may move, if one was given.
        metric: The name of the metric. It is None without the truth, as are the next three fields.
        old_score: The old model's score.
        new_score: The new model's score.
        score_change: The new score minus the old. Its interval is paired.
        gate: Whether the limits for a release were kept. It is None if none was given.
        noise: How much two reruns differ on average. It is None if no noise was given, as are the
            next two fields.
        noise_limit: The most by which one pair of reruns should differ, with 95% confidence.
        exceeds_noise: Whether the change is measurably larger than that limit.
        rows: Every flipped row, or for regression without a threshold, the rows that moved most.
        by_class: The statistics for each true class, or without the truth, for each old decision.
        by_group: The statistics for each group of ``by``, with the most changed first.
        intervals: The 95% interval of each rate, ``rmse`` and ``score_change``, by name.
        findings: Anything that needs attention, with advice.
    """

    kind: Kind
    n_rows: int
    flipped: int | None
    rate: float | None
    negative_rate: float | None
    positive_rate: float | None
    rmse: float
    tolerance: float | None
    metric: str | None
    old_score: float | None
    new_score: float | None
    score_change: float | None
    gate: Gate | None
    noise: Noise | None
    noise_limit: float | None
    exceeds_noise: bool | None
    rows: Table
    by_class: Table | None
    by_group: Table | None

    @property
    def verdict(self) -> list[str]:
        gate = self.gate.verdict if self.gate else []
        return [*self._change_sentences, self._noise_sentence, *self._score_sentences, *gate]

    @property
    def _counts_decisions(self) -> bool:
        return self.rate is not None and self.tolerance is None

    @property
    def _change_sentences(self) -> list[str]:
        sentences = []
        if self.rate is not None:
            low, high = map(percent, self.intervals["rate"])
            changed = f"{pluralise(self.n_rows, 'decision')} changed"
            if self.kind == "multilabel":
                changed = f"{pluralise(self.n_rows, 'row')} changed on at least one label"
            if self.tolerance is not None:
                moved = f"moved by over {percent(self.tolerance)}"
                changed = f"{pluralise(self.n_rows, 'prediction')} {moved}"
            rate = f"{percent(self.rate)} ({low} to {high})"
            sentences.append(f"{self.flipped:,} of {changed}: {rate}.")
        if not self._counts_decisions:
            low, high = map(number, self.intervals["rmse"])
            move = f"{number(self.rmse)} on average ({low} to {high})"
            sentences.append(f"Predictions move by {move}.")
        if self.negative_rate is not None and self.positive_rate is not None:
            worse = round(self.negative_rate * self.n_rows)
            better = round(self.positive_rate * self.n_rows)
            sentences.append(
                f"Right before and wrong now: {pluralise(worse, 'row')} "
                f"({percent(self.negative_rate)}). Wrong before and right now: {better:,}."
            )
        return sentences

    @property
    def _noise_sentence(self) -> str:
        if self.noise is None or self.noise_limit is None:
            return "Whether that is more than noise was not checked."
        more = "more than" if self.exceeds_noise else "not measurably more than"
        show = percent if self._counts_decisions else number
        return (
            f"That is {more} the noise between {self.noise.description}, which is "
            f"{show(self.noise.value)} on average, and up to {show(self.noise_limit)} for a "
            "single pair."
        )

    @property
    def _score_sentences(self) -> list[str]:
        if self.old_score is None or self.new_score is None:
            return []
        old, new = number(self.old_score), number(self.new_score)
        change = number(self.new_score - self.old_score)
        low, high = map(number, self.intervals["score_change"])
        name = humanise(str(self.metric))
        return [f"The {name} went from {old} to {new}: a change of {change} ({low} to {high})."]

    def _draw(self, ax: Axes) -> None:
        name = "rmse" if self.rate is None else "rate"
        shown = self.noise if self.tolerance is None else None  # The noise is then no rate.
        noise = [shown.value, self.noise_limit or 0.0] if shown else []
        overall = getattr(self, name), self.intervals[name]
        plot_changes(ax, name, overall, self.by_group or self.by_class, noise)
