"""``ensemble_gain`` on hard labels of 1,000 classes: how it grows, and its peak memory.

The peer is SciPy's ``mode``, which finds the plurality and nothing else. Memory needs Linux.
"""

import multiprocessing
import time

import numpy as np
from scipy.stats import mode

import seedwise as sw

from benchmarks.timing import megabytes, ratio

MEMBERS, ROWS, CLASSES = 100, 50_000, 1000


def labels(members, rows):
    """Each row has its own difficulty, and wrong votes go anywhere: the costliest case."""
    rng = np.random.default_rng(0)
    y, hard = rng.integers(CLASSES, size=rows), rng.beta(1, 3, rows)
    votes = np.empty((members, rows), int)
    for member in votes:
        member[:] = np.where(rng.random(rows) < hard, rng.integers(CLASSES, size=rows), y)
    return votes, y


def seconds(members, rows):
    pool, times = sw.Pool(*labels(members, rows), "labels"), []
    for _ in range(3):
        start = time.perf_counter()
        sw.ensemble_gain(pool)
        times.append(time.perf_counter() - start)
    return min(times)


def peak():
    sw.ensemble_gain(sw.Pool(*labels(MEMBERS, ROWS), "labels"))
    print(f"Peak of the whole process, input included: {megabytes('VmHWM'):.0f} MB (target 300 MB)")


def main():
    process = multiprocessing.get_context("spawn").Process(target=peak)
    process.start()
    process.join()
    sweeps = {
        "members": {size: seconds(size, ROWS) for size in (25, 50, 100, 200, 400)},
        "rows": {size: seconds(MEMBERS, size) for size in (50_000, 100_000, 200_000, 400_000)},
    }
    for name, times in sweeps.items():
        power = np.polyfit(np.log([*times]), np.log([*times.values()]), 1)[0]
        cells = ", ".join(f"{size:,} in {taken:.2f} s" for size, taken in times.items())
        print(f"{name}: {cells}; power {power:.2f}")
    votes, y = labels(MEMBERS, ROWS)
    pool = sw.Pool(votes, y, "labels")
    ratio(
        "everything, against the plurality alone",
        lambda: mode(votes),
        lambda: sw.ensemble_gain(pool),
        3,
    )


if __name__ == "__main__":
    main()
