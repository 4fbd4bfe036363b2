"""Remedies for a source of change. Each is a change to the model that a user could make."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from seedwise.core.types import Kind, Model
from seedwise.learners.common.positions import needs_row_order
from seedwise.learners.common.settings import remedy_names, with_remedy
from seedwise.ship.estimators import StableClassifier, StableRegressor
from seedwise.training.fitting import Task
from seedwise.training.members import Member

CANONICAL, AVERAGING, DISTILLATION = "canonical order", "averaging", "distillation"


@dataclass(frozen=True)
class Remedy:
    """A change to the model or its training, and the sources of change that it may remove.

    Attributes:
        how: The Python code that applies it.
        against: The sources under which it is worth measuring.
        trains_pool: Whether it trains many members, and so is repeated less often than the others.
    """

    name: str
    how: str
    against: Collection[str]
    apply: Callable[[Member], Member]
    trains_pool: bool = False

    def tasks(self, members: Sequence[Member], names: Collection[str]) -> list[Task]:
        """One unstacked task for each named member, so that it is timed as a plain ``fit`` is."""
        return [Task([self.apply(member)]) for member in members if member.name in names]


def remedies_for(model: Model, kind: Kind, n: int) -> Iterator[Remedy]:
    """The remedies that could change this model, cheapest first."""
    in_any_order = not needs_row_order(model)
    if in_any_order:
        how = "rows = canonical_order(X, y)"
        yield Remedy(CANONICAL, how, ("rows",), partial(replace, canonical=True))
    for name in remedy_names(model):
        if changes := with_remedy(model, name)[1]:
            against = ("rerun", "seed", "rows", "columns", "threads")
            yield Remedy(name, _as_arguments(changes), against, partial(_with_settings, name))

    stable = StableRegressor if kind == "values" else StableClassifier

    def with_pool(name: str, against: Collection[str], **options: Any) -> Remedy:
        def wrap(member: Member) -> Member:
            estimator = stable(member.model, n, random_state=member.seed, n_jobs=1, **options)
            return replace(member, model=estimator)

        how = f"{stable.__name__}(model, {_as_arguments({'n': n, **options})})"
        return Remedy(name, how, against, wrap, trains_pool=True)

    if in_any_order and kind in ("probabilities", "values"):
        yield with_pool(
            AVERAGING, ("seed", "rows"), strategy="ensemble", vary="shuffle", keep_order=True
        )
    if kind != "multilabel":
        yield with_pool(DISTILLATION, ("seed",), strategy="distill")


def _with_settings(name: str, member: Member) -> Member:
    return replace(member, model=with_remedy(member.model, name)[0])


def _as_arguments(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in settings.items())
