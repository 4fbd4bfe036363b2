"""Does any of this work on my data?"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from seedwise.core.confidence import margin, standard_error
from seedwise.core.decisions import Threshold
from seedwise.core.errors import InputError, check_choice
from seedwise.core.frames import to_cpu
from seedwise.core.labels import unique_labels
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Finding, Interval, Plotted, Table
from seedwise.core.seeds import derive_seed
from seedwise.core.types import Array, Label, Metric, Model
from seedwise.display.text import humanise, number, percent
from seedwise.experiments.figures import (
    columns,
    measure_for,
    paired_change,
    spread_figures,
    table_of,
)
from seedwise.experiments.reruns import STRATEGIES, Rerun, timed
from seedwise.io.reports import PagedRecord
from seedwise.learners.common.outputs import align_classes, kind_of, predict
from seedwise.measure.metrics import LOG_LOSS, Measure
from seedwise.measure.scores import Scorer
from seedwise.training.data import Data
from seedwise.training.holdouts import split_of
from seedwise.training.members import plan
from seedwise.training.pooling import classes_of, judged
from seedwise.training.variation import SUBSAMPLE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CONDITIONS = {"seed": "another seed", "data": f"{1 - SUBSAMPLE:.0%} of the rows changed too"}
_AS_IN_TRAIN = {"seed": "seed", "data": "subsample"}
FIGURES = ("variance", "flip_rate", "score", "log_loss", "train_seconds", "predict_seconds")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Audit(PagedRecord, Plotted):
    """Each way to get a model, repeated from scratch and compared on the test rows.

    Attributes:
        table: A row for each ``strategy`` and what was ``varied``: ``"seed"``, or ``"data"`` too.
            Each figure has its 95% interval in ``_low`` and ``_high``, and is NaN where it does
            not apply. ``score_change`` is the paired difference from one plain fit.
        pools: By ``(varied, strategy)``: the repeats' predictions for the test rows.
    """

    table: Table
    metric: str
    greater_is_better: bool
    repeats: int
    n_members: int
    n_rows: int
    pools: Mapping[tuple[str, str], Pool] = field(metadata=UNEXPORTED)

    @property
    def verdict(self) -> list[str]:
        rows = {(row["varied"], row["strategy"]): row for row in self.table}
        decides = not np.isnan(self.table["flip_rate"]).all()
        figure, show = ("flip_rate", percent) if decides else ("variance", number)
        sentences = []
        for varied, words in CONDITIONS.items():
            parts = [
                f"{show(rows[varied, name][figure])} for {STRATEGIES[name]}"
                for name in ("plain", "student", "ensemble")
                if (varied, name) in rows
            ]
            what = "the share of decisions that flip" if decides else "the variance"
            sentences.append(f"With {words}, {what} is {', '.join(parts)}.")
        if student := rows.get(("seed", "student")):
            sign = 1 if self.greater_is_better else -1
            low, high = sorted(sign * student[f"score_change_{end}"] for end in ("low", "high"))
            how = "better" if low > 0 else "worse" if high < 0 else "not measurably different"
            sentences.append(
                f"The student's {humanise(self.metric)} is {number(student['score'])} against a "
                f"plain fit's {number(rows['seed', 'plain']['score'])}, which is {how}."
            )
        return sentences

    _figure_size = (8, 5.4)

    def _draw(self, ax: "Axes") -> None:
        from seedwise.experiments.plots import strategies

        strategies(self, ax)

    def to_html(self) -> str:
        from seedwise.experiments.pages import audit_page

        return audit_page(self)


def audit(
    model: Model | Callable[[int], Model],
    X: Any,
    y: Any,
    test: tuple[Any, Any],
    *,
    n: int = 12,
    repeats: int = 4,
    strategies: Collection[str] = tuple(STRATEGIES),
    seed: int = 0,
    n_jobs: int | None = None,
    sample_weight: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    groups: tuple[Any, Any] = (None, None),
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
    progress: Callable[[int], None] | None = None,
) -> Audit:
    """Repeat every strategy with independent seeds, and again with 5% of the rows left out.

    With all strategies this costs about ``4 * n * repeats`` fits and ``2 * repeats`` students.

    Args:
        test: ``(X_test, y_test)``, which chooses nothing. For a model that is fitted with offsets,
            ``(X_test, y_test, offset_test)``.
        strategies: Among ``"pinned"``, ``"best"``, ``"central"``, ``"ensemble"`` and ``"student"``.
            ``"plain"`` is always run.
        fit_params: Passed to every ``fit`` as in ``train``.
        groups: Of the training rows and of the test rows, where rows are not independent.
        metric: By default accuracy, or for regression the loss that the model minimises.
        progress: Called with the number of repeats finished, up to ``2 * repeats``.
    """
    strategies = [strategies] if isinstance(strategies, str) else strategies
    for name in strategies:
        check_choice("strategy", name, STRATEGIES)
    if not isinstance(test, tuple) or len(test) not in (2, 3) or repeats < 3:
        raise InputError(
            "An audit needs labelled test rows, and three repeats or more.",
            "Give test=(X_test, y_test), and repeats=3 at least.",
        )
    X, y, test = to_cpu((X, y, test))
    y, tell = np.asarray(y), progress or (lambda done: None)
    example = plan(model, 1, seed)[0].model
    data = Data.checked(example, X, y, test, fit_params, sample_weight)
    split = split_of(data, seed, groups=groups[1])
    split, deciding, unscored = judged(example, split, threshold, positive, metric)
    if unscored:
        raise InputError(unscored[0].message, unscored[0].advice)
    X_test, y_test, metric = split.data.holdout, split.y, deciding["metric"]
    together = None if groups[0] is None else unique_labels(np.asarray(groups[0]))[1]
    if together is not None and data.queries is not None:
        together = together[data.queries.first_rows]
    whole = Rerun(model, replace(data, holdout=None), n, seed, seed, n_jobs, together, deciding)

    results: dict[tuple[str, str], list[tuple[Array, float, float]]] = defaultdict(list)
    missing: dict[str, str] = {}
    for done, (varied, repeat) in enumerate((v, r) for v in CONDITIONS for r in range(repeats)):
        tell(done)
        rerun = replace(whole, seed=derive_seed(seed, repeat, varied == "data", 7))
        if varied == "data":
            order = np.random.default_rng(rerun.seed).permutation(data.size)
            rerun = rerun.on(np.sort(order[: round(SUBSAMPLE * data.size)]))
        for name, (made, seconds) in rerun.models({"plain", *strategies} - {*missing}):
            if isinstance(made, str):
                missing[name] = made
                continue
            kind = kind_of(made, y)
            classes = classes_of(kind, y, y_test)
            said, quickest = _predicted(made, X_test, kind)
            said = (
                align_classes(said, made.classes_, classes or ())
                if kind == "probabilities"
                else said
            )
            results[varied, name].append((said, seconds, quickest))
            if name == "plain" and not done:
                first = Pool([said, said], y_test, kind, classes, groups=split.groups, **deciding)
                Scorer(first).overall  # noqa: B018 (Refuses rows or options before the long part.)
    tell(2 * repeats)

    as_pool = partial(Pool, y=np.asarray(y_test), kind=kind, classes=classes, groups=split.groups)
    pools = {
        (varied, name): as_pool([run[0] for run in runs], varied=_AS_IN_TRAIN[varied]).using(
            threshold, positive, metric
        )
        for (varied, name), runs in results.items()
        if name not in missing
    }
    measure = measure_for(metric, kind)
    rows = [
        {"strategy": name, "varied": varied}
        | _figures(pool, pools[varied, "plain"], measure, results[varied, name])
        for (varied, name), pool in pools.items()
    ]
    return Audit(
        table=table_of(rows),
        metric=measure.name,
        greater_is_better=measure.greater_is_better,
        repeats=repeats,
        n_members=n,
        n_rows=len(y_test),
        pools=pools,
        findings=tuple(
            Finding("not_audited", cause, f"The table leaves out {STRATEGIES[name]}.")
            for name, cause in missing.items()
        ),
    )


def _predicted(model: Model, X: Any, kind: str) -> tuple[Array, float]:
    runs = [timed(lambda: predict(model, X, kind)) for _ in range(3)]
    return runs[0][0], min(seconds for _, seconds in runs)


def _figures(
    pool: Pool, plain: Pool, measure: Measure, runs: Sequence[tuple[Array, float, float]]
) -> dict[str, float]:
    found = spread_figures(pool)
    for name, how in {"score": measure, "log_loss": LOG_LOSS}.items():
        if name == "score" or pool.has_probabilities:
            mean = Scorer(pool, how).overall.mean
            found[name] = (mean.value, mean.plain_interval(None))
    found["score_change"] = paired_change(pool, plain, measure)
    for name, column in (("train_seconds", 1), ("predict_seconds", 2)):
        seconds = np.array([run[column] for run in runs])
        mean_time, half = float(seconds.mean()), margin(float(standard_error(seconds)), len(runs))
        found[name] = (mean_time, Interval(max(mean_time - half, 0), mean_time + half, "repeats"))
    return columns(found, (*FIGURES, "score_change"))
