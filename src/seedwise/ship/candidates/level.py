"""Choose a teacher's level of regularisation from its cross-validated losses.

It gets the strongest level whose loss is below the plain fit's with room to spare, or is within
about a standard error of the lowest. The level can lie between two of the family's, and is the mean
of the answers for a range of such limits. So a near tie changes the settings of a member or two,
and not those of all.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from seedwise.core.types import Array
from seedwise.ship.candidates.losses import Excess

TOLERANCE = 0.01
"""A teacher whose loss exceeds the plain fit's by more, and by a standard error, is not used."""

_STEPS = 12  # From one level to the next.
# The room that is wanted below the plain fit's loss: for what a student loses, and in standard
# errors, for chance and because a fold's fewer rows favour strong regularisation.
_MIN_ROOM, _ROOM_IN_ERRORS = 0.04, 2
# Where much more can be gained, the stronger levels underfit. Their students lose far more than
# their distance from the teacher suggests, so this share of the largest gain is kept as room too.
_SHARE_OF_GAIN = 0.5
# Where the loss still falls by more than this from one level to the next, the weaker one underfits
# too. More rows than a fold has lower the plain fit's loss, but not that of an underfitted model.
_STEEP_FALL = 0.15
_NEAR_LOWEST, _NEAREST = 0.9, 0.3  # In standard errors.
_MAX_NEAR = 0.02  # A large error is no reason to give up much loss.
_SPREAD = 0.75 * ndtri((np.arange(15) + 0.5) / 15)  # The range of the limits, in standard errors.


def choose_level(
    excess: Callable[[float], Excess],
    last: int,
    room_for_copies: float = 0,
    *,
    anchored: bool = False,
) -> float:
    """A level from 0 to ``last``, which stands for the user's own settings.

    ``excess`` says by how much the loss at a level exceeds the plain fit's. Where the folds
    understate what the plain fit gains from duplicate rows, more room is wanted, and a level must
    be that much nearer the lowest loss. An ``anchored`` model buys more steadiness with its loss
    from the anchor, so it gives up next to none for a stronger level.
    """
    second = excess(1)
    room = max(_MIN_ROOM, _ROOM_IN_ERRORS * second.error, room_for_copies)
    first = 1 if last > 1 and second.value > _ROOM_IN_ERRORS * second.error else 0
    found, errors = _try_levels(excess, first, last, room)
    room = max(room, -_SHARE_OF_GAIN * found.min())
    near = np.minimum(_NEAR_LOWEST * errors, 0 if anchored else _MAX_NEAR) - room_for_copies
    near, spread = np.maximum(near, _NEAREST * errors), _SPREAD[:, None]
    limits = np.maximum(spread * errors - room, found.min() + near * np.exp(spread))
    limits = np.minimum(limits, max(found.min(), TOLERANCE))
    return first + round(float(np.argmax(found <= limits, axis=1).mean())) / _STEPS


def _try_levels(excess: Callable[[float], Excess], first: int, last: int, room: float) -> Array:
    """The excess at each step, and its error. Each level takes new fits, so not all are tried."""
    found, underfitting = [excess(first)], 0.0
    for level in range(first + 1, last + 1):
        fall = excess(level - 1).value - excess(level).value
        before, underfitting = underfitting, max(fall - _STEEP_FALL, 0)
        for share in np.arange(1, _STEPS + 1) / _STEPS:
            one, added = excess(level - 1 + share), (1 - share) * before + share * underfitting
            found.append(one._replace(value=one.value + added))
        _, best, error = min(found, key=lambda one: one.value)
        has_risen = found[-1].value > found[-1 - _STEPS].value
        if best <= -room - error or (best <= -room / 2 and has_risen):
            break
        # The weakest of three or more levels is near the user's own, which are then a last resort.
        if level == last - 1 and level >= 2 and best <= error:
            break
    return np.array([(one.value, one.error) for one in found]).T
