"""Train a pool, select from it and ship one model. The estimators, fit and audit all call this."""

from dataclasses import dataclass, replace
from typing import Any, Self, get_args

from seedwise.core.errors import InputError, NotDistillableError, check_choice
from seedwise.core.offsets import offset_parameter
from seedwise.core.order import in_canonical_order
from seedwise.core.pool import Pool
from seedwise.core.samples import Samples, Split
from seedwise.core.seeds import isolate
from seedwise.core.types import Model, Recipe
from seedwise.learners.common.obstacles import check_unfitted, fit_parameter_findings
from seedwise.learners.common.outputs import kind_of
from seedwise.learners.common.positions import needs_row_order
from seedwise.ship.distillation.distill import check_findings
from seedwise.ship.distillation.distiller import PROBE_ROWS
from seedwise.ship.distillation.inputs import DistillationInputs
from seedwise.ship.ensembles.voting_model import check_averageable
from seedwise.ship.selection.select import Selection, select
from seedwise.ship.strategy import Strategy, StrategyResult, ship
from seedwise.training.members import example_of
from seedwise.training.train import PoolOptions, train_pool


@dataclass(frozen=True, kw_only=True)
class StableOptions(PoolOptions):
    """How to train a pool and make one model from it. ``StableClassifier`` describes each field."""

    strategy: str = "auto"
    size: float = 1.0
    anchor: Model | None = None
    unlabelled: Any = None
    keep_order: bool = False

    def check(self, example: Model, train: Samples) -> None:
        """Refuse a strategy that the model's settings rule out, before anything is trained."""
        check_choice("strategy", self.strategy, get_args(Strategy))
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


def fit_stable(recipe: Recipe, split: Split, options: StableOptions) -> StableFit:
    """Put the rows in canonical order, train the members, select one, and apply the strategy."""
    example, unlabelled = example_of(recipe, options.seed), options.unlabelled
    options.check(example, split.train)
    if not (options.keep_order or needs_row_order(example)):
        split = replace(split, train=split.train.in_canonical_order())
        unlabelled = in_canonical_order(unlabelled)
    inputs = DistillationInputs(split, options.anchor, unlabelled, options.size, options.seed)
    pool = train_pool(recipe, split if split.holdout else _with_synthetic_holdout(inputs), options)
    selection = select(pool)
    result = ship(pool, selection, options.strategy, inputs)
    return StableFit(recipe, options, inputs, pool, selection, result)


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
