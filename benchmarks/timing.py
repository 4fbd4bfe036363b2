"""Time two ways of doing one thing, turn about, so that both meet the same machine."""

import re
import time
from pathlib import Path


def megabytes(field):
    """This process's memory, on Linux: ``VmRSS`` now, or ``VmHWM`` at its peak."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1e6


def ratio(name, peer, ours, rounds, target=""):
    """Print the best time of each, and how many times faster seedwise is."""
    times = [[], []]
    for _ in range(rounds):
        for taken, run in zip(times, (peer, ours), strict=True):
            start = time.perf_counter()
            run()
            taken.append(time.perf_counter() - start)
    theirs, mine = map(min, times)
    line = f"{name:<44} peer {theirs:7.3f} s   seedwise {mine:7.3f} s   {theirs / mine:5.2f}x"
    print(line + (f"   (target {target}x)" if target else ""), flush=True)
