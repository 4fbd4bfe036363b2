"""`seedwise spectra` against WeightWatcher, each as a whole process, on three public models.

The peer needs `pip install weightwatcher==0.7.7`, here or in the Python that --peer names. With
--reference, a folder of its outputs as `weightwatcher_MODEL.csv`, the alphas are compared too.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean

from huggingface_hub import hf_hub_download

MODELS = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "timm/resnet18.a1_in1k",
    "distilbert/distilgpt2",
)
PEER = """
import sys, weightwatcher, safetensors.torch
weights = safetensors.torch.load_file(sys.argv[1])
details = weightwatcher.WeightWatcher().analyze(model=weights, randomize=len(sys.argv) > 2)
assert (details.alpha > 1).sum() > 20
"""
OURS = (sys.executable, "-m", "seedwise", "spectra")


def cost(command):
    """Seconds, and megabytes at the peak (on Linux)."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def largest_difference(file, reference):
    command = [*OURS, file, "--json", "--convention", "weightwatcher"]
    layers = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["layers"]
    ours = {layer["name"]: layer["alpha"] for layer in layers}
    with reference.open() as stream:
        theirs = {row["longname"]: float(row["alpha"]) for row in csv.DictReader(stream)}
    assert ours.keys() == theirs.keys()
    return f"{len(ours)} alphas within {max(abs(ours[n] - theirs[n]) for n in ours):.0e}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", default=sys.executable)
    parser.add_argument("--reference", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    files = {m.partition("/")[2]: hf_hub_download(m, "model.safetensors") for m in MODELS}
    for extra in ([], ["--traps"]):
        print("With correlation traps" if extra else "By default")
        ratios = []
        for name, file in files.items():
            commands = [arguments.peer, "-c", PEER, file, *extra], [*OURS, file, *extra]
            rounds = [[*map(cost, commands)] for _ in range(arguments.rounds)]
            (slow, large), (fast, small) = map(min, zip(*rounds, strict=True))
            ratios.append((slow / fast, small / large))
            print(
                f"  {name:<18} peer {slow:5.1f} s {large:4.0f} MB   seedwise {fast:4.2f} s "
                f"{small:4.0f} MB   {slow / fast:4.1f}x in {small / large:.2f} of the memory",
                flush=True,
            )
        speed, memory = map(geometric_mean, zip(*ratios, strict=True))
        print(f"  geometric mean: {speed:.1f}x in {memory:.2f} of the memory")
    for name, file in files.items() if arguments.reference else ():
        print(name, largest_difference(file, arguments.reference / f"weightwatcher_{name}.csv"))


if __name__ == "__main__":
    main()
