"""Time two ways of doing one thing, turn about, so that both meet the same machine."""

import time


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
