"""The main job: from a table to the one model to ship."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

import numpy as np
from sklearn.pipeline import Pipeline

from seedwise.core.errors import InputError
from seedwise.core.order import ORDER_KEPT, in_canonical_order
from seedwise.core.pool import Pool
from seedwise.core.results import Finding, Table
from seedwise.core.types import Array
from seedwise.io.runs import Run, RunSchema
from seedwise.io.tables.raw import RawTable
from seedwise.learners import registry
from seedwise.learners.base.fitted import with_threshold
from seedwise.learners.common.default_metric import objective_of, why_unscored
from seedwise.learners.common.outputs import predict_outputs
from seedwise.learners.common.positions import needs_row_order
from seedwise.measure.membership import Membership
from seedwise.measure.metrics import resolve_metric
from seedwise.measure.stability import SAMPLES_ROWS
from seedwise.ship.distillation.inputs import DistillationInputs
from seedwise.ship.ensembles.voting_model import check_averageable
from seedwise.ship.selection.select import select
from seedwise.ship.strategy import StrategyResult, check_strategy, check_strategy_fits, ship
from seedwise.tabular.dataset import ColumnRoles, Dataset, dataset_of
from seedwise.tabular.features import (
    feature_frame,
    inheritable_model,
    known_levels,
    preparation,
    respelled,
)
from seedwise.tabular.recipes import recipe
from seedwise.training.checkpoint import Checkpoint
from seedwise.training.data import Data
from seedwise.training.fitting import fit_alone
from seedwise.training.members import plan
from seedwise.training.train import train
from seedwise.workflows.baselines import constant_model, fair_baselines
from seedwise.workflows.fit_result import Fit
from seedwise.workflows.predict import check_works
from seedwise.workflows.release import anchored_change
from seedwise.workflows.rerun_noise import Reruns
from seedwise.workflows.scoreboard import SAVED, scoreboard
from seedwise.workflows.settings import Settings, inherited_roles, inherited_settings


def fit_table(
    sheet: RawTable,
    roles: ColumnRoles,
    settings: Settings,
    *,
    test: RawTable | None = None,
    unlabelled: RawTable | None = None,
    anchor: Run | None = None,
    checkpoint: Checkpoint | None = None,
    progress: Callable[[int], None] | None = None,
) -> Fit:
    """Train a pool on a table and make the one model to ship.

    Whatever can be refused is refused before the pool is trained: the checkpoint's ``check``
    sees an unfitted member, and the threshold and metric are first tried on the baselines.
    """
    check_strategy(settings.strategy, anchor is not None)
    if anchor is not None:
        check_works(anchor, sheet)
        sheet = respelled(sheet, known_levels(anchor.model))
        roles = inherited_roles(roles, anchor.contract, sheet)
    data = dataset_of(sheet, roles, anchor)
    levels = {name: data.training.X[name].dropna().unique() for name in data.columns.text}
    test, unlabelled = (other and respelled(other, levels) for other in (test, unlabelled))
    if anchor is not None:
        settings = inherited_settings(settings, anchor.contract, data.task)
    classifier = data.task != "regression"
    if not classifier and settings.threshold is not None:
        raise InputError("A regression model has no threshold to apply.", "Leave --threshold out.")
    test_rows, test_findings = (None, []) if test is None else data.fresh_rows(test, anchor)
    prepare, findings = preparation(data.training.X, data.columns)
    make = recipe(settings.model or registry.DEFAULT, classifier, prepare, data.training.y)
    example = make(settings.seed)
    check_strategy_fits(settings.strategy, example, {})
    if unscored := why_unscored(example, settings.metric, has_groups=False):
        raise InputError(unscored.message, "Name a metric with --metric.")
    own_loss = objective_of(example).metric
    settings = replace(settings, metric=settings.metric or own_loss)
    if checkpoint is not None and checkpoint.check is not None:
        checkpoint.check(example)
    if data.time is None and needs_row_order(example):
        findings.append(ORDER_KEPT)
    else:
        data = data.in_canonical_order()
    kind = "labels" if classifier else "values"
    if hasattr(example, "predict_proba"):
        kind = "probabilities"
    if settings.strategy == "ensemble":
        check_averageable(kind)
    columns = data.columns.numeric, data.columns.text
    materials = DistillationInputs(
        data.training.X,
        None if anchor is None else inheritable_model(anchor, data.training.X),
        None if unlabelled is None else in_canonical_order(feature_frame(unlabelled, *columns)),
        holdout=(data.holdout.X, data.holdout.y),
        size=settings.size,
        seed=settings.seed,
    )
    decide = (kind, settings.threshold, settings.positive, settings.metric)

    scored_on = [rows for rows in (data.holdout, test_rows) if rows is not None]
    constant = constant_model(data.training, classifier)
    fits = {
        label: partial(
            _fitted_once, recipe(name, classifier, prepare, data.training.y), data, settings.seed
        )
        for label, name in registry.BASELINES.items()
        if not resolve_metric(own_loss, kind).off_centre
    }
    baselines, baseline_findings = fair_baselines(fits, constant, scored_on)
    for rows in scored_on:
        scoreboard(baselines or {"constant": constant}, rows, *decide)
    pool = train(
        make,
        data.training.X,
        data.training.y,
        (data.holdout.X, data.holdout.y),
        settings.n,
        settings.vary,
        settings.seed,
        settings.n_jobs,
        checkpoint,
        threshold=settings.threshold,
        positive=settings.positive,
        metric=settings.metric,
        ids=data.holdout.ids,
        groups=data.holdout.groups,
        progress=progress,
    )
    selection = select(pool)
    shipment, room = ship(pool, selection, settings.strategy, materials)
    reruns = Reruns(make, data.training.y, materials, pool, selection, shipment, settings.n_jobs)
    plain_noise, noise, rerun_findings = reruns.noise()
    contract = _contract(data, roles, settings, pool, str(selection.metric), shipment.strategy)
    keys = (np.unique(data.keys_of(rows)) for rows in (data.training, data.holdout))
    run = Run(_served(shipment, pool), contract, asdict(noise), *keys)
    change, fresh = None, None
    if anchor is not None and room is not None and room.anchor is not None:
        old_X, retrains = (
            room.anchor.renamed(data.holdout.X),
            _retrains(pool, make, data, settings.seed),
        )
        change, fresh = anchored_change(anchor, run, pool, retrains, old_X, data.holdout.X)
    models = {SAVED: shipment.model, **baselines}
    on_holdout = scoreboard(models, data.holdout, *decide)
    on_test = None if test_rows is None else scoreboard(models, test_rows, *decide)
    return Fit(
        run=run,
        pool=pool,
        selection=selection,
        shipment=shipment,
        noise=noise,
        plain_noise=plain_noise,
        change=change,
        fresh_change=fresh,
        contract=contract,
        training_rows=len(data.training.y),
        holdout_rows=pool.n_rows,
        test_rows=None if test_rows is None else len(test_rows.y),
        holdout=on_holdout,
        test=on_test,
        findings=(
            *data.findings,
            *findings,
            *test_findings,
            *shipment.findings,
            *rerun_findings,
            *baseline_findings,
            *_outscored(on_holdout if on_test is None else on_test, contract.model),
        ),
    )


def _fitted_once(make: Callable[[int], Pipeline], data: Dataset, seed: int) -> Pipeline:
    rows = Data(data.training.X, data.training.y, data.holdout.X)
    return fit_alone(plan(make, 1, seed)[0], rows).model


def _retrains(pool: Pool, make: Callable[[int], Pipeline], data: Dataset, seed: int) -> Array:
    """The outputs of plain fits to all the training rows: the members, unless they saw fewer."""
    if pool.varied in SAMPLES_ROWS:
        return predict_outputs(_fitted_once(make, data, seed), data.holdout.X, pool.classes)[None]
    return Membership.of(pool).pool.outputs()


def _served(shipment: StrategyResult, pool: Pool) -> Pipeline:
    """The shipped model as a Pipeline, with the pool's threshold built in."""
    model = shipment.model
    model = Pipeline([("ensemble", model)]) if shipment.strategy == "ensemble" else model
    return with_threshold(model, pool.decision_rule)


def _contract(
    data: Dataset, roles: ColumnRoles, settings: Settings, pool: Pool, metric: str, strategy: str
) -> RunSchema:
    column = pool.decision_rule.positive_column
    return RunSchema(
        target=data.target,
        task=data.task,
        numeric=data.columns.numeric,
        text=data.columns.text,
        id=data.id,
        threshold=settings.threshold,
        positive=None if column is None else pool.classes[column],
        metric=metric,
        model=settings.model or registry.DEFAULT,
        strategy=strategy,
        key=data.key,
        dropped=list(roles.drop),
        time=data.time,
    )


def _outscored(board: Table, family: str) -> list[Finding]:
    return [
        Finding(
            "baseline_better",
            f"A plain {row['model']} scores measurably better than the saved model.",
            f"Try --model {registry.BASELINES[row['model']]}.",
        )
        for row in board
        if row["beats_saved"] and registry.BASELINES[row["model"]] != family
    ]
