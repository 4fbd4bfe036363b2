"""Find what causes the differences between runs, and measure which remedies remove them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import field

import numpy as np
from numpy.typing import ArrayLike

from seedwise.core.causes import SOURCES
from seedwise.core.decisions import Scoring, Threshold
from seedwise.core.errors import InputError, check_choice
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Finding, Plotted, Table
from seedwise.core.types import Features, FitParams, Holdout, Label, Metric, Recipe, Splitter
from seedwise.display.grid import Grid
from seedwise.display.html import Picture, render_page, render_plot
from seedwise.display.plots import Axes
from seedwise.display.text import pluralise
from seedwise.experiments import advice
from seedwise.experiments.grids import sources_grids
from seedwise.experiments.plots import plot_sources
from seedwise.experiments.remedies import Remedy, remedies_for
from seedwise.experiments.statistics import (
    interval_columns,
    measure_for,
    paired_change,
    spread_statistics,
    table_of,
    variance_left,
)
from seedwise.experiments.trials import Trial, TrialRunner
from seedwise.io.reports import PagedRecord
from seedwise.learners.common.streams import STREAMS, streams_of
from seedwise.measure.metrics import Measure
from seedwise.measure.scores import Scorer
from seedwise.training.fitting import Task, tasks_of
from seedwise.training.holdouts import make_split, training_samples
from seedwise.training.members import Member, check_plan, plan_members
from seedwise.training.pooling import resolve_scoring
from seedwise.training.variation import THREAD_COUNTS, vary_members
from seedwise.training.workers import Executor

_SPREAD = ("variance", "rmse", "flip_rate")
_REMEDY_STATISTICS = ("left", *_SPREAD, "score_change")


class Sources(PagedRecord, Plotted):
    """How much a model changes when one thing about its training does.

    Sources do not add up. A learner that amplifies any small change shows about the same variance
    for each.

    Attributes:
        variance: Each source's variance, as in ``stability``, or None if it could not be varied.
            ``intervals`` holds the interval of each source's variance.
        rmse: Each source's root mean squared difference between runs, or None likewise.
        flip_rate: Each source's flip rate. It is also None for regression without a threshold.
        table: The same three with their 95% intervals, and whether each ``source`` ``matters``:
            whether it moves the predictions by more than rounding does.
        remedies: A row for each ``remedy`` under each ``source``, always including ``"data"``.
            ``left`` is its variance as a share of the plain model's, ``score_change`` its paired
            difference in score, and ``time`` its training time as a multiple. ``how`` applies it.
        metric: The metric of ``score_change``. None if the hold-out has no targets.
        n_members: The number of runs for each source.
        repeats: The number of runs of each remedy under each source.
        training_rows: The number of rows that each run was trained on.
        holdout_rows: The number of rows on which the runs were compared.
        pools: The runs' predictions for the hold-out, by source.
    """

    variance: Mapping[str, float | None]
    rmse: Mapping[str, float | None]
    flip_rate: Mapping[str, float | None]
    table: Table
    remedies: Table
    metric: str | None
    n_members: int
    repeats: int
    training_rows: int
    holdout_rows: int
    pools: Mapping[str, Pool] = field(metadata=UNEXPORTED)

    _figure_size = (8, 3.6)

    @property
    def verdict(self) -> list[str]:
        return advice.verdict(self.table, self.remedies)

    def grids(self, *, intervals: bool) -> list[Grid]:
        """The tables as text, for the terminal or the page."""
        note = (
            f"Each run was trained on {pluralise(self.training_rows, 'row')}, and compared on "
            f"{self.holdout_rows:,} more."
        )
        return sources_grids(self.table, self.remedies, self.metric, note, intervals=intervals)

    def to_html(self) -> str:
        subject = f"Up to {self.n_members} runs for each source"
        caption = "One thing was changed at a time. The lines are 95% intervals."
        picture = Picture("What each source causes", caption, render_plot(self._draw, 3.6))
        grids = self.grids(intervals=True)
        return render_page("Sources of change", subject, self, [picture], grids)

    def _draw(self, ax: Axes) -> None:
        plot_sources(self.table, ax)


def sources(
    model: Recipe,
    X: Features,
    y: ArrayLike,
    holdout: Holdout | Splitter,
    *,
    n: int = 8,
    remedies: bool | Collection[str] = True,
    repeats: int = 3,
    seed: int = 0,
    n_jobs: int | None = None,
    fit_params: FitParams | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Sources:
    """Retrain with one thing changed at a time, and then try remedies.

    Args:
        model: An unfitted estimator, or a function from a seed to one, as in ``train``.
        X: The features of the training rows.
        y: Their targets.
        holdout: The rows on which runs are compared, as in ``train``. With their targets, each
            remedy's cost in score is measured too.
        n: The number of runs for each source, and of members in the remedies that train a pool.
        remedies: Whether to try them, or the names of those to try. They take most of the time.
        repeats: The number of runs of each remedy under each source. Under changed data, remedies
            that train one model get ``n`` runs.
        seed: Fixes all the runs.
        n_jobs: The number of cores to use, as in ``train``.
        fit_params: Passed to every ``fit``, as in ``train``.
        sample_weight: For the rows of ``X``.
        groups: For the hold-out's rows, or with a splitter, for the rows of ``X``.
        threshold: The score from which the positive class is decided.
        positive: The positive class. Of two classes, the default is the one that sorts last.
        metric: By default accuracy, or for regression the loss that the model minimises.
        progress: Called with the number of runs finished, and the number planned so far.

    Returns:
        The variance and flips that each source causes, and how much of them each remedy leaves. A
        source that cannot be varied for this model is named in the findings.

    Raises:
        InputError: If the model cannot be fitted, if the metric does not apply, or if a remedy is
            not one of this model's.
    """
    check_plan(n, seed)
    if not repeats >= 2:
        raise InputError(f"There are {repeats} repeats.", "Give two or more.")
    members, repeats = plan_members(model, n, seed), min(repeats, n)
    example = members[0].model
    train = training_samples(example, X, y, fit_params, sample_weight)
    split = make_split(train, holdout, seed, groups=groups)
    split, scoring, unscored = resolve_scoring(example, split, Scoring(threshold, positive, metric))

    with Executor(split, n_jobs, pools=len(SOURCES)) as executor:
        runner = TrialRunner(executor, split, scoring, progress or (lambda done, planned: None))
        rerun = _rerun(runner, members[:repeats])
        kind = rerun.pool.kind
        measure = measure_for(scoring.metric, kind)
        metric_name = None if split.evaluation.y is None else measure.name
        if metric_name:  # Refuse a metric that does not apply, early.
            Scorer(rerun.pool, measure).overall  # noqa: B018
        chosen = _choose_remedies(remedies, [*remedies_for(example, kind, n)])
        planned, trials = _each_source(runner, members)
        planned["rerun"] = vary_members(members, "rerun", split.train)
        trials = {"rerun": rerun, **trials}
        pools = {s: trial.pool for s, trial in trials.items() if isinstance(trial, Trial)}
        found = {source: spread_statistics(pool) for source, pool in pools.items()}
        matter = [s for s, own in found.items() if rerun.exceeds_rounding(own["variance"][0])]

        def runs(remedy: Remedy, source: str) -> list[Task]:
            count = n if source == "data" and not remedy.trains_pool else repeats
            return remedy.tasks(planned[source], _distinct_first(pools[source])[:count])

        tried = runner.run(
            {
                (remedy, source): (source, runs(remedy, source))
                for remedy in chosen
                for source in matter
                if source == "data" or source in remedy.against
            }
        )

    table = table_of(
        [
            {"source": s, "matters": s in matter} | interval_columns(found.get(s, {}), _SPREAD)
            for s in trials
        ]
    )
    remedy_table = _remedy_table(tried, pools, rerun.seconds, measure)

    def by_source(name: str) -> dict[str, float | None]:
        return {s: found[s][name][0] if name in found.get(s, ()) else None for s in trials}

    refused = {source: t for source, t in trials.items() if isinstance(t, InputError)}
    refused |= {remedy.name: t for (remedy, _), t in tried.items() if isinstance(t, InputError)}
    findings = [
        *unscored,
        *advice.findings(table, remedy_table, metric_name),
        *(
            Finding("not_measured", f"{name!r} was not measured. {e.cause}", e.remedy)
            for name, e in refused.items()
        ),
        *(finding for pool in pools.values() for finding in pool.findings),
    ]
    return Sources(
        variance=by_source("variance"),
        rmse=by_source("rmse"),
        flip_rate=by_source("flip_rate"),
        table=table,
        remedies=remedy_table,
        metric=metric_name,
        n_members=n,
        repeats=repeats,
        training_rows=len(split.train.y),
        holdout_rows=rerun.pool.n_rows,
        pools=pools,
        intervals={source: own["variance"][1] for source, own in found.items()},
        findings=tuple(dict.fromkeys(findings)),
    )


def _rerun(runner: TrialRunner, members: Sequence[Member]) -> Trial:
    """Rerun the model's own ``fit``, unstacked. The times of remedies are relative to this one."""
    tasks = [Task([member]) for member in vary_members(members, "rerun", runner.split.train)]
    trial = runner.run({"rerun": ("rerun", tasks)})["rerun"]
    if isinstance(trial, InputError):
        raise trial
    return trial


def _each_source(
    runner: TrialRunner, members: Sequence[Member]
) -> tuple[dict[str, list[Member]], dict[str, Trial | InputError]]:
    train, absent = runner.split.train, {*STREAMS} - {*streams_of(members[0].model)}
    names = [s for s in SOURCES if s != "rerun" and s not in absent]
    planned, refused = {}, {}
    for source in names:
        count = len(THREAD_COUNTS) if source == "threads" else len(members)
        try:
            planned[source] = vary_members(members[:count], source, train)
        except InputError as error:
            refused[source] = error
    trials = runner.run({s: (s, tasks_of(own, train)) for s, own in planned.items()}) | refused
    return planned, {source: trials[source] for source in names}


def _choose_remedies(wanted: bool | Collection[str], remedies: list[Remedy]) -> list[Remedy]:
    if isinstance(wanted, bool):
        return remedies if wanted else []
    wanted = [wanted] if isinstance(wanted, str) else wanted
    for name in wanted:
        check_choice("remedy for this model", name, [remedy.name for remedy in remedies])
    return [remedy for remedy in remedies if remedy.name in wanted]


def _distinct_first(pool: Pool) -> list[str]:
    """The members' names, with any that repeat an earlier member's predictions last."""
    runs = pool.predictions
    repeated = [any(np.array_equal(run, other) for other in runs[:i]) for i, run in enumerate(runs)]
    return [pool.members[i] for i in np.argsort(repeated, kind="stable")]


def _remedy_table(
    tried: Mapping[tuple[Remedy, str], Trial | InputError],
    plain: Mapping[str, Pool],
    seconds: float,
    measure: Measure,
) -> Table:
    """Compare each remedy with the same runs without it."""
    rows = []
    for (remedy, source), trial in tried.items():
        if isinstance(trial, InputError):
            continue
        found, before = spread_statistics(trial.pool), plain[source].only(trial.pool.members)
        if trial.pool.y is not None:
            found["score_change"] = paired_change(trial.pool, before, measure)
        found |= variance_left(trial.pool, before)
        cells = (remedy.name, remedy.how, source, trial.seconds / seconds)
        rows.append([*cells, *interval_columns(found, _REMEDY_STATISTICS).values()])
    names = ["remedy", "how", "source", "time", *interval_columns({}, _REMEDY_STATISTICS)]
    return Table.from_rows(names, rows)
