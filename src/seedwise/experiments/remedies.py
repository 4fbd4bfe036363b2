"""Ways to take away a source of change, each as a change to a member that a user could make."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from seedwise.core.types import Model
from seedwise.learners.common.positions import needs_row_order
from seedwise.learners.common.settings import remedy_names, with_remedy
from seedwise.ship.estimators import StableClassifier, StableRegressor
from seedwise.training.fitting import Task
from seedwise.training.members import Member

CANONICAL, AVERAGING, DISTILLATION = "canonical order", "averaging", "distillation"


@dataclass(frozen=True)
class Remedy:
    """``how`` is what to type, and ``against`` the sources that it is worth measuring under.

    One that ``pools`` many fits is too dear to repeat as often as the others.
    """

    name: str
    how: str
    against: Collection[str]
    applied: Callable[[Member], Member]
    pools: bool = False

    def tasks(self, members: Sequence[Member], names: Collection[str]) -> list[Task]:
        """Never stacked, so that each is timed as a user's own ``fit`` would be."""
        return [Task([self.applied(member)]) for member in members if member.name in names]


def remedies_for(model: Model, kind: str, n: int) -> Iterator[Remedy]:
    """Those that could change this model, cheapest first."""
    in_any_order = not needs_row_order(model)
    if in_any_order:
        how = "rows = canonical_order(X, y)"
        yield Remedy(CANONICAL, how, ("rows",), partial(replace, canonical=True))
    for name in remedy_names(model):
        if changes := with_remedy(model, name)[1]:
            against = ("rerun", "seed", "rows", "columns", "threads")
            yield Remedy(name, _typed(changes), against, partial(_with_settings, name))

    stable = StableRegressor if kind == "values" else StableClassifier

    def pooled(name: str, against: Collection[str], **options: Any) -> Remedy:
        how = f"{stable.__name__}(model, {_typed({'n': n, **options})})"
        return Remedy(name, how, against, partial(_pooled, partial(stable, n=n, **options)), True)

    if in_any_order and kind in ("probabilities", "values"):
        yield pooled(
            AVERAGING, ("seed", "rows"), strategy="ensemble", vary="shuffle", keep_order=True
        )
    if kind != "multilabel":
        yield pooled(DISTILLATION, ("seed",), strategy="distill")


def _with_settings(name: str, member: Member) -> Member:
    return replace(member, model=with_remedy(member.model, name)[0])


def _pooled(stable: Callable[..., Model], member: Member) -> Member:
    return replace(member, model=stable(member.model, random_state=member.seed, n_jobs=1))


def _typed(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in settings.items())
