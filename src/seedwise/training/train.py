"""Train the same model several times, and keep its predictions as a pool."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from seedwise.core.causes import CAUSES
from seedwise.core.decisions import Threshold
from seedwise.core.errors import InputError, check_choice
from seedwise.core.frames import to_cpu
from seedwise.core.offsets import offset_findings
from seedwise.core.pool import MAX_MEMBERS, Pool
from seedwise.core.results import Finding
from seedwise.core.types import Label, Location, Metric, Model
from seedwise.learners.common.obstacles import fit_parameter_findings
from seedwise.learners.common.outputs import predict
from seedwise.learners.common.settings import ignores_seed
from seedwise.training.checkpoint import Checkpoint, Store
from seedwise.training.data import Data
from seedwise.training.fitting import Failure, Fitted, Task, tasks_of
from seedwise.training.holdouts import Split, split_of
from seedwise.training.members import Member, plan
from seedwise.training.pooling import judged, pooled, split_failures
from seedwise.training.variation import SUBSAMPLE, varied
from seedwise.training.workers import Executor

NEGLIGIBLE = 1e-3
"""Members count as identical when they differ by less than this share of how rows differ."""

_SEED_IGNORED = Finding(
    "seed_ignored",
    f"A new seed does not change this model, so each member got its own {SUBSAMPLE:.0%} of the "
    "training rows.",
    "Read the figures as the effect of slightly different data.",
)


def train(
    model: Model | Callable[[int], Model],
    X: Any,
    y: Any,
    holdout: Any,
    n: int = 12,
    vary: str = "auto",
    seed: int = 0,
    n_jobs: int | None = None,
    checkpoint: Location | Checkpoint | None = None,
    fit_params: Mapping[str, Any] | None = None,
    *,
    sample_weight: Any = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
    ids: Any = None,
    groups: Any = None,
    progress: Callable[[int], None] | None = None,
) -> Pool:
    """Train ``n`` members, and return their models and their predictions for the hold-out.

    A member that fails is left out, and named with its cause in the pool's findings.

    Args:
        model: A scikit-learn estimator or Pipeline, whose every nested seed is replaced; or a
            function from a seed to one, whose unset seeds are filled in.
        X, y: The training rows.
        holdout: ``(X_val, y_val)``, ``X_val`` alone, or a scikit-learn splitter, whose last split
            divides ``X``. For a model that is fitted with offsets, ``(X_val, y_val, offset_val)``.
        vary: ``"seed"``; the seed and the rows, as ``"subsample"`` (95% of them), ``"bootstrap"``
            or ``"shuffle"``; any other source of change that ``sources`` measures, at one seed;
            or ``"auto"``, which is ``"seed"`` unless that changes nothing, and then
            ``"subsample"``.
        seed: Fixes the whole pool.
        n_jobs: The budget of cores; -1 is all. By default all, or one for a small table. The pool
            is the same for any value, and on any joblib back end.
        checkpoint: A folder that gets each member as it finishes. The same call, or one with a
            larger ``n``, trains only what is missing. The pool's models are then opened on use.
        fit_params: Passed to each ``fit``. Whatever has one entry a row follows the rows, and a
            ranker's queries stay whole.
        sample_weight: For the rows of ``X``. It finds its way to the last step of a Pipeline.
        threshold, positive, metric: Kept with the pool, as the defaults of every analysis. The
            metric defaults to the loss that the model minimises.
        ids, groups: For the hold-out's rows, or with a splitter, for all rows. The ids default to
            a data frame's index. A ranker's hold-out needs its queries as ``groups``.
        progress: Called with the number of members finished so far.
    """
    members, (X, y, holdout) = checked_plan(model, n, seed), to_cpu((X, y, holdout))
    data = Data.checked(members[0].model, X, y, holdout, fit_params, sample_weight)
    return train_pool(
        members,
        split_of(data, seed, ids, groups),
        seed,
        vary=vary,
        n_jobs=n_jobs,
        checkpoint=checkpoint,
        threshold=threshold,
        positive=positive,
        metric=metric,
        progress=progress,
    )


def train_pool(
    members: list[Member],
    split: Split,
    seed: int,
    *,
    vary: str = "auto",
    n_jobs: int | None = None,
    checkpoint: Location | Checkpoint | None = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
    progress: Callable[[int], None] | None = None,
) -> Pool:
    """``train``, once its members are planned and its rows are checked and split."""
    check_choice("vary", vary, ("auto", *CAUSES))
    example, data, store = members[0].model, split.data, None
    split, options, findings = judged(example, split, threshold, positive, metric)
    findings += offset_findings(data.fit_params) + fit_parameter_findings(example, data.fit_params)
    if checkpoint is not None:
        place = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(Path(checkpoint))
        store = Store(place, members[0], data, seed, vary)
    with Executor(data, n_jobs) as crew:
        run = _Run(crew, store, progress or (lambda done: None))
        how, members, outcomes = (
            run.automatic(members) if vary == "auto" else run.fixed(members, vary)
        )
    if (vary, how) == ("auto", "subsample"):
        findings.append(_SEED_IGNORED)

    fitted, failures = split_failures(
        {member.name: outcomes[member.name] for member in members}, data.y
    )
    findings += failures
    models: Sequence[Model] = [one.model for one in fitted.values()]
    if store is not None:
        models = store.shelf([m for m in members if m.name in fitted], how, [*fitted.values()])
        findings += store.findings
    if any(one.on_training_rows for one in fitted.values()):  # Then all are compared on those.
        split = Split(data)
        for index, (name, one) in enumerate(fitted.items()):
            if not one.on_training_rows:
                fitted[name] = replace(
                    one, predictions=predict(models[index], data.inputs, one.kind)
                )
    return pooled(fitted, split, models=models, varied=how, findings=findings, **options)


def checked_plan(model: Model | Callable[[int], Model], n: int, seed: int) -> list[Member]:
    if not 2 <= n <= MAX_MEMBERS or seed < 0:
        raise InputError(
            f"Cannot train {n} members from seed {seed}.",
            f"Ask for 2 to {MAX_MEMBERS:,} members, and a seed of 0 or more.",
        )
    return plan(model, n, seed)


_Outcomes = dict[str, Fitted | Failure]


@dataclass(frozen=True)
class _Run:
    """Both ways to train give what was varied, the members so varied, and their outcomes."""

    crew: Executor
    store: Store | None
    progress: Callable[[int], None]

    def fixed(self, members: list[Member], how: str) -> tuple[str, list[Member], _Outcomes]:
        members, outcomes = varied(members, how, self.crew.data), _Outcomes()
        self._add(tasks_of(members, self.crew.data), how, outcomes)
        return how, members, outcomes

    def automatic(self, members: list[Member]) -> tuple[str, list[Member], _Outcomes]:
        """A first wave shows whether the seed matters, before the rest are paid for."""
        if all(ignores_seed(member.model, len(self.crew.data.y)) for member in members):
            return self.fixed(members, "subsample")
        tasks, outcomes = tasks_of(members, self.crew.data), _Outcomes()
        first = len(tasks) if tasks[0].stacked else max(2, self.crew.size(members))
        for wave in (tasks[:first], tasks[first:]):
            self._add(wave, "seed", outcomes)
            fitted = [one for m in members if isinstance(one := outcomes.get(m.name), Fitted)]
            # Labels and other coarse outputs often agree by chance, so there every member must.
            decided = len(fitted) > 1 and (len(outcomes) == len(members) or _fine(fitted[0]))
            if decided and all(_identical(fitted[0], one) for one in fitted[1:]):
                return self.fixed(members, "subsample")
        return "seed", members, outcomes

    def _add(self, tasks: Sequence[Task], how: str, outcomes: _Outcomes) -> None:
        if self.store is not None:
            found = {m.name: self.store.find(m, how) for task in tasks for m in task.members}
            outcomes |= {name: one for name, one in found.items() if one is not None}
        left = [Task([m for m in ms if m.name not in outcomes], stacked) for ms, stacked in tasks]
        self.progress(len(outcomes))
        for member, outcome in self.crew.perform([task for task in left if task.members]):
            if self.store is not None and isinstance(outcome, Fitted):
                outcome = self.store.keep(member, how, outcome)
            outcomes[member.name] = outcome
            self.progress(len(outcomes))


def _fine(member: Fitted) -> bool:
    outputs = member.predictions
    return member.kind != "labels" and len(np.unique(outputs, axis=0)) > len(outputs) / 2


def _identical(first: Fitted, second: Fitted) -> bool:
    a, b = first.predictions, second.predictions
    if first.kind == "labels" or a.shape != b.shape:
        return np.array_equal(a, b)
    return bool(np.mean(np.square(a - b)) <= NEGLIGIBLE**2 * np.mean(np.var(a, axis=0)))
