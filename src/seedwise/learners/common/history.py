"""What a shipped model records about how it was made, so that an anchored retrain can keep that."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, fields
from typing import Self

from seedwise.core.types import Model
from seedwise.core.wrappers import held_model
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.common.settings import same_recipe
from seedwise.learners.registry import family_of

_KEY = "retraining_history_"


@dataclass(frozen=True)
class History:
    """It is kept as text on the learner, which still needs no seedwise.

    Attributes:
        teacher_level: The level of regularisation of its teacher, if it had one.
        single_level: That of the regularised fit, if that was shipped.
        replaced: For each setting in which it differs from the user's recipe, the ``repr`` of
            the user's value.
        size: Its number of trees or units, over that of a plain fit.
    """

    teacher_level: float | None = None
    single_level: int | None = None
    replaced: dict[str, str] = field(default_factory=dict)
    size: float = 1.0

    @classmethod
    def of(cls, model: Model | None) -> Self:
        """A model's record. It is empty if seedwise did not make the model."""
        if hasattr(model, "strategy_"):
            model = held_model(model)
        learner = Unwrapped.of(model).learner
        notes = family_of(learner).notes(learner)
        stored = json.loads(notes[_KEY]) if _KEY in notes else {}
        return cls(**{f.name: stored[f.name] for f in fields(cls) if f.name in stored})

    def has_recipe_of(self, model: Model, plain: Model) -> bool:
        """Whether the model with this record was made from the same recipe as a plain fit."""
        unchanged = own_values(plain, self.replaced) == self.replaced
        return unchanged and same_recipe(model, plain, apart_from=self.replaced)

    def write_to(self, model: Model) -> None:
        learner = Unwrapped.of(model).learner
        family_of(learner).notes(learner)[_KEY] = json.dumps(asdict(self))


def own_values(model: Model, names: Collection[str]) -> dict[str, str]:
    """The ``repr`` of each of these settings of a model's learner."""
    learner = Unwrapped.of(model).learner
    return {name: repr(learner.get_params().get(name)) for name in names}
