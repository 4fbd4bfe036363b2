"""``select`` and the report on 100 members x 100,000 rows x 10 classes, memory-mapped float32.

Measuring the memory needs Linux.
"""

import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

import seedwise as sw

from benchmarks.timing import megabytes, ratio

MEMBERS, ROWS, CLASSES = 100, 100_000, 10


def write_pool(folder):
    rng = np.random.default_rng(0)
    logits = 2 * rng.standard_normal((ROWS, CLASSES), np.float32)
    p = np.lib.format.open_memmap(folder / "p.npy", "w+", np.float32, (MEMBERS, ROWS, CLASSES))
    for member in p:
        noise = rng.uniform(0.4, 0.6) * rng.standard_normal(logits.shape, np.float32)
        member[:] = softmax(logits + noise, axis=1)
    p.flush()
    np.save(folder / "y.npy", (logits + rng.gumbel(size=logits.shape)).argmax(axis=1))


def whole_report(folder):
    """Runs in a new process, so that its peak covers the interpreter and every import."""
    start = time.perf_counter()
    sw.report(sw.read(folder / "p.npy", truth=folder / "y.npy")).save(folder / "report.html")
    peak = 1e6 * megabytes("VmHWM")
    mapped = (folder / "p.npy").stat().st_size
    print(
        f"whole report: {time.perf_counter() - start:.1f} s, and at its peak "
        f"{(peak - mapped) / 1e6:.0f} MB beyond the {mapped / 1e6:.0f} MB input (target 500 MB)"
    )


def main():
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        folder = Path(scratch)
        write_pool(folder)
        p, y = np.load(folder / "p.npy", mmap_mode="r"), np.load(folder / "y.npy")

        def one_line():
            return ((p - p.mean(0)) ** 2).sum(2).mean(1).argmin()

        pool, labelled = sw.Pool(p), sw.Pool(p, y)
        assert sw.select(pool).index == one_line()
        ratio("select", one_line, lambda: sw.select(pool), 7, 2)
        ratio(
            "... and making the pool, which checks it", one_line, lambda: sw.select(sw.Pool(p)), 7
        )
        ratio(
            "... with the truth, so also testing scores", one_line, lambda: sw.select(labelled), 7
        )
        process = multiprocessing.get_context("spawn").Process(target=whole_report, args=[folder])
        process.start()
        process.join()


if __name__ == "__main__":
    main()
