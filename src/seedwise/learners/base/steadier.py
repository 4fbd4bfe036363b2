"""Settings under which a family's fits change less with the data."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

FEW_COLUMNS, MOST_COLUMNS = 0.4, 0.7
"""The shares of the columns among which a randomised member of a teacher chooses each split."""

_TOTAL_RATE = 10  # Learning rate times rounds. Default LightGBM has 10, and default XGBoost 30.


class Level(NamedTuple):
    """One level of regularisation, as changes to the user's settings.

    Attributes:
        single: For one plain fit.
        member: For a member of a teacher. It is randomised too, since a mean removes that noise.
    """

    single: Mapping[str, Any]
    member: Mapping[str, Any]


def boosting_rates(rate: float, rounds: int) -> tuple[float, float]:
    """A learning rate for the stronger levels of regularisation, and one for the weakest level."""
    slow = float(np.clip(_TOTAL_RATE / max(rounds, 1), rate / 3, rate))
    return float(f"{slow:.2g}"), float(f"{min(2 * slow, max(rate, 0.5)):.2g}")


def fewer_leaves(leaves: int) -> int:
    return min(leaves, max(12, leaves // 2))


def boosting_rivals(
    own: Mapping[str, Any], penalty: str, leaves: str | None
) -> list[dict[str, Any]]:
    """A lower rate, a strong penalty and smaller trees. The last two arguments name settings."""
    rate = own["learning_rate"]
    rivals = [{"learning_rate": float(f"{rate / (3 if rate > 0.2 else 2):.2g}")}]
    if own[penalty] < 30:
        rivals.append({penalty: 30})
    if leaves is not None and (own[leaves] or 0) > 6:
        rivals.append({leaves: max(6, round(own[leaves] / 4))})
    elif (own.get("max_depth") or 0) > 3:
        rivals.append({"max_depth": max(3, own["max_depth"] // 2)})
    return rivals
