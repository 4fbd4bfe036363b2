"""What a shipped model records about how it was made, so that an anchored retrain can keep that."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

from seedwise.core.types import Model
from seedwise.core.wrappers import held_model
from seedwise.learners.base.fitted import Unwrapped
from seedwise.learners.registry import family_of

_KEY = "retraining_history_"


@dataclass(frozen=True)
class History:
    """It is kept as text on the learner, which still needs no seedwise.

    Attributes:
        teacher_level: The level of regularisation of its teacher, if it had one.
        single_level: That of the regularised fit, if that was shipped.
        changed: The names of its settings that differ from the user's.
        size: Its number of trees or units, over that of a plain fit.
    """

    teacher_level: float | None = None
    single_level: int | None = None
    changed: list[str] = field(default_factory=list)
    size: float = 1.0

    @classmethod
    def of(cls, model: Model | None) -> Self:
        """A model's record. It is empty if seedwise did not make the model."""
        if hasattr(model, "strategy_"):
            model = held_model(model)
        learner = Unwrapped.of(model).learner
        notes = family_of(learner).notes(learner)
        return cls(**json.loads(notes[_KEY])) if _KEY in notes else cls()

    def write_to(self, model: Model) -> None:
        learner = Unwrapped.of(model).learner
        family_of(learner).notes(learner)[_KEY] = json.dumps(asdict(self))
