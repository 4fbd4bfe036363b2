"""Repeat each way to get a model from scratch, to see which is steadiest on the user's data."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from seedwise.core.causes import RETRAIN
from seedwise.core.confidence import margin, standard_error
from seedwise.core.decisions import Scoring, Threshold
from seedwise.core.errors import InputError, check_choice
from seedwise.core.labels import unique_labels
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Finding, Interval, Plotted, Table
from seedwise.core.samples import Split
from seedwise.core.seeds import derive_seed
from seedwise.core.types import Features, FitParams, Holdout, Label, Metric, Recipe
from seedwise.display.grid import Grid
from seedwise.display.html import Picture, render_page, render_plot
from seedwise.display.plots import Axes
from seedwise.display.text import humanise, number, percent
from seedwise.experiments.grids import audit_grids
from seedwise.experiments.plots import plot_audit
from seedwise.experiments.statistics import (
    interval_columns,
    measure_for,
    paired_change,
    spread_statistics,
    table_of,
)
from seedwise.experiments.strategies import (
    CONDITIONS,
    STRATEGIES,
    AuditStrategy,
    Repeat,
    TimedModel,
    time_call,
)
from seedwise.io.reports import PagedRecord
from seedwise.learners.common.outputs import kind_of, predict
from seedwise.learners.common.settings import rivals_of
from seedwise.measure.metrics import LOG_LOSS, Measure
from seedwise.measure.scores import Scorer
from seedwise.ship.stable import StableOptions
from seedwise.training.fitting import Fitted, fit_plain
from seedwise.training.holdouts import make_split, training_samples
from seedwise.training.members import example_of
from seedwise.training.pooling import build_pool, resolve_scoring
from seedwise.training.variation import SUBSAMPLE

_AS_IN_TRAIN = {RETRAIN: RETRAIN, "seed": "seed", "data": "subsample"}
_IN_VERDICT: tuple[AuditStrategy, ...] = ("plain", "student", "ensemble")
_STATISTICS = ("variance", "flip_rate", "score", "log_loss", "train_seconds", "predict_seconds")


class Audit(PagedRecord, Plotted):
    """Each way to get a model, repeated from scratch and compared on the test rows.

    Attributes:
        table: A row for each ``strategy`` and what was ``varied``: the rows alone (``"retrain"``),
            the ``"seed"``, or both (``"data"``). A rival's name is its setting. Each
            statistic has its 95% interval in ``_low`` and ``_high``, and is NaN where it does
            not apply. ``score_change`` is the paired difference from one plain fit.
        metric: The name of the metric in ``score``.
        greater_is_better: Whether a higher score is the better one.
        repeats: How often each strategy was run under each condition.
        n_members: The number of members in each pool.
        n_rows: The number of test rows.
        pools: The repeats' predictions for the test rows, by ``(varied, strategy)``.
    """

    table: Table
    metric: str
    greater_is_better: bool
    repeats: int
    n_members: int
    n_rows: int
    pools: Mapping[tuple[str, str], Pool] = field(metadata=UNEXPORTED)

    _figure_size = (8.6, 7)

    @property
    def verdict(self) -> list[str]:
        rows = {(row["varied"], row["strategy"]): row for row in self.table}
        decides = not np.isnan(self.table["flip_rate"]).all()
        statistic, show = ("flip_rate", percent) if decides else ("variance", number)
        sentences = []
        for varied, words in CONDITIONS.items():
            parts = [
                f"{show(rows[varied, name][statistic])} for {STRATEGIES[name]}"
                for name in _IN_VERDICT
                if (varied, name) in rows
            ]
            what = "the share of decisions that flip" if decides else "the variance"
            sentences.append(f"With {words}, {what} is {', '.join(parts)}.")
            if varied == RETRAIN and (rival := self._best_rival(statistic)):
                sentences.append(
                    f"The steadiest change of one setting that does not score measurably worse is "
                    f"{rival['strategy']}, at {show(rival[statistic])}."
                )
        if student := rows.get((RETRAIN, "student")):
            sign = 1 if self.greater_is_better else -1
            low, high = sorted(sign * student[f"score_change_{end}"] for end in ("low", "high"))
            how = "better" if low > 0 else "worse" if high < 0 else "not measurably different"
            sentences.append(
                f"The student's {humanise(self.metric)} is {number(student['score'])} against a "
                f"plain fit's {number(rows[RETRAIN, 'plain']['score'])}, which is {how}."
            )
        return sentences

    def _best_rival(self, statistic: str) -> dict[str, Any] | None:
        sign = 1 if self.greater_is_better else -1
        fair = [
            row
            for row in self.table
            if row["strategy"] not in STRATEGIES
            if max(sign * row["score_change_low"], sign * row["score_change_high"]) >= 0
        ]
        return min(fair, key=lambda row: row[statistic], default=None)

    def grids(self, *, intervals: bool) -> list[Grid]:
        """The table as text, for the terminal or the page."""
        note = f"{self.repeats} repeats, on {self.n_rows:,} test rows."
        return audit_grids(self.table, self.metric, note, intervals=intervals)

    def to_html(self) -> str:
        subject = f"{self.repeats} repeats of each strategy, with pools of {self.n_members}"
        caption = "Each strategy, repeated from scratch. The bars are 95% intervals."
        picture = Picture("Steadiness, score and cost", caption, render_plot(self._draw, 7))
        return render_page("Stability audit", subject, self, [picture], self.grids(intervals=True))

    def _draw(self, ax: Axes) -> None:
        plot_audit(self.table, self.metric, ax)


class _TestedModel(NamedTuple):
    """One repeat of one strategy. ``fitted`` has its predictions and its training time."""

    fitted: Fitted
    predict_seconds: float
    fell_back: bool


def audit(
    model: Recipe,
    X: Features,
    y: ArrayLike,
    test: Holdout,
    *,
    n: int = 12,
    repeats: int = 4,
    strategies: AuditStrategy | Collection[AuditStrategy] = tuple(STRATEGIES),
    seed: int = 0,
    n_jobs: int | None = None,
    sample_weight: ArrayLike | None = None,
    fit_params: FitParams | None = None,
    groups: tuple[ArrayLike | None, ArrayLike | None] = (None, None),
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
    progress: Callable[[int], None] | None = None,
) -> Audit:
    """Repeat every strategy with 5% of the rows left out, with other seeds, and with both.

    The first is what a retrain with a pinned seed does. There the strategies also meet their cheap
    rivals: a lower learning rate, a stronger penalty, smaller trees. The regularised fit, the
    central member, the ensemble and the student are the very models that ``StableClassifier`` or
    ``StableRegressor`` would ship. With all strategies, an audit costs about ``15 * n * repeats``
    fits.

    Args:
        model: An unfitted estimator, or a function from a seed to one, as in ``train``.
        X: The features of the training rows.
        y: Their targets.
        test: ``(X_test, y_test)``, an independent test set. For a model that is fitted with
            offsets, ``(X_test, y_test, offset_test)``.
        n: The number of members in each pool.
        repeats: How often to run each strategy under each condition. At least 3.
        strategies: Among ``"pinned"``, ``"rivals"``, ``"regularised"``, ``"best"``, ``"central"``,
            ``"ensemble"`` and ``"student"``. ``"plain"`` is always run. ``"student"`` is the
            default strategy ``"auto"``, whatever that ships.
        seed: Fixes the whole audit.
        n_jobs: The number of cores to use, as in ``train``.
        sample_weight: For the rows of ``X``.
        fit_params: Passed to every ``fit``, as in ``train``.
        groups: The groups of the training rows and those of the test rows, where rows are not
            independent.
        threshold: The score from which the positive class is decided.
        positive: The positive class. Of two classes, the default is the one that sorts last.
        metric: By default accuracy, or for regression the loss that the model minimises.
        progress: Called with the number of repeats finished, up to ``2 * repeats``.

    Returns:
        Each strategy's variance, flips, score and cost. One that does not apply to the model is
        left out, with a finding.

    Raises:
        InputError: If the test rows have no targets, if the metric does not apply, or if the model
            cannot be fitted.
    """
    wanted = {"plain", strategies} if isinstance(strategies, str) else {"plain", *strategies}
    for choice in wanted:
        check_choice("strategy", choice, STRATEGIES)
    if not isinstance(test, tuple) or len(test) not in (2, 3) or test[1] is None or repeats < 3:
        raise InputError(
            "An audit needs labelled test rows, and three repeats or more.",
            "Give test=(X_test, y_test), and repeats=3 at least.",
        )
    options = StableOptions(n=n, seed=seed, n_jobs=n_jobs)
    example, report_progress = example_of(model, seed), progress or (lambda done: None)
    train = training_samples(example, X, y, fit_params, sample_weight)
    codes = None if groups[0] is None else unique_labels(np.asarray(groups[0]))[1]
    train = replace(train, y=np.asarray(train.y), groups=codes)
    split = make_split(train, test, groups=groups[1])
    split, scoring, unscored = resolve_scoring(example, split, Scoring(threshold, positive, metric))
    if unscored:
        raise InputError(unscored[0].message, unscored[0].advice)
    first = Repeat(model, train, replace(options, scoring=scoring), seed)
    if wanted & {"rivals", "regularised"}:
        first = replace(first, rivals=rivals_of(example, fit_plain(model, train, seed)))

    def pool_of(varied: str, runs: Sequence[_TestedModel]) -> Pool:
        members = {f"member_{i}": run.fitted for i, run in enumerate(runs)}
        return build_pool(members, split, varied=_AS_IN_TRAIN[varied], **scoring._asdict())

    results: dict[tuple[str, str], list[_TestedModel]] = defaultdict(list)
    skipped: dict[Any, str] = {}
    for index, (done, repeat) in enumerate(_repeats(first, repeats)):
        report_progress(done)
        for name, made in repeat.models(wanted - {*skipped}):
            if isinstance(made, str):
                skipped[name] = made
                continue
            results[repeat.varied, name].append(_test(made, split))
            if name == "plain" and not index:  # Refuse a metric that does not apply, early.
                Scorer(pool_of(repeat.varied, results[repeat.varied, name] * 2)).overall  # noqa: B018
    report_progress(2 * repeats)

    kept = (key for key in results if key[1] not in skipped)
    results = {key: results[key] for key in sorted(kept, key=lambda k: [*CONDITIONS].index(k[0]))}
    pools = {(varied, str(name)): pool_of(varied, runs) for (varied, name), runs in results.items()}
    measure = measure_for(scoring.metric, pools["seed", "plain"].kind)
    rows = [
        {"strategy": name, "varied": varied}
        | _statistics(pools[varied, name], pools[varied, "plain"], measure, runs)
        for (varied, name), runs in results.items()
    ]
    findings = [
        Finding("not_audited", cause, f"The table leaves out {STRATEGIES[name]}.")
        for name, cause in skipped.items()
    ]
    if count := sum(run.fell_back for runs in results.values() for run in runs):
        message = (
            f"In {count} of {3 * repeats} repeats, another model was shipped, and not a student."
        )
        advice = "That is what the default strategy ships, so it is counted as the student."
        findings.append(Finding("student_replaced", message, advice))
    return Audit(
        table=table_of(rows),
        metric=measure.name,
        greater_is_better=measure.greater_is_better,
        repeats=repeats,
        n_members=n,
        n_rows=split.evaluation.size,
        pools=pools,
        findings=tuple(findings),
    )


def _repeats(first: Repeat, count: int) -> Iterator[tuple[int, Repeat]]:
    """Each repeat, after the number that are finished. Two on the same rows count as one."""
    for index in range(count):
        seed = derive_seed(first.pinned_seed, index, True, 7)
        order = np.random.default_rng(seed).permutation(first.train.size)
        train = first.train.take(np.sort(order[: round(SUBSAMPLE * first.train.size)]))
        yield index, replace(first, train=train, varied=RETRAIN)
        yield (
            index,
            replace(first, train=train, options=replace(first.options, seed=seed), varied="data"),
        )
    for index in range(count):
        seed = derive_seed(first.pinned_seed, index, False, 7)
        yield count + index, replace(first, options=replace(first.options, seed=seed))


def _test(made: TimedModel, split: Split) -> _TestedModel:
    """Predict the test rows, and time that by the fastest of three calls."""
    model, X = made.model, split.evaluation.inputs
    kind = kind_of(model, split.train.y)
    calls = [time_call(lambda: predict(model, X, kind)) for _ in range(3)]
    classes = list(model.classes_) if kind == "probabilities" else None
    fitted = Fitted(None, kind, classes, calls[0][0], seconds=made.seconds)
    return _TestedModel(fitted, min(seconds for _, seconds in calls), made.fell_back)


def _statistics(
    pool: Pool, plain: Pool, measure: Measure, runs: Sequence[_TestedModel]
) -> dict[str, float]:
    found = spread_statistics(pool)
    for name, how in {"score": measure, "log_loss": LOG_LOSS}.items():
        if name == "score" or pool.has_probabilities:
            mean = Scorer(pool, how).overall.mean
            found[name] = (mean.value, mean.t_interval(None))
    found["score_change"] = paired_change(pool, plain, measure)
    times = np.array([(run.fitted.seconds, run.predict_seconds) for run in runs])
    for name, seconds in zip(("train_seconds", "predict_seconds"), times.T, strict=True):
        mean_time, half = float(seconds.mean()), margin(float(standard_error(seconds)), len(runs))
        found[name] = (mean_time, Interval(max(mean_time - half, 0), mean_time + half, "repeats"))
    return interval_columns(found, (*_STATISTICS, "score_change"))
