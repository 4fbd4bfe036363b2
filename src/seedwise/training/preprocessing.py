"""Fit a Pipeline's preprocessing once, so that many learners train on the same encoded rows."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from sklearn import get_config
from sklearn.pipeline import Pipeline

from seedwise.core.errors import ModelError
from seedwise.core.lazy_models import LazyModels
from seedwise.core.pool import Pool
from seedwise.core.samples import Samples, Split
from seedwise.core.seeds import isolate
from seedwise.core.types import Model
from seedwise.learners.base.cloning import clone_unfitted
from seedwise.learners.base.fitted import apply_transforms, split_head
from seedwise.training.fitting import failure_of
from seedwise.training.members import Member


@dataclass(frozen=True)
class SharedPreprocessing:
    """The fitted steps around a learner, and the rows as that learner gets them.

    Attributes:
        pipelines: The Pipelines around the learner, outermost first. Their last steps are unfitted.
        split: The encoded rows.
    """

    pipelines: tuple[Pipeline, ...]
    split: Split

    @classmethod
    def fit(cls, first: Member, split: Split) -> Self:
        """Fit the preprocessing of this member, which is seeded as for a plain fit."""
        model, pipelines = clone_unfitted(first.model), []
        with isolate(first.seed):
            while _is_separable(model, split.train):
                try:
                    split = _encode(model, split)
                except MemoryError:
                    raise
                except Exception as error:
                    raise failure_of(error).to_error(first.name) from error.__cause__ or error
                pipelines.append(model)
                model = model[-1]
        return cls(tuple(pipelines), split)

    def learner_of(self, member: Member) -> Member:
        """The member without its preprocessing."""
        model = member.model
        for _ in self.pipelines:
            model = model[-1]
        return replace(member, model=model)

    def wrap(self, learner: Model) -> Model:
        """The whole model around a learner of the encoded rows. All share the fitted steps."""
        for pipeline in map(copy.copy, reversed(self.pipelines)):
            pipeline.steps = [*pipeline.steps[:-1], (pipeline.steps[-1][0], learner)]
            learner = pipeline
        return learner

    def wrap_pool(self, pool: Pool) -> Pool:
        """Replace a pool's learners by their whole models. Those on disk stay there."""
        learners = pool.models or ()
        loaders = [partial(self._wrap_one, learners, index) for index in range(len(learners))]
        lazy = isinstance(learners, LazyModels)
        pool.models = LazyModels(loaders) if lazy else tuple(load() for load in loaders)
        return pool

    def _wrap_one(self, learners: Sequence[Model], index: int) -> Model:
        return self.wrap(learners[index])


def _is_separable(model: Model, train: Samples) -> bool:
    """A subclass may resample the rows, and routed or transformed fit parameters need the whole."""
    if type(model) is not Pipeline or get_config()["enable_metadata_routing"]:
        return False
    names_queries = train.queries is not None and train.queries.in_column
    named_steps = all("__" in name for name in train.fit_params)
    return named_steps and not (model.transform_input or names_queries)


def _encode(model: Pipeline, split: Split) -> Split:
    """Fit all but the last step in place, and return the split as that step gets it."""
    train, holdout, prefix = split.train, split.holdout, f"{model.steps[-1][0]}__"
    own = {n.removeprefix(prefix): v for n, v in train.fit_params.items() if n.startswith(prefix)}
    others = {n: v for n, v in train.fit_params.items() if not n.startswith(prefix)}
    head = model[:-1]
    X = head.fit_transform(train.X, train.y, **others) if head.steps else train.X
    model.steps = [*head.steps, model.steps[-1]]
    train = replace(train, X=X, fit_params=own, weight_name=train.weight_name.removeprefix(prefix))
    if holdout is None:
        return Split(train)
    try:
        holdout = replace(holdout, X=apply_transforms(split_head(model)[0], holdout.X))
    except ModelError:
        if split.synthetic:
            return Split(train)
        raise
    return replace(split, train=train, holdout=holdout)
