"""The main job: from a table to the one model to ship."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from seedwise import learners
from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.results import UNEXPORTED, Finding, Record, Table
from seedwise.core.words import counted, number, spoken
from seedwise.io.runs import Contract
from seedwise.io.sheet import Sheet
from seedwise.ship.scoreboard import SAVED, scoreboard
from seedwise.ship.select import Selection, select
from seedwise.training.dataset import Dataset, Roles, dataset_of
from seedwise.training.features import preparation
from seedwise.training.fitting import Data, fit_members
from seedwise.training.members import plan
from seedwise.training.recipes import recipe
from seedwise.training.train import train


@dataclass(frozen=True)
class Settings:
    """How to train, and how to decide."""

    model: str = learners.DEFAULT
    n: int = 12
    vary: str = "auto"
    seed: int = 0
    n_jobs: int | None = None
    threshold: float | None = None
    positive: str | None = None
    metric: str | None = None


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fit(Record):
    """What was learnt from a table, and how well it does.

    Attributes:
        model: A plain scikit-learn Pipeline that takes the raw table.
        holdout: The saved model and the baselines, on the rows that chose the saved model.
        test: The same on rows that chose nothing, if any were given.
    """

    model: Pipeline = field(metadata=UNEXPORTED)
    pool: Pool = field(metadata=UNEXPORTED)
    selection: Selection = field(metadata=UNEXPORTED)
    family: str
    contract: Contract
    training_rows: int
    holdout_rows: int
    test_rows: int | None
    holdout: Table
    test: Table | None

    @property
    def summary(self) -> str:
        """What was trained, as a phrase."""
        return (
            f"{self.pool.n_members} members ({self.family}) to predict {self.contract.target!r} "
            f"({self.contract.task}) from {counted(self.training_rows, 'row')}, with "
            f"{self.holdout_rows:,} more held out"
        )

    @property
    def verdict(self) -> list[str]:
        rows = counted(self.holdout_rows, "hold-out row")
        sentences = [
            f"On the {rows}, which chose it and so flatter it, {self._scores(self.holdout)}"
        ]
        if self.test is not None and self.test_rows is not None:
            rows = counted(self.test_rows, "test row")
            sentences.append(f"On {rows} that chose nothing, {self._scores(self.test)}")
        return sentences

    def _scores(self, board: Table) -> str:
        metric = self.contract.metric

        def score(row: dict[str, float]) -> str:
            if metric in row:
                return number(row["score"])
            aside = f"R² {row['r2']:.2f}" if "r2" in row else f"{row['accuracy']:.1%} right"
            return f"{number(row['score'])} ({aside})"

        saved, *others = board
        beside = " and ".join(f"a plain {row['model']} {score(row)}" for row in others)
        return f"its {spoken(metric)} is {score(saved)}, beside {beside}."


def fit_table(
    sheet: Sheet,
    roles: Roles,
    settings: Settings,
    test: Sheet | None = None,
    *,
    check: Callable[[Pipeline], None] | None = None,
    progress: Callable[[int], None] | None = None,
) -> Fit:
    """Train a pool on a table and choose its member to ship.

    Whatever can be refused is refused before the pool is trained: ``check`` sees an unfitted
    member, and the threshold and metric are first tried on the baselines.
    """
    data = dataset_of(sheet, roles)
    classifier = data.task != "regression"
    if not classifier and settings.threshold is not None:
        raise InputError("A regression model has no threshold to apply.", "Leave --threshold out.")
    test_rows, test_findings = (None, []) if test is None else data.fresh_rows(test)
    prepare, findings = preparation(data.training.X, data.columns)
    make = recipe(settings.model, classifier, prepare)
    example = make(settings.seed)
    if check is not None:
        check(example)
    kind = "labels" if classifier else "values"
    if hasattr(example, "predict_proba"):
        kind = "probabilities"
    decide = (kind, settings.threshold, settings.positive, settings.metric)

    baselines = {
        label: _fitted_once(recipe(name, classifier, prepare), data, settings.seed)
        for label, name in learners.BASELINES.items()
    }
    for rows in filter(None, (data.holdout, test_rows)):
        scoreboard(baselines, rows, *decide)
    pool = train(
        make,
        data.training.X,
        data.training.y,
        (data.holdout.X, data.holdout.y),
        settings.n,
        settings.vary,
        settings.seed,
        settings.n_jobs,
        threshold=settings.threshold,
        positive=settings.positive,
        metric=settings.metric,
        ids=data.holdout.ids,
        groups=data.holdout.groups,
        progress=progress,
    )
    selection = select(pool)
    models = {SAVED: selection.model, **baselines}
    on_holdout = scoreboard(models, data.holdout, *decide)
    on_test = None if test_rows is None else scoreboard(models, test_rows, *decide)
    return Fit(
        model=_deciding(selection.model, pool, data),
        pool=pool,
        selection=selection,
        family=settings.model,
        contract=_contract(data, settings, pool, str(selection.metric)),
        training_rows=len(data.training.y),
        holdout_rows=pool.n_rows,
        test_rows=None if test_rows is None else len(test_rows.y),
        holdout=on_holdout,
        test=on_test,
        findings=(
            *data.findings,
            *findings,
            *test_findings,
            *_outscored(on_holdout if on_test is None else on_test, settings),
        ),
    )


def _fitted_once(make: Callable[[int], Pipeline], data: Dataset, seed: int) -> Pipeline:
    rows = Data(data.training.X, data.training.y, data.holdout.X, {})
    return fit_members(plan(make, 1, seed), rows, stacked=False)[0].model


def _deciding(model: Pipeline, pool: Pool, data: Dataset) -> Pipeline:
    """The model with the pool's threshold built in."""
    if pool.threshold is None:
        return model
    *steps, (name, learner) = model.steps
    positive = pool.classes[pool.decider.positive_column or 0]
    cut = FixedThresholdClassifier(
        FrozenEstimator(learner),
        threshold=pool.threshold,
        pos_label=positive,
        response_method="predict_proba",
    )
    # Around a frozen learner, fitting only checks its arguments.
    cut.fit(np.zeros((len(data.training.y), 1)), data.training.y)
    return Pipeline([*steps, (name, cut)])


def _contract(data: Dataset, settings: Settings, pool: Pool, metric: str) -> Contract:
    column = pool.decider.positive_column
    return Contract(
        target=data.target,
        task=data.task,
        numeric=data.columns.numeric,
        text=data.columns.text,
        id=data.id,
        threshold=settings.threshold,
        positive=None if column is None else pool.classes[column],
        metric=metric,
    )


def _outscored(board: Table, settings: Settings) -> list[Finding]:
    return [
        Finding(
            "baseline_better",
            f"A plain {row['model']} scores measurably better than the saved model.",
            f"Try --model {learners.BASELINES[row['model']]}.",
        )
        for row in board
        if row["beats_saved"] and learners.BASELINES[row["model"]] != settings.model
    ]
