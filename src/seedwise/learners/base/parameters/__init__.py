"""What each setting of a model means for its student. One file a library lists all its settings."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np


class Role(Enum):
    """Seven ways in which a setting is kept, two in which it is irrelevant, and one that blocks."""

    MODEL = auto()
    """Part of the fitted model, such as its objective or its columns, which the student copies."""
    REFIT = auto()
    """Makes a booster more than a sum of leaves under a usual link, so it must be fitted anew."""
    GROWTH = auto()
    """A limit under which the student's trees are grown."""
    COLUMNS = auto()
    """A weight for each column, by which one can be switched off. New trees avoid it too."""
    LEAF_SIZE = auto()
    """A minimum of training rows in each leaf. A booster's student keeps a member's splits."""
    BINS = auto()
    """A limit on where a column may be split. A booster's student keeps a member's splits."""
    SPLITS = auto()
    """Any other rule for splits that holds only on the training rows, with the same effect."""
    IRRELEVANT = auto()
    """Its whole effect is in the members' predictions, or it does not change the model."""
    REMOVED = auto()
    """As irrelevant, but it must be unset when the model is fitted to the members' predictions."""
    BLOCKS = auto()
    """No student can honour it."""


@dataclass(frozen=True)
class Parameters:
    """The settings of one library.

    Attributes:
        settings: For each role, names between spaces. Aliases follow a name after slashes.
        fit: The same for the arguments of ``fit``.
        neutral: The value at which a setting asks for nothing, or a set of such values.
            None is always one.
        unlisted: The role of any other setting. Any other argument of ``fit`` blocks a student.
    """

    settings: Mapping[Role, str]
    fit: Mapping[Role, str] = field(default_factory=dict)
    neutral: Mapping[str, Any] = field(default_factory=dict)
    unlisted: Role = Role.BLOCKS

    @cached_property
    def main_names(self) -> dict[str, str]:
        """Every listed name and alias, with its main name."""
        text = re.sub(r"\s+/", "/", " ".join(self.settings.values()))
        entries = [entry.split("/") for entry in text.split()]
        return {alias: entry[0] for entry in entries for alias in entry}

    @cached_property
    def fit_roles(self) -> dict[str, Role]:
        return _roles(self.fit)

    def role(self, name: str) -> Role:
        return self._roles.get(name, self.unlisted)

    def by_main_name(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that are not None. As in LightGBM, a main name or short alias prevails."""
        found: dict[str, Any] = {}
        for name in sorted(params, key=lambda n: (self.main_names.get(n) != n, len(n), n)):
            if params[name] is not None:
                found.setdefault(self.main_names.get(name, name), params[name])
        return found

    def chosen(self, params: Mapping[str, Any], *roles: Role) -> dict[str, Any]:
        """The settings of these roles that ask for something, by their main names."""
        return {
            name: value
            for name, value in self.by_main_name(params).items()
            if self.role(name) in roles and not self._is_neutral(name, value)
        }

    def removals(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """The changes that unset every setting whose role is ``REMOVED``, by the user's names."""
        return {
            name: self.neutral.get(self.main_names[name])
            for name, value in params.items()
            if value is not None and self.role(name) is Role.REMOVED
        }

    def _is_neutral(self, name: str, value: Any) -> bool:
        neutral = self.neutral.get(name)
        return np.isscalar(value) and value in (neutral if type(neutral) is set else {neutral})

    @cached_property
    def _roles(self) -> dict[str, Role]:
        return _roles(self.settings)


def _roles(table: Mapping[Role, str]) -> dict[str, Role]:
    return {name: role for role, names in table.items() for name in names.replace("/", " ").split()}
