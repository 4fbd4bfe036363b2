"""What a booster needs in order to learn from a table's own columns, and to stop early."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from seedwise.core.samples import Samples
from seedwise.core.types import Model


@dataclass(frozen=True)
class NativeColumns:
    """How a booster takes a data frame with named columns, categories and missing values.

    Attributes:
        settings: Given a learner's settings and the names of the categorical columns, returns the
            settings by which it takes them. It returns None if the others rule that out.
        forbidden: A pattern for the characters that the library refuses in a column's name.
        max_levels: The most levels that a column may have, if there is a limit.
        missing_level: The level that stands for a missing value, if the library takes no NaN there.
        ascii_only: Whether the library confuses levels that have other characters than ASCII.
        numbered: Whether levels are named 0, 1, 2 and so on, for a library that has no model file
            to keep names in, and is slow to look them up.
        sequence: The type in which a setting must list its values for the columns.
    """

    settings: Callable[[Mapping[str, Any], list[str]], Mapping[str, Any] | None]
    forbidden: str = "(?!)"
    max_levels: int | None = None
    missing_level: str | None = None
    ascii_only: bool = False
    numbered: bool = False
    sequence: Callable[[Iterable[Any]], Any] = tuple

    def label(self, level: Any) -> Any:
        """The name that the library gets for a level, with Python's escapes if it needs them."""
        if self.missing_level is not None:  # The levels must all be of its type.
            return str(level)
        if self.ascii_only and isinstance(level, str):
            return level.encode("ascii", "backslashreplace").decode()
        return level

    def names(self, columns: Sequence[str]) -> dict[str, str]:
        """The name that the library gets for each column. They all differ."""
        names: dict[str, str] = {}
        taken = set(columns)
        for column in columns:
            name = re.sub(self.forbidden, "_", column)
            while name != column and name in taken:
                name += "_"
            names[column] = name
            taken.add(name)
        return names


class EarlyStopping(NamedTuple):
    """How to replace a booster's early stopping by a fixed number of rounds.

    Attributes:
        rounds: The main name of the setting for the number of rounds.
        off: Given a learner's settings, returns those that switch early stopping off. It returns
            none if early stopping was not asked for.
        find: Fits a learner to training rows with validation rows. It returns the settings that
            repeat that fit up to its best round. The rows' offsets are named ``"offset"``.
    """

    rounds: str
    off: Callable[[Mapping[str, Any]], dict[str, Any]]
    find: Callable[[Model, Samples, Samples], dict[str, Any]]
