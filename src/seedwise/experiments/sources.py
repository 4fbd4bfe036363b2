"""What causes the differences between runs, and what takes them away?"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from seedwise.core.causes import SOURCES
from seedwise.core.decisions import Threshold
from seedwise.core.errors import InputError, check_choice
from seedwise.core.frames import to_cpu
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Finding, Plotted, Table
from seedwise.core.types import Label, Metric, Model
from seedwise.experiments import advice
from seedwise.experiments.figures import (
    columns,
    measure_for,
    paired_change,
    spread_figures,
    table_of,
    variance_left,
)
from seedwise.experiments.remedies import Remedy, remedies_for
from seedwise.experiments.trials import Bench, Trial
from seedwise.io.reports import PagedRecord
from seedwise.learners.common.streams import STREAMS, streams_of
from seedwise.measure.metrics import Measure
from seedwise.measure.scores import Scorer
from seedwise.training.data import Data
from seedwise.training.fitting import Task, tasks_of
from seedwise.training.holdouts import split_of
from seedwise.training.members import Member
from seedwise.training.pooling import judged
from seedwise.training.train import checked_plan
from seedwise.training.variation import THREAD_COUNTS, varied
from seedwise.training.workers import Executor

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SPREAD = ("variance", "rmse", "flip_rate")
_CURED = ("left", *_SPREAD, "score_change")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Sources(PagedRecord, Plotted):
    """How much a model changes when one thing about its training does.

    Sources do not add up: a learner that amplifies any nudge shows much the same figure for each.

    Attributes:
        variance, rmse, flip_rate: By source, as in ``stability``. None where a source could not be
            varied, and for the flips of regression without a threshold. ``intervals`` holds each
            source's variance's.
        table: The same three with their 95% intervals, and whether each ``source`` ``matters``:
            whether it moves the predictions by more than rounding does.
        remedies: A row for each ``remedy`` under each ``source``, always including ``"data"``.
            ``left`` is its variance as a share of the plain model's, ``score_change`` its paired
            difference in score, and ``time`` its training time as a multiple. ``how`` applies it.
        pools: By source: the runs' predictions for the hold-out.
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

    @property
    def verdict(self) -> list[str]:
        return advice.verdict(self.table, self.remedies)

    _figure_size = (8, 3.6)

    def _draw(self, ax: "Axes") -> None:
        from seedwise.experiments.plots import causes

        causes(self, ax)

    def to_html(self) -> str:
        from seedwise.experiments.pages import sources_page

        return sources_page(self)


def sources(
    model: Model | Callable[[int], Model],
    X: Any,
    y: Any,
    holdout: Any,
    *,
    n: int = 8,
    remedies: bool | Collection[str] = True,
    repeats: int = 3,
    seed: int = 0,
    n_jobs: int | None = None,
    fit_params: Mapping[str, Any] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Sources:
    """Retrain on all of ``X`` with one thing changed at a time, and then try remedies.

    Arguments that are not listed are those of ``train``.

    Args:
        holdout: With labels, or as a splitter, it also gives each remedy's cost in score.
        n: Runs for each source, and members in the remedies that pool.
        remedies: Whether to try them, or the names of those to try. They take most of the time.
        repeats: Runs of each remedy under each source. Under changed data, those that train one
            model get ``n``.
        metric: By default accuracy, or for regression the loss that the model minimises.
        progress: Called with the number of runs finished, and the number planned so far.
    """
    members, (X, y, holdout) = checked_plan(model, n, seed), to_cpu((X, y, holdout))
    if not repeats >= 2:
        raise InputError(f"There are {repeats} repeats.", "Give two or more.")
    data = Data.checked(members[0].model, X, y, holdout, fit_params, sample_weight)
    split = split_of(data, seed, groups=groups)
    split, deciding, unscored = judged(members[0].model, split, threshold, positive, metric)
    repeats = min(repeats, n)

    with Executor(split.data, n_jobs, pools=len(SOURCES)) as crew:
        bench = Bench(crew, split, deciding, progress or (lambda done, planned: None))
        rerun = _rerun(bench, members[:repeats])
        kind = rerun.pool.kind
        measure = measure_for(deciding["metric"], kind)
        if split.y is not None:
            Scorer(rerun.pool, measure).overall  # noqa: B018 (Refuses a metric before the long part.)
        chosen = _chosen(remedies, [*remedies_for(members[0].model, kind, n)])
        planned, trials = _each_source(bench, members)
        planned["rerun"], trials = varied(members, "rerun", split.data), {"rerun": rerun, **trials}
        found = {s: spread_figures(t.pool) for s, t in trials.items() if isinstance(t, Trial)}
        matter = [s for s, figures in found.items() if rerun.moves(figures["variance"][0])]
        pools = {s: trial.pool for s, trial in trials.items() if isinstance(trial, Trial)}

        def runs(remedy: Remedy, source: str) -> list[Task]:
            count = n if source == "data" and not remedy.pools else repeats
            return remedy.tasks(planned[source], _unlike(pools[source])[:count])

        tried = bench.run(
            {
                (remedy, source): (source, runs(remedy, source))
                for remedy in chosen
                for source in matter
                if source == "data" or source in remedy.against
            }
        )

    table = table_of(
        [{"source": s, "matters": s in matter} | columns(found.get(s, {}), _SPREAD) for s in trials]
    )
    cures = _remedy_table(tried, pools, rerun.seconds, measure)

    def by_source(name: str) -> dict[str, float | None]:
        return {s: found[s][name][0] if name in found.get(s, ()) else None for s in trials}

    refused = {source: t for source, t in trials.items() if isinstance(t, InputError)}
    refused |= {remedy.name: t for (remedy, _), t in tried.items() if isinstance(t, InputError)}
    findings = [
        *unscored,
        *advice.findings(table, cures, None if split.y is None else measure.name),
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
        remedies=cures,
        metric=None if split.y is None else measure.name,
        n_members=n,
        repeats=repeats,
        training_rows=len(split.data.y),
        holdout_rows=rerun.pool.n_rows,
        pools=pools,
        intervals={source: figures["variance"][1] for source, figures in found.items()},
        findings=tuple(dict.fromkeys(findings)),
    )


def _rerun(bench: Bench, members: Sequence[Member]) -> Trial:
    """The model's own ``fit``, never stacked: the yardstick for the time that remedies take."""
    tasks = [Task([member]) for member in varied(members, "rerun", bench.split.data)]
    trial = bench.run({"rerun": ("rerun", tasks)})["rerun"]
    if isinstance(trial, InputError):
        raise trial
    return trial


def _each_source(
    bench: Bench, members: Sequence[Member]
) -> tuple[dict[str, list[Member]], dict[str, Trial | InputError]]:
    data, absent = bench.split.data, {*STREAMS} - {*streams_of(members[0].model)}
    names = [s for s in SOURCES if s != "rerun" and s not in absent]
    planned, refused = {}, {}
    for source in names:
        count = len(THREAD_COUNTS) if source == "threads" else len(members)
        try:
            planned[source] = varied(members[:count], source, data)
        except InputError as error:
            refused[source] = error
    trials = bench.run({s: (s, tasks_of(own, data)) for s, own in planned.items()}) | refused
    return planned, {source: trials[source] for source in names}


def _chosen(wanted: bool | Collection[str], remedies: list[Remedy]) -> list[Remedy]:
    if isinstance(wanted, bool):
        return remedies * wanted
    wanted = [wanted] if isinstance(wanted, str) else wanted
    for name in wanted:
        check_choice("remedy for this model", name, [remedy.name for remedy in remedies])
    return [remedy for remedy in remedies if remedy.name in wanted]


def _unlike(pool: Pool) -> list[str]:
    """The runs to repeat with each remedy. Where some came out alike, others go first."""
    runs = pool.predictions
    repeated = [any(np.array_equal(run, other) for other in runs[:i]) for i, run in enumerate(runs)]
    return [pool.members[i] for i in np.argsort(repeated, kind="stable")]


def _remedy_table(
    tried: Mapping[tuple[Remedy, str], Trial | InputError],
    plain: Mapping[str, Pool],
    seconds: float,
    measure: Measure,
) -> Table:
    """Each remedy against the same runs without it."""
    rows = []
    for (remedy, source), trial in tried.items():
        if isinstance(trial, InputError):
            continue
        found, before = spread_figures(trial.pool), plain[source].only(trial.pool.members)
        if trial.pool.y is not None:
            found["score_change"] = paired_change(trial.pool, before, measure)
        found |= variance_left(trial.pool, before)
        cells = (remedy.name, remedy.how, source, trial.seconds / seconds)
        rows.append([*cells, *columns(found, _CURED).values()])
    names = ["remedy", "how", "source", "time", *columns({}, _CURED)]
    return Table({name: [row[i] for row in rows] for i, name in enumerate(names)})
