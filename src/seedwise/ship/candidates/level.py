"""Choose a teacher's level of regularisation from its cross-validated losses.

It gets about the strongest level whose loss is below the plain fit's with room to spare. The level
can lie between two of the family's, and is a mean over all those that nearly tie. So a near tie
changes the settings of a member or two, and not those of all.
"""

from collections.abc import Callable

import numpy as np

from seedwise.core.types import Array

_STEPS = 12  # From one level to the next.
# The room that is wanted below the plain fit's loss: for what a student loses, and in standard
# errors, for chance and because a fold's fewer rows favour strong regularisation.
_MIN_ROOM, _ROOM_IN_ERRORS = 0.04, 2
# A step of one level costs a standard error. Against that, loss has these weights.
_WEIGHT_WITH_ROOM, _WEIGHT_WITHOUT_ROOM = 0.1, 2
_MIN_ERROR = 0.005
_NEAR_TIE = 0.5  # Levels whose losses differ by less than this many standard errors nearly tie.


def choose_level(
    excess: Callable[[float], float], error: float, last: int, least_room: float = 0
) -> float:
    """A level from 0 to ``last``, which stands for the user's own settings.

    ``excess`` gives the fraction by which the loss at a level exceeds the plain fit's, and
    ``error`` is its standard error.
    """
    error = max(error, _MIN_ERROR)
    room = max(_MIN_ROOM, _ROOM_IN_ERRORS * error, least_room)
    lacking = _try_levels(excess, room, last) + room
    steps = np.arange(len(lacking))
    weights = np.where(lacking > 0, _WEIGHT_WITHOUT_ROOM, _WEIGHT_WITH_ROOM)
    costs = weights * lacking + error * steps / _STEPS
    # Noise in the losses moves the costs by more where there is little room.
    weight = np.interp(lacking.min(), (-error, 0), (_WEIGHT_WITH_ROOM, _WEIGHT_WITHOUT_ROOM))
    shares = np.maximum(costs.min() + _NEAR_TIE * weight * error - costs, 0)
    return round(float(np.average(steps, weights=shares))) / _STEPS


def _try_levels(excess: Callable[[float], float], room: float, last: int) -> Array:
    """The excess at each step. Every level takes new fits, so only promising ones are tried."""
    found = [excess(0)]
    for level in range(1, last + 1):
        found += [excess(level - 1 + step / _STEPS) for step in range(1, _STEPS + 1)]
        best, has_risen = min(found), found[-1] > found[-1 - _STEPS]
        if best <= -room or (best <= -room / 2 and has_risen):
            break
        # The weakest of three or more levels is near the user's own, which are then a last resort.
        if level == last - 1 and level >= 2 and best <= 0:
            break
    return np.array(found)
