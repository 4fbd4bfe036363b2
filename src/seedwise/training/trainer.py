"""Train members on one split, with one set of workers and one checkpoint, and pool them."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import TypeAlias, get_args

from seedwise.core.decisions import Scoring
from seedwise.core.errors import check_choice
from seedwise.core.offsets import offset_findings
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.samples import Split
from seedwise.core.types import Location, Model
from seedwise.learners.common.obstacles import fit_parameter_findings
from seedwise.learners.common.outputs import predict
from seedwise.training.checkpoint import Checkpoint, CheckpointStore
from seedwise.training.fitting import Failure, Fitted, Task
from seedwise.training.members import Member, check_plan
from seedwise.training.pooling import build_pool, resolve_scoring, split_failures
from seedwise.training.variation import Vary
from seedwise.training.workers import Executor

Outcomes: TypeAlias = dict[str, Fitted | Failure]


@dataclass(frozen=True, kw_only=True)
class PoolOptions:
    """How to train a pool. ``train`` describes each field but the last.

    Attributes:
        pools: How many pools' worth of fits the whole job has, which may make workers pay.
    """

    n: int = 12
    vary: str = "auto"
    seed: int = 0
    n_jobs: int | None = None
    checkpoint: Location | Checkpoint | None = None
    scoring: Scoring = field(default_factory=Scoring)
    progress: Callable[[int], None] | None = None
    pools: int = 1

    def __post_init__(self) -> None:
        check_choice("vary", self.vary, get_args(Vary))
        check_plan(self.n, self.seed)


class Trainer(ExitStack):
    """Trains the members that a checkpoint does not already hold.

    ``first`` stands for the recipe, in the scoring and in the checkpoint's description of its run.
    """

    def __init__(self, first: Member, split: Split, options: PoolOptions) -> None:
        super().__init__()
        params = split.train.fit_params
        self.split, self.scoring, findings = resolve_scoring(first.model, split, options.scoring)
        self._findings = findings + offset_findings(params)
        self._findings += fit_parameter_findings(first.model, params)
        self._progress, self._store = options.progress or (lambda done: None), None
        if (place := options.checkpoint) is not None:
            place = Checkpoint.of(place)
            self._store = CheckpointStore(place, first, self.split, options.seed, options.vary)
        self.executor = self.enter_context(Executor(self.split, options.n_jobs, options.pools))

    def add(self, tasks: Sequence[Task], how: str, outcomes: Outcomes) -> None:
        """Add these tasks' members to ``outcomes``. ``how`` says what differs between them."""
        if self._store is not None:
            found = {m.name: self._store.find(m, how) for task in tasks for m in task.members}
            outcomes |= {name: one for name, one in found.items() if one is not None}
        left = [Task([m for m in ms if m.name not in outcomes], stacked) for ms, stacked in tasks]
        self._progress(len(outcomes))
        for member, outcome in self.executor.perform([task for task in left if task.members]):
            stores = (
                self._store is not None and time.monotonic() >= self._store.checkpoint.not_before
            )
            if self._store is not None and stores and isinstance(outcome, Fitted):
                outcome = self._store.save(member, how, outcome)
            outcomes[member.name] = outcome
            self._progress(len(outcomes))

    def models(
        self, members: Sequence[Member], how: str, fitted: Sequence[Fitted]
    ) -> Sequence[Model]:
        """The models of trained members. Those in a checkpoint are opened when they are used."""
        if self._store is None:
            return [one.model for one in fitted]
        return self._store.lazy_models(members, how, fitted)

    def pool(
        self, members: Sequence[Member], how: str, outcomes: Outcomes, *findings: Finding
    ) -> Pool:
        """The pool of those members that were trained."""
        split = self.split
        named = {member.name: outcomes[member.name] for member in members}
        fitted, failures = split_failures(named, split.train.y)
        found = [*self._findings, *findings, *failures]
        trained = [member for member in members if member.name in fitted]
        models = self.models(trained, how, [*fitted.values()])
        found += self._store.findings if self._store else []
        if any(one.on_training_rows for one in fitted.values()):  # Then all are compared on those.
            split = Split(split.train)
            for index, (name, one) in enumerate(fitted.items()):
                if not one.on_training_rows:
                    predictions = predict(models[index], split.train.inputs, one.kind)
                    fitted[name] = replace(one, predictions=predictions)
        details = {"models": models, "varied": how, "findings": found}
        return build_pool(fitted, split, **details, **self.scoring._asdict())
