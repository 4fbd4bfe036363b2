"""The interface through which the terminal and the HTML page read a result."""

from collections.abc import Sequence
from typing import Protocol


class Summary(Protocol):
    """A result that can state its verdict in sentences, list its findings, and export itself."""

    @property
    def verdict(self) -> Sequence[str]: ...

    @property
    def findings(self) -> Sequence[object]: ...

    def to_json(self) -> str: ...
