"""Error and flips by the size of an ensemble, measured within the pool and estimated past it."""

import numpy as np

from seedwise.core.results import Table
from seedwise.core.types import Array
from seedwise.measure.ensembles.averages import Averages
from seedwise.measure.ensembles.subsets import by_size
from seedwise.measure.ensembles.votes import Tally, Votes

_MOST_OF_THE_GAIN = 0.8
_LARGER = (3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500, 1000, 2000, 4000)
_ENOUGH_TO_SCALE = 10
_HARMFUL = 1.05
_TOO_DIVERSE = 1.2  # From this ratio of pairwise flips to error, 4/3 G is far too high.


def _sizes_for(count: int) -> Array:
    larger = [size for size in _LARGER if count < size <= max(100, 2 * count)]
    return np.array([*range(1, count + 1), *larger])


def vote_curve(ballots: Votes, tally: Tally, averages: Averages | None) -> Table:
    """``tally`` is with equal weights. What is withheld or needs the truth is NaN."""
    count = len(ballots.votes)
    sizes, (errors, flips) = _sizes_for(count), by_size(ballots)
    flips[0] = tally.split.mean() * count / (count - 1)
    error = np.full(len(sizes), np.nan)
    if ballots.truth is not None:
        errors[:2], errors[-1] = tally.wrong.mean(), tally.lost.mean()  # These are known exactly.
        error = np.append(errors, _further(tally, sizes[count:], count, flips[0]))
    # Flips follow the spread of the vote shares. The start is an odd size, which has fewer ties.
    odd = len(flips) - 1 + len(flips) % 2
    further = flips[odd - 1] * np.sqrt(odd / sizes[len(flips) :])
    columns = {"size": sizes, "error": error, "error_estimated": sizes > count}
    columns |= {"flip_rate": np.append(flips, further), "flips_estimated": 2 * sizes > count}
    return Table(columns | ({"loss": _mean_loss(averages, sizes, count)} if averages else {}))


def mean_curve(averages: Averages, count: int) -> Table:
    """For regression, where the error is the squared loss."""
    sizes = _sizes_for(count)
    rmse = np.sqrt(2 * averages.rows["diversity"] * count / (count - 1)).mean()
    columns = {
        "size": sizes,
        "error": _mean_loss(averages, sizes, count),
        "error_estimated": sizes > count,
    }
    return Table(columns | {"rmse": rmse / np.sqrt(sizes), "flips_estimated": sizes > 1})


def _mean_loss(averages: Averages, sizes: Array, count: int) -> Array:
    loss = np.mean(averages.rows.get("member_loss", np.nan))
    return _squared_loss(float(loss), float(averages.rows["diversity"].mean()), sizes, count)


def _squared_loss(loss: float, diversity: float, sizes: Array, count: int) -> Array:
    """Of the mean of that many members, from those of ``count``. It is unbiased at any size."""
    return np.asarray(np.maximum(loss - (1 - 1 / sizes) * count / (count - 1) * diversity, 0))


def _further(tally: Tally, sizes: Array, count: int, flips: float) -> Array:
    """A vote's error follows G, half the Brier score of its shares, which extrapolates exactly."""
    error, measured = float(tally.wrong.mean()), float(tally.lost.mean())
    brier = _squared_loss(error, float(tally.split.mean()) / 2, sizes, count)
    scaled = measured * brier / (tally.brier.mean() or 1)
    if measured > _HARMFUL * error:  # It then moves away from G.
        return np.full(len(sizes), np.nan)
    if count >= _ENOUGH_TO_SCALE or not flips:
        return np.asarray(scaled)
    if count >= 3 and flips < _TOO_DIVERSE * error:
        return np.asarray(np.clip(4 / 3 * brier, scaled, measured))
    return np.full(len(sizes), np.nan)


def enough(curve: Table) -> int:
    """The smallest size that gets most of the fall in error that any size on the curve does."""
    fall = curve["error"][0] - curve["error"]
    return int(curve["size"][np.argmax(fall >= _MOST_OF_THE_GAIN * np.nanmax(fall) * (1 - 1e-9))])
