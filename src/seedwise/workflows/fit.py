"""The job of ``seedwise fit``: from a table to the one model to ship."""

from dataclasses import asdict, replace
from typing import cast

import numpy as np
from sklearn.pipeline import Pipeline

from seedwise.core.errors import InputError
from seedwise.core.order import ORDER_KEPT, in_canonical_order
from seedwise.core.results import Finding
from seedwise.core.types import Model
from seedwise.display.options import option
from seedwise.io.runs import Run, RunSchema
from seedwise.io.tables.raw import RawTable
from seedwise.learners import registry
from seedwise.learners.base.fitted import with_threshold
from seedwise.learners.common.default_metric import objective_of, unscored_finding
from seedwise.learners.common.outputs import kind_of, predict_outputs
from seedwise.learners.common.positions import needs_row_order
from seedwise.measure.membership import Membership
from seedwise.measure.metrics import resolve_metric
from seedwise.measure.noise import Noise
from seedwise.ship.distillation.shifts import squared_distance
from seedwise.ship.selection.select import select
from seedwise.ship.stable import StableFit, StableOptions, fit_stable
from seedwise.tabular.dataset import ColumnRoles, Dataset, make_dataset
from seedwise.tabular.features import (
    feature_frame,
    inheritable_model,
    known_levels,
    make_preprocessor,
    match_spellings,
)
from seedwise.tabular.recipes import make_recipe
from seedwise.training.checkpoint import Checkpoint
from seedwise.training.train import train_pool
from seedwise.workflows.baselines import better_baselines, constant_model, fit_baselines
from seedwise.workflows.fit_result import Fit
from seedwise.workflows.inheritance import inherit_model, inherit_roles
from seedwise.workflows.predict import check_loads
from seedwise.workflows.release import anchored_change
from seedwise.workflows.rerun_noise import Reruns
from seedwise.workflows.scoreboard import scoreboard


def fit_table(
    table: RawTable,
    roles: ColumnRoles,
    family: str | None,
    options: StableOptions,
    *,
    test: RawTable | None = None,
    unlabelled: RawTable | None = None,
    anchor: Run | None = None,
) -> Fit:
    """Split a table, fit the stable model to it, and measure that against baselines and reruns.

    Whatever can be refused is refused before the pool is trained.
    """
    if anchor is not None:
        check_loads(anchor, table)
        table = match_spellings(table, known_levels(anchor.model))
        roles = inherit_roles(roles, anchor.schema, table)
    data = make_dataset(table, roles, anchor)
    if anchor is not None:
        family, scoring = inherit_model(family, options.scoring, anchor.schema, data.task)
        options = replace(options, scoring=scoring, anchor=inheritable_model(anchor, data.train.X))
    family = family or registry.DEFAULT

    levels = {name: data.train.X[name].dropna().unique() for name in data.columns.text}
    test_rows, test_findings = None, list[Finding]()
    if test is not None:
        test_rows, test_findings = data.test_rows(match_spellings(test, levels), anchor)
    if unlabelled is not None:
        X = feature_frame(
            match_spellings(unlabelled, levels), data.columns.numeric, data.columns.text
        )
        options = replace(options, unlabelled=in_canonical_order(X))

    prepare, findings = make_preprocessor(data.train.X, data.columns)
    recipe = make_recipe(family, data, prepare)
    example = recipe(options.seed)
    options = _check_options(options, example, data)
    if data.time is None and needs_row_order(example):
        findings.append(ORDER_KEPT)
    else:
        data = data.in_canonical_order()

    split, kind = data.split, kind_of(example, data.train.y)
    scored_on = [rows for rows in (split.holdout, test_rows) if rows is not None]
    baselines, baseline_findings = dict[str, Model](), list[Finding]()
    if not resolve_metric(objective_of(example).metric, kind).off_centre:  # Such as a quantile.
        baselines, baseline_findings = fit_baselines(data, prepare, options.seed, scored_on)
    for rows in scored_on:  # This refuses a threshold or a metric that does not apply.
        scoreboard(baselines or {"constant": constant_model(data)}, rows, kind, options.scoring)

    # The report describes plain retrains, so it has a pool of the recipe whatever is shipped.
    pool = train_pool(recipe, split, options)
    stable = fit_stable(recipe, split, replace(options, keep_order=True), pool)  # Already sorted.
    if stable.pool is not pool:
        stable = replace(stable, pool=pool, selection=select(pool))

    plain_noise, noise, rerun_findings = Reruns(stable).noise()
    run = _make_run(stable, data, roles, family, noise)
    change, fresh_change = (None, None) if anchor is None else anchored_change(anchor, run, stable)
    models = {"saved model": stable.result.model, **baselines}
    scores = [scoreboard(models, rows, kind, options.scoring) for rows in scored_on]
    return Fit(
        run=run,
        pool=stable.pool,
        selection=stable.selection,
        shipment=stable.result,
        distance=_distance_from_pool(stable),
        noise=noise,
        plain_noise=plain_noise,
        change=change,
        fresh_change=fresh_change,
        contract=run.schema,
        training_rows=data.train.size,
        holdout_rows=data.holdout.size,
        test_rows=None if test_rows is None else test_rows.size,
        holdout=scores[0],
        test=None if test_rows is None else scores[1],
        findings=(
            *data.findings,
            *findings,
            *test_findings,
            *stable.result.findings,
            *rerun_findings,
            *baseline_findings,
            *better_baselines(scores[-1], family),
        ),
    )


def _check_options(options: StableOptions, example: Model, data: Dataset) -> StableOptions:
    """Refuse options that do not apply to this model, and fill in the default metric."""
    threshold, _, metric = options.scoring
    if threshold is not None and not data.is_classification:
        remedy = f"Leave {option('threshold')} out."
        raise InputError("A regression model has no threshold to apply.", remedy)
    options.check(example, data.train)
    if unscored := unscored_finding(example, metric, has_groups=False):
        raise InputError(unscored.message, f"Name a metric with {option('metric')}.")
    if isinstance(options.checkpoint, Checkpoint) and options.checkpoint.check is not None:
        options.checkpoint.check(example)
    metric = metric or objective_of(example).metric
    return replace(options, scoring=options.scoring._replace(metric=metric))


def _distance_from_pool(stable: StableFit) -> float:
    pool, X = stable.pool, stable.inputs.split.evaluation.inputs
    outputs = predict_outputs(stable.result.model, X, pool.classes)
    return float(squared_distance(outputs, Membership.of(pool).pool.outputs().mean(axis=0)).mean())


def _make_run(
    stable: StableFit, data: Dataset, roles: ColumnRoles, family: str, noise: Noise
) -> Run:
    """What is saved. The model is a Pipeline, with any threshold built in."""
    model, rule = stable.result.model, stable.pool.decision_rule
    if stable.result.strategy == "ensemble":
        model = Pipeline([("ensemble", model)])
    schema = RunSchema(
        target=data.target,
        task=data.task,
        numeric=data.columns.numeric,
        text=data.columns.text,
        id=data.id,
        threshold=cast(float | None, rule.threshold),
        positive=None if rule.positive_column is None else rule.classes[rule.positive_column],
        metric=str(stable.selection.metric),
        model=family,
        strategy=stable.result.strategy,
        key=data.key,
        dropped=list(roles.drop),
        time=data.time,
    )
    keys = (np.unique(data.keys_of(rows)) for rows in (data.train, data.holdout))
    return Run(with_threshold(model, rule), schema, asdict(noise), *keys)
