"""What each setting of a model means for its student. Each library has a file of settings."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

import numpy as np


class Role(Enum):
    """How a student treats a setting: it honours it, ignores it, or cannot be made at all."""

    MODEL = auto()
    """It defines the fitted model, as the objective or the columns do. The student copies it."""
    REFIT = auto()
    """It makes a booster more than a sum of leaves under a standard link, so it needs a new fit."""
    GROWTH = auto()
    """It limits how trees grow. The student's new trees are grown under the same limit."""
    COLUMNS = auto()
    """It weights the columns, and can switch one off. New trees then avoid that column too."""
    LEAF_SIZE = auto()
    """It sets a minimum of training rows per leaf. A booster's student keeps a member's splits."""
    BINS = auto()
    """It limits where a column may be split. A booster's student keeps a member's splits."""
    SPLITS = auto()
    """It is another rule for splits that refers to the training rows, and is treated likewise."""
    IRRELEVANT = auto()
    """It does not change the model, or the members' predictions already reflect its effect."""
    REMOVED = auto()
    """It is irrelevant too, but must be unset while a student is fitted."""
    BLOCKS = auto()
    """No student can honour it."""


class Parameters:
    """The settings of one library.

    Args:
        settings: For each role, its names separated by spaces, each written as ``name/alias``.
        fit: The same for the arguments of ``fit``. An unlisted one blocks a student.
        neutral: The value, or set of values, at which a setting has no effect on a student. None
            is always neutral.
        unlisted: The role of an unlisted setting.

    Attributes:
        main_names: A map from every listed name or alias to its main name.
        fit_roles: The role of each listed argument of ``fit``.
    """

    def __init__(
        self,
        settings: Mapping[Role, str],
        fit: Mapping[Role, str],
        neutral: Mapping[str, Any],
        unlisted: Role = Role.BLOCKS,
    ) -> None:
        self.settings, self.neutral, self.unlisted = settings, neutral, unlisted
        self._roles, self.fit_roles = _roles_by_name(settings), _roles_by_name(fit)
        text = re.sub(r"\s+/", "/", " ".join(settings.values()))
        entries = [entry.split("/") for entry in text.split()]
        self.main_names = {alias: entry[0] for entry in entries for alias in entry}

    def role(self, name: str) -> Role:
        return self._roles.get(name, self.unlisted)

    def by_main_name(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that are not None, by their main names.

        As in LightGBM, a main name overrides its aliases, and a shorter alias a longer one.
        """
        found: dict[str, Any] = {}
        for name in sorted(params, key=lambda n: (self.main_names.get(n) != n, len(n), n)):
            if params[name] is not None:
                found.setdefault(self.main_names.get(name, name), params[name])
        return found

    def active(self, params: Mapping[str, Any], *roles: Role) -> dict[str, Any]:
        """The settings of these roles that are not neutral, by their main names."""
        return {
            name: value
            for name, value in self.by_main_name(params).items()
            if self.role(name) in roles and not self._is_neutral(name, value)
        }

    def under_given_names(
        self, params: Mapping[str, Any], changes: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Rename changes from their main names to every alias under which the setting is given."""
        given = [name for name, value in params.items() if value is not None]
        return {
            name: value
            for main, value in changes.items()
            for name in [name for name in given if self.main_names.get(name) == main] or [main]
        }

    def unset(self, params: Mapping[str, Any], *main_names: str) -> dict[str, Any]:
        """The changes that unset these settings, under every name by which they are in effect."""
        given = (
            name for name in params if params[name] and self.main_names.get(name) in main_names
        )
        return dict.fromkeys(given)

    def removals(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """The changes that unset every ``REMOVED`` setting, under the names that the user gave."""
        return {
            name: self.neutral.get(self.main_names[name])
            for name, value in params.items()
            if value is not None and self.role(name) is Role.REMOVED
        }

    def _is_neutral(self, name: str, value: Any) -> bool:
        neutral = self.neutral.get(name)
        return np.isscalar(value) and value in (neutral if type(neutral) is set else {neutral})


def _roles_by_name(table: Mapping[Role, str]) -> dict[str, Role]:
    return {name: role for role, names in table.items() for name in names.replace("/", " ").split()}
