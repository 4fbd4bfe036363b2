"""Fit the user's recipe as it is, with steadier settings, or as the members of a teacher."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from seedwise.core.causes import KEYED
from seedwise.core.pool import Pool
from seedwise.core.samples import Split
from seedwise.core.types import Array, Model, Recipe
from seedwise.io.checkpoints import TEACHER
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.base.steadier import Level
from seedwise.learners.common.outputs import kind_of
from seedwise.learners.common.settings import levels_of, same_recipe, with_settings
from seedwise.learners.registry import family_of
from seedwise.training.checkpoint import Checkpoint
from seedwise.training.fitting import Failure, Fitted, tasks_of
from seedwise.training.keys import RowKeys
from seedwise.training.members import Member, RowMask, plan_members
from seedwise.training.preprocessing import SharedPreprocessing
from seedwise.training.trainer import Outcomes, PoolOptions, Trainer

_BLOCKS = 6  # Each member of a teacher leaves out one of this many blocks of rows.
_THINNING = 4  # Little is chosen by a synthetic hold-out here, so one row in this many will do.
_SEED_FOR_FOLDS = 0
_OWN_SETTINGS = Level({}, {})


class SteadyFits(ExitStack):
    """Every fit that a choice among candidates needs. All share one fitted preprocessing.

    A *level* indexes ``levels``. A teacher's level may be a fraction: at 1.25, three quarters of
    its members have the settings of level 1, and the others those of level 2.

    Attributes:
        plain: The user's recipe, fitted to all the training rows.
        levels: The family's levels of regularisation, strongest first, and then the user's own.
        has_one_recipe: False for a function that makes another model from each seed. Only the
            plain fit can then be made.
        kind: The kind of prediction that the recipe makes.
    """

    def __init__(self, recipe: Recipe, split: Split, options: PoolOptions) -> None:
        super().__init__()
        if split.synthetic and split.holdout is not None:
            split = replace(
                split, holdout=split.holdout.take(np.arange(0, split.holdout.size, _THINNING))
            )
        planned = plan_members(recipe, options.n, options.seed)
        self._raw, self._preprocessing = split.train, SharedPreprocessing.fit(planned[0], split)
        # Cross-validation has seeds of its own, so that the user's seed never changes the choice.
        for_folds = plan_members(recipe, 2, _SEED_FOR_FOLDS)
        self.has_one_recipe = same_recipe(*(one.model for one in [*planned, *for_folds]))
        if not self.has_one_recipe:
            planned, for_folds = planned[:1], []
        self._members = [*map(self._preprocessing.learner_of, planned)]
        self._for_folds = [*map(self._preprocessing.learner_of, for_folds)]
        checkpoint = options.checkpoint and Checkpoint.of(options.checkpoint).inner(TEACHER)
        options = replace(options, checkpoint=checkpoint, progress=None)
        self.trainer = self.enter_context(
            Trainer(self._members[0], self._preprocessing.split, options)
        )
        self.train = self.trainer.split.train
        self.kind = kind_of(planned[0].model, self.train.y)
        self._outcomes = Outcomes()
        self.levels = [_OWN_SETTINGS]
        self.plain = self.fit_single(-1)
        self.levels[:0] = levels_of(self._members[0].model, self.plain)
        family = family_of(learner := Unwrapped.of(self.plain).learner)
        self._seed_is_enough = family.seed_is_enough
        self._faster = family.faster(learner) if len(self.levels) > 1 else {}

    @property
    def is_noisy(self) -> bool:
        """Whether the recipe is of a family whose fits are known to vary by more than the data."""
        return self._seed_is_enough or len(self.levels) > 1

    def row_keys(self) -> RowKeys:
        """The keys come from the raw rows, since an encoding changes with the data."""
        return RowKeys.of(self._raw, self.kind != "values")

    def single(self, level: int, among: Array | None = None) -> Member:
        """One fit with a level's settings. ``among`` is a mask of the rows outside a fold."""
        settings, draw = self.levels[level].single, None if among is None else RowMask.of(among)
        first = (self._members if among is None else self._for_folds)[0]
        name = f"member_0_level_{level}" if settings else "member_0_plain"
        if among is not None:
            settings = {**settings, **self.levels[level].in_folds, **self._faster}
        return replace(_with_settings(first, settings), name=name, draw=draw)

    def member(self, index: int, level: int, keys: RowKeys, among: Array | None = None) -> Member:
        """A member of a teacher, with its keyed sample of all rows, or of those outside a fold."""
        planned = self._members if among is None else self._for_folds
        in_folds = {} if among is None else self.levels[level].in_folds
        settings = {**self.levels[level].member, **in_folds, **self._faster}
        member = _with_settings(planned[index], settings)
        if not self._seed_is_enough:
            salt = planned[index - index % _BLOCKS].seed  # Six members share out the blocks.
            kept = ~keys.block(salt, index % _BLOCKS, _BLOCKS, among)
            among = kept if among is None else among & kept
        return member if among is None else replace(member, draw=RowMask.of(among))

    def run(self, members: Sequence[Member]) -> list[Fitted | Failure]:
        """Train those members whose names are new."""
        new = [member for member in members if member.name not in self._outcomes]
        self.trainer.add(tasks_of(new, self.train), KEYED, self._outcomes)
        return [self._outcomes[member.name] for member in members]

    def fit_single(self, level: int) -> Model:
        member = self.single(level)
        if isinstance(outcome := self.run([member])[0], Failure):
            raise outcome.to_error("a plain fit")
        return self._preprocessing.wrap(self.trainer.models([member], KEYED, [outcome])[0])

    def member_levels(self, level: float) -> list[int]:
        count = len(self._members)
        return [int(level + (index + 0.5) / count) for index in range(count)]

    def fit_teacher(self, level: float, keys: RowKeys) -> Pool:
        levels = enumerate(self.member_levels(level))
        return self.pool_of([self.member(index, own, keys) for index, own in levels])

    def pool_of(self, members: Sequence[Member]) -> Pool:
        """Train these members, and pool their whole models."""
        self.run(members)
        return self._preprocessing.wrap_pool(self.trainer.pool(members, KEYED, self._outcomes))


def _with_settings(member: Member, settings: Mapping[str, Any]) -> Member:
    return replace(member, model=with_settings(member.model, settings)) if settings else member
