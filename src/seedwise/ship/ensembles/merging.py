"""Fold boosters into one native model, whose margins are exactly the mean of theirs."""

from collections.abc import Sequence
from typing import Any

from seedwise.core.errors import InputError
from seedwise.core.types import Model
from seedwise.learners.base.fitted import Unwrapped, split_head
from seedwise.learners.base.identity import fingerprint
from seedwise.learners.registry import family_of

_REMEDY = "Use the strategy 'auto' or 'ensemble'."


def check_mergeable(model: Model, size: float = 1) -> None:
    learner = Unwrapped.of(model).learner
    if family_of(learner).merge is None:
        name = type(learner).__name__
        cause = f"Only XGBoost, LightGBM and CatBoost models can be merged, and this is a {name}."
        raise InputError(cause, _REMEDY)
    if 1 < size < 2:
        cause = f"A merged model has the trees of two members or more, and the size is {size:g}."
        raise InputError(cause, "Give a size of 2 or more, or leave it out to merge them all.")


def members_within(members: Sequence[Model], size: float) -> list[Model]:
    """As many evenly spaced members as ``size`` allows. The default size of 1 allows all."""
    count = len(members) if size == 1 else min(len(members), int(size))
    return [members[int((place + 0.5) * len(members) / count)] for place in range(count)]


def merge(members: Sequence[Model], plain: Model, X: Any) -> Model:
    """One model with the members' trees and the settings of ``plain``. ``X`` is a few rows."""
    check_mergeable(plain)
    own, parts = Unwrapped.of(plain), [*map(Unwrapped.of, members)]
    if len({*map(_surroundings, [own, *parts])}) > 1:
        cause = "The members differ in their preprocessing or classes, and so cannot be merged."
        raise InputError(cause, _REMEDY)
    fold = family_of(own.learner).merge
    merged = fold and fold(own.learner, [one.learner for one in parts], own.features(X))
    if merged is None:
        cause = (
            f"With its settings, this {type(own.learner).__name__} is more than a sum of leaves."
        )
        raise InputError(f"{cause} It cannot be merged exactly.", _REMEDY)
    return own.with_estimator(merged)


def _surroundings(parts: Unwrapped) -> tuple[str, str]:
    """A key for the steps around the learner, and for its classes."""
    steps = [step for wrapper in parts.wrappers for step in split_head(wrapper)[0]]
    steps += [getattr(wrapper, "transformer_", None) for wrapper in parts.wrappers]
    return fingerprint(steps), repr(getattr(parts.learner, "classes_", None))
