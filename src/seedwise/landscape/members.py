"""The members whose landscape is measured, as copies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from torch import nn

from seedwise.landscape.surface import Measure, Surface, working_copy
from seedwise.torch.members import known_kind, members_of


@dataclass(frozen=True)
class Members:
    """Each is opened and copied when it is asked for."""

    names: list[str]
    modules: Sequence[nn.Module]
    device: Any
    kind: str | None

    @classmethod
    def of(cls, given: Any, like: nn.Module | None, device: Any, kind: str | None) -> Self:
        return cls(*members_of(given, like), device, kind or known_kind(given))

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, place: int) -> nn.Module:
        return working_copy(self.modules[place], self.device)

    def surface(self, data: Any, loss: Measure | None, rows: int | None) -> Surface:
        return Surface(self[0], data, loss, rows, self.kind)
