"""What the terminal and the page need from a result."""

from collections.abc import Sequence
from typing import Protocol


class Summary(Protocol):
    """A result as sentences, with notes on what needs attention."""

    @property
    def verdict(self) -> Sequence[str]: ...

    @property
    def findings(self) -> Sequence[object]: ...

    def to_json(self) -> str: ...
