"""Make the one model to ship. The estimators, fit and audit all call this."""

from dataclasses import dataclass, replace
from typing import Any, Self, get_args

import numpy as np

from seedwise.core.errors import InputError, NotDistillableError, check_choice
from seedwise.core.labels import unique_labels
from seedwise.core.offsets import offset_parameter
from seedwise.core.order import in_canonical_order
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.samples import Samples, Split
from seedwise.core.seeds import isolate
from seedwise.core.types import Model, Recipe
from seedwise.display.options import option
from seedwise.learners.common.default_metric import unscored_finding
from seedwise.learners.common.obstacles import check_unfitted, fit_parameter_findings
from seedwise.learners.common.outputs import kind_of
from seedwise.learners.common.positions import needs_row_order
from seedwise.ship.candidates.evidence import Evidence
from seedwise.ship.candidates.fits import SteadyFits
from seedwise.ship.candidates.validation import MIN_CLASS_ROWS, MIN_ROWS
from seedwise.ship.choice import Choice
from seedwise.ship.distillation.backend import PROBE_ROWS
from seedwise.ship.distillation.budget import DEFAULT_BUDGET, check_budget
from seedwise.ship.distillation.estimator_backend import check_findings, student_fitter_for
from seedwise.ship.distillation.inputs import DistillationInputs
from seedwise.ship.ensembles.merging import check_mergeable
from seedwise.ship.ensembles.voting_model import check_averageable
from seedwise.ship.result import Strategy, StrategyResult
from seedwise.ship.selection.select import Selection, select
from seedwise.ship.strategy import ship
from seedwise.training.fitting import TrainingError
from seedwise.training.members import example_of
from seedwise.training.train import train_pool
from seedwise.training.trainer import PoolOptions


@dataclass(frozen=True, kw_only=True)
class StableOptions(PoolOptions):
    """How to train a pool and make one model from it. ``StableClassifier`` describes each field."""

    strategy: str = "auto"
    size: float = 1.0
    anchor: Model | None = None
    loss_budget: float = DEFAULT_BUDGET
    unlabelled: Any = None
    keep_order: bool = False

    def check(self, example: Model, train: Samples) -> None:
        """Refuse a strategy that the model's settings rule out, before anything is trained."""
        check_choice("strategy", self.strategy, get_args(Strategy))
        check_budget(self.loss_budget)
        if self.strategy == "merge":
            check_mergeable(example, self.size)
        if self.strategy == "distill":
            check_unfitted(example, train.fit_params)
            check_findings(fit_parameter_findings(example, train.fit_params))
        if self.strategy == "ensemble":
            if self.anchor is not None:
                remedy = "Use the strategy 'auto' or 'distill'."
                raise InputError("An ensemble cannot be anchored.", remedy)
            if offset_parameter(train.fit_params):
                cause = "A scikit-learn vote cannot be given offsets."
                raise InputError(cause, "Choose another strategy.")
            check_averageable(kind_of(example, train.y))


@dataclass(frozen=True)
class StableFit:
    """A trained pool, the one model that was made from it, and all that it takes to repeat them."""

    recipe: Recipe
    options: StableOptions
    inputs: DistillationInputs
    pool: Pool
    selection: Selection
    result: StrategyResult

    def with_strategy(self, strategy: str) -> Self:
        """Make another model from the same pool."""
        options = replace(self.options, strategy=strategy)
        options.check(self.selection.model, self.inputs.split.train)
        result = ship(self.pool, self.selection, strategy, self.inputs)
        return replace(self, options=options, result=result)


def fit_stable(
    recipe: Recipe, split: Split, options: StableOptions, pool: Pool | None = None
) -> StableFit:
    """Put the rows in canonical order, and apply the strategy.

    ``pool`` is a pool of the recipe on this split, if the caller has trained one already.
    """
    example, unlabelled, strategy = (
        example_of(recipe, options.seed),
        options.unlabelled,
        options.strategy,
    )
    options.check(example, split.train)
    if not (options.keep_order or needs_row_order(example)):
        split = replace(split, train=split.train.in_canonical_order())
        unlabelled = in_canonical_order(unlabelled)
    inputs = DistillationInputs(
        split, options.anchor, unlabelled, options.size, options.seed, options.loss_budget
    )
    compared_on = split if split.holdout else _with_synthetic_holdout(inputs)
    plain, findings = None, tuple[Finding, ...]()
    if strategy not in ("central", "ensemble"):
        with SteadyFits(recipe, compared_on, options) as fits:
            plain, obstacle = fits.plain, _obstacle(fits, example, inputs, options)
            try:
                if obstacle is None:
                    choice = Choice(fits, Evidence(fits, options.n), inputs, strategy)
                    return StableFit(recipe, options, inputs, *choice.ship())
            except TrainingError as error:  # The model may refuse fewer rows, or other settings.
                obstacle = _as_clause(error)
        if strategy == "regularise":
            raise InputError(f"Steadier settings cannot be chosen: {obstacle}.", "Use 'auto'.")
        message = f"No candidates were cross-validated: {obstacle}."
        findings = (Finding("not_cross_validated", message, "Only your own settings were used."),)
    pool = pool or train_pool(recipe, compared_on, options)
    selection = select(pool)
    result = ship(pool, selection, strategy, inputs, plain)
    result = replace(result, findings=(*result.findings, *findings))
    return StableFit(recipe, options, inputs, pool, selection, result)


def _obstacle(
    fits: SteadyFits, example: Model, inputs: DistillationInputs, options: StableOptions
) -> str | None:
    """Why candidates cannot be cross-validated, as a clause. None if they can."""
    train, only_own_settings = fits.train, len(fits.levels) == 1
    if options.vary != "auto":
        return f"{option('vary')} says how the members are to differ"
    if not fits.has_one_recipe:
        return "the function makes a model with other settings from each seed"
    if needs_row_order(example):
        return "the model splits its rows by position or by time"
    if train.size < MIN_ROWS:
        return f"that takes {MIN_ROWS} {'rows' if train.queries is None else 'queries'} or more"
    if fits.kind == "multilabel":
        return "the model is multi-label"
    counts = np.bincount(unique_labels(np.ravel(train.y))[1])
    if len(counts) < 2:
        return "the target has only one value"
    if fits.kind != "values" and counts.min() < MIN_CLASS_ROWS:
        return f"that takes {MIN_CLASS_ROWS} rows or more of each class"
    if unscored_finding(example, options.scoring.metric, train.queries is not None):
        return f"the model's loss is not known, and {option('metric')} names none"
    if only_own_settings and options.strategy == "regularise":
        return "seedwise knows none for this model"
    try:
        if only_own_settings and options.strategy != "merge":
            student_fitter_for(fits.plain, inputs.first_rows)
    except NotDistillableError as error:
        return _as_clause(error)
    return None


def _as_clause(error: InputError) -> str:
    first, _, rest = error.cause.rstrip(".").partition(" ")
    return f"{first.lower() if first in ('A', 'This', 'Training', 'The') else first} {rest}"


def _with_synthetic_holdout(inputs: DistillationInputs) -> Split:
    """Compare members on synthetic rows, so that no training rows are given up.

    Where none can be made, or a member refuses them, members are compared on the training rows.
    """
    try:
        with isolate(inputs.seed):
            synthetic = Samples(inputs.synthesiser.draw(PROBE_ROWS))
    except NotDistillableError:
        return inputs.split
    return replace(inputs.split, holdout=synthetic, synthetic=True)
