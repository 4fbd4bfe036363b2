"""Models that stay on disk until they are used."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

from seedwise.core.types import Model


class LazyModels(Sequence[Model]):
    """Each model is loaded on use, and stays in memory only while something else holds it."""

    def __init__(self, loaders: Sequence[Callable[[], Model]]) -> None:
        self._loaders = loaders
        self._loaded: WeakValueDictionary[int, Model] = WeakValueDictionary()

    def __len__(self) -> int:
        return len(self._loaders)

    def __getitem__(self, index: Any) -> Any:
        position = range(len(self))[index]
        if isinstance(position, range):
            return tuple(self[i] for i in position)
        if (model := self._loaded.get(position)) is None:
            model = self._loaded[position] = self._loaders[position]()
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the models themselves, so that a copy does not depend on their files."""
        return tuple, (list(self),)
