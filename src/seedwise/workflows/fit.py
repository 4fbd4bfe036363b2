"""The job of ``seedwise fit``: from a table to the one model to ship.

The saved model learns from every row. The report needs rows that no model has seen, so its pool
and its baselines are fitted without the hold-out.
"""

from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import cast

import numpy as np
from sklearn.pipeline import Pipeline

from seedwise.core.errors import InputError
from seedwise.core.order import in_canonical_order
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.samples import Samples, Split
from seedwise.core.types import Model
from seedwise.display.options import option
from seedwise.io.checkpoints import ALL_ROWS
from seedwise.io.runs import Run, RunSchema
from seedwise.io.tables.raw import RawTable
from seedwise.learners.base.fitted import with_threshold
from seedwise.learners.common.default_metric import objective_of, unscored_finding
from seedwise.learners.common.native import NativeModel
from seedwise.learners.common.outputs import kind_of
from seedwise.learners.registry import PREFERRED
from seedwise.measure.metrics import resolve_metric
from seedwise.measure.noise import Noise
from seedwise.ship.selection.select import select
from seedwise.ship.stable import StableFit, StableOptions, fit_stable
from seedwise.tabular.dataset import ColumnRoles, Dataset
from seedwise.tabular.features import feature_frame, match_spellings
from seedwise.tabular.profile import profile_of
from seedwise.tabular.recipes import TableRecipe
from seedwise.training.checkpoint import Checkpoint
from seedwise.training.fitting import fit_plain
from seedwise.training.members import plan_members
from seedwise.training.preprocessing import SharedPreprocessing
from seedwise.training.train import train_pool
from seedwise.training.workers import warming_up
from seedwise.workflows.baselines import better_baselines, constant_model, fit_baselines
from seedwise.workflows.fit_result import PLAIN_FIT, SAME_STRATEGY, SAVED, Fit
from seedwise.workflows.release import anchored_change
from seedwise.workflows.rerun_noise import Reruns
from seedwise.workflows.scoreboard import scoreboard
from seedwise.workflows.setup import ModelRequest, Setup, TableProblem, read_problem, set_up

_POOLS = 8  # A run makes about as many fits as this many pools have.


def fit_table(
    table: RawTable,
    roles: ColumnRoles,
    request: ModelRequest,
    options: StableOptions,
    *,
    test: RawTable | None = None,
    unlabelled: RawTable | None = None,
    anchor: Run | NativeModel | None = None,
) -> Fit:
    """Fit the stable model to a table, and measure it against baselines and reruns.

    Whatever can be refused is refused before the pool is trained. The scoring is the request's.
    """
    problem = read_problem(table, roles, request, anchor)
    test_rows, test_findings, more_rows = _other_tables(problem, test, unlabelled)
    with ExitStack() as stack:
        if problem.request.family in (None, PREFERRED):  # Its fits are slow even on few rows.
            options = replace(options, pools=_POOLS)
            stack.enter_context(warming_up(options.n_jobs, _POOLS * problem.data.train.X.size))
        setup, old = set_up(problem, options.n_jobs), problem.anchor
        if isinstance(options.checkpoint, Checkpoint) and options.checkpoint.check is not None:
            options.checkpoint.check(setup.recipe.learner(options.seed))
    recipe, data = setup.recipe, setup.data
    split, example = recipe.split(data), recipe(options.seed)
    test_rows = test_rows and recipe.rows(test_rows)
    options = replace(
        options, scoring=problem.request.scoring, unlabelled=more_rows, keep_order=True
    )
    options = _check_options(replace(options, anchor=old and old.model), example, split.train, data)

    kind, scored_on = kind_of(example, data.rows.y), [split.evaluation, *filter(None, [test_rows])]
    for rows in scored_on:  # This refuses a threshold or a metric that does not apply.
        scoreboard(
            {"constant": constant_model(data)}, replace(rows, fit_params={}), kind, options.scoring
        )
    baselines, baseline_findings = dict[str, Model](), list[Finding]()
    predicts_mean = not resolve_metric(objective_of(example).metric, kind).off_centre
    if predicts_mean and data.offset is None:
        skip = None if recipe.params or test_rows else recipe.name  # The plain fit is that model.
        baselines, baseline_findings = fit_baselines(recipe, data, options.seed, scored_on, skip)

    pool = _train_members(recipe, split, options)
    kept = options.checkpoint and Checkpoint.of(options.checkpoint).inner(ALL_ROWS)
    options = replace(options, progress=None, checkpoint=kept)
    stable = fit_stable(recipe, Split(recipe.rows(data.rows)), options)
    stand_in, plain_noise, noise, rerun_findings = _measure(stable, split, pool)

    run = _make_run(stable, setup, problem.roles, table, noise)
    compared_on = test_rows or (data.new_rows and replace(recipe.rows(data.new_rows), y=None))
    change, fresh_change = anchored_change(run, old, stable, compared_on)
    holdout = scoreboard(stand_in | baselines, split.evaluation, kind, options.scoring)
    models = {SAVED: stable.result.model, **baselines}
    tested = scoreboard(models, test_rows, kind, options.scoring) if test_rows else None
    return Fit(
        run=run,
        pool=pool,
        selection=select(pool),
        shipment=stable.result,
        family_reason=setup.reason,
        noise=noise,
        plain_noise=plain_noise,
        change=change,
        fresh_change=fresh_change,
        contract=run.schema,
        training_rows=data.rows.size,
        member_rows=data.train.size,
        holdout_rows=data.holdout.size,
        test_rows=None if test_rows is None else test_rows.size,
        holdout=holdout,
        test=tested,
        findings=(
            *setup.findings,
            *test_findings,
            *stable.result.findings,
            *rerun_findings,
            *baseline_findings,
            *(
                []
                if setup.reason and not tested
                else better_baselines(tested or holdout, recipe.name)
            ),
        ),
    )


def _other_tables(
    problem: TableProblem, test: RawTable | None, unlabelled: RawTable | None
) -> tuple[Samples | None, list[Finding], object]:
    """The test rows with any findings about them, and the unlabelled rows."""
    data, columns = problem.data, problem.data.columns
    levels = {name: data.rows.X[name].dropna().unique() for name in columns.text}
    rows, findings, X = None, list[Finding](), None
    if test is not None:
        rows, findings = data.test_rows(match_spellings(test, levels), problem.anchor)
    if unlabelled is not None:
        table = match_spellings(unlabelled, levels)
        X = in_canonical_order(feature_frame(table, columns.numeric, columns.text, columns.with_na))
    return rows, findings, X


def _check_options(
    options: StableOptions, example: Model, train: Samples, data: Dataset
) -> StableOptions:
    """Refuse options that do not apply to this model, and fill in the default metric."""
    threshold, _, metric = options.scoring
    if threshold is not None and not data.is_classification:
        remedy = f"Leave {option('threshold')} out."
        raise InputError("A regression model has no threshold to apply.", remedy)
    options.check(example, train)
    if unscored := unscored_finding(example, metric, has_groups=False):
        raise InputError(unscored.message, f"Name a metric with {option('metric')}.")
    metric = metric or objective_of(example).metric
    return replace(options, scoring=options.scoring._replace(metric=metric))


def _train_members(recipe: TableRecipe, split: Split, options: StableOptions) -> Pool:
    """A booster's preprocessing learns nothing from the rows, so they are encoded only once."""
    if recipe.native is None:
        return train_pool(recipe, split, options)
    shared = SharedPreprocessing.fit(plan_members(recipe, 1, options.seed)[0], split)
    return shared.wrap_pool(train_pool(recipe.learner, shared.split, options))


def _measure(
    stable: StableFit, split: Split, pool: Pool
) -> tuple[dict[str, Model], Noise, Noise, list[Finding]]:
    """A model to score on the hold-out, the noise of a plain fit, and that of the saved model.

    Cross-validation has already estimated the saved model's score and noise. Without it, the
    strategy is repeated on the pool. That is done without the anchor, which may know the hold-out.
    """
    result, recipe = stable.result, stable.recipe
    if result.noise and result.plain_noise:
        plain = fit_plain(recipe, split.train, stable.options.seed)
        return {PLAIN_FIT: plain}, result.plain_noise, result.noise, []
    options = replace(stable.options, anchor=None, checkpoint=None)
    repeated = fit_stable(recipe, split, options, pool)
    return {SAME_STRATEGY: repeated.result.model}, *Reruns(repeated).noise()


def _make_run(
    stable: StableFit, setup: Setup, roles: ColumnRoles, table: RawTable, noise: Noise
) -> Run:
    """What is saved. The model is a Pipeline, with any threshold built in."""
    model, rule, data = stable.result.model, stable.pool.decision_rule, setup.data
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
        metric=str(stable.options.scoring.metric or resolve_metric(None, stable.pool.kind).name),
        model=setup.recipe.name,
        strategy=stable.result.strategy,
        key=data.key,
        dropped=list(roles.drop),
        time=data.time,
        order=data.columns.order,
        with_na=data.columns.with_na,
        weight=data.weight,
        offset=data.offset,
        params=dict(setup.recipe.params),
        stopped=setup.stopped,
    )
    if data.offset is None:
        model = with_threshold(model, rule)
    profile = profile_of(model, schema, data.rows.X, table)
    return Run(model, schema, asdict(noise), np.unique(data.keys_of(data.rows)), profile)
