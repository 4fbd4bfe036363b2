"""Settings under which a family's fits change less with the data."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

FEW_COLUMNS, _MOST_COLUMNS = 0.4, 0.7
"""The shares of the columns among which a randomised member of a teacher chooses each split."""

_TOTAL_RATE = 10  # Learning rate times rounds. Default LightGBM has 10, and default XGBoost 30.


class Level(NamedTuple):
    """One level of regularisation, as changes to the user's settings.

    Attributes:
        single: For one plain fit.
        member: For a member of a teacher. It is randomised too, since a mean removes that noise.
        in_folds: Further changes in cross-validation. A penalty on the mean loss must be stronger
            there, to weigh as much against a fold's fewer rows as one on the summed loss does.
    """

    single: Mapping[str, Any]
    member: Mapping[str, Any]
    in_folds: Mapping[str, Any] = {}

    def renamed(self, rename: Callable[[Mapping[str, Any]], Mapping[str, Any]]) -> Self:
        return self._replace(single=rename(self.single), member=rename(self.member))


def boosting_levels(
    own: Mapping[str, Any],
    rounds: int,
    *,
    penalty: str,
    columns: str | None,
    smaller_trees: Mapping[str, Any],
    smaller_leaves: Mapping[str, Any],
    extra_trees: Mapping[str, Any] | None = None,
) -> list[Level]:
    """The levels of a booster with an L2 penalty, strongest first.

    Args:
        own: The user's settings.
        rounds: The number of rounds that the plain fit uses.
        penalty: The name of the penalty.
        columns: The name of the share of the columns for each split, if that may be changed.
        smaller_trees: Settings for trees of about half the size.
        smaller_leaves: Settings that lift a default minimum for leaves. In a member, the penalty
            takes its place.
        extra_trees: Settings for random thresholds, if the library has them. Their mean is smoother
            than that of greedy trees, and usually as accurate. The weakest level is greedy all the
            same, for data with sharp thresholds.
    """
    slow, fast = boosting_rates(own["learning_rate"], rounds)

    def at(rate: float, least: float, *more: Mapping[str, Any]) -> dict[str, Any]:
        settings = {"learning_rate": rate, penalty: max(own[penalty], least)}
        return settings | {name: value for part in more for name, value in part.items()}

    few, most = (
        {columns: min(own[columns], share)} if columns else {}
        for share in (FEW_COLUMNS, _MOST_COLUMNS)
    )
    singles = [at(slow, 30, smaller_trees), at(slow, 10, smaller_trees), at(slow, 2), at(fast, 10)]
    if extra_trees:
        medium = _two_digits((slow * fast) ** 0.5)
        members = [
            at(slow, 20, extra_trees),
            at(slow, 1, extra_trees),
            at(fast, 2, extra_trees),
            at(medium, 3, most),
        ]
    else:
        members = [
            at(slow, 20, few),
            at(slow, 3, few, smaller_trees),
            at(slow, 1, most),
            at(fast, 3, most),
        ]
    return [
        Level(one, {**member, **smaller_leaves})
        for one, member in zip(singles, members, strict=True)
    ]


def boosting_rates(rate: float, rounds: int) -> tuple[float, float]:
    """A learning rate for the stronger levels of regularisation, and one for the weakest level."""
    slow = float(np.clip(_TOTAL_RATE / max(rounds, 1), rate / 3, rate))
    return _two_digits(slow), _two_digits(min(2 * slow, max(rate, 0.5)))


def fewer_leaves(leaves: int) -> int:
    return min(leaves, max(12, leaves // 2))


def boosting_rivals(
    own: Mapping[str, Any], penalty: str, leaves: str | None
) -> list[dict[str, Any]]:
    """A lower rate, a strong penalty and smaller trees. The last two arguments name settings."""
    rate = own["learning_rate"]
    rivals = [{"learning_rate": _two_digits(rate / (3 if rate > 0.2 else 2))}]
    if own[penalty] < 30:
        rivals.append({penalty: 30})
    if leaves is not None and (own[leaves] or 0) > 6:
        rivals.append({leaves: max(6, round(own[leaves] / 4))})
    elif (own.get("max_depth") or 0) > 3:
        rivals.append({"max_depth": max(3, own["max_depth"] // 2)})
    return rivals


def _two_digits(rate: float) -> float:
    return float(f"{rate:.2g}")
