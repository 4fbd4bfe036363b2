"""Models that stay on disk until they are asked for."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

from seedwise.core.types import Model


class LazyModels(Sequence[Model]):
    """Each model is opened on use, and stays in memory only while something else holds it."""

    def __init__(self, openers: Sequence[Callable[[], Model]]) -> None:
        self._openers = openers
        self._open: WeakValueDictionary[int, Model] = WeakValueDictionary()

    def __len__(self) -> int:
        return len(self._openers)

    def __getitem__(self, index: Any) -> Any:
        place = range(len(self))[index]
        if isinstance(place, range):
            return tuple(self[i] for i in place)
        if (model := self._open.get(place)) is None:
            model = self._open[place] = self._openers[place]()
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy holds the models themselves, and so does not depend on their files."""
        return tuple, (list(self),)
