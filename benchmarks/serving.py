"""``predict`` and ``flips`` on a large file, beside a plain pandas script, in time and peak memory.

    python -m benchmarks.serving --data FOLDER [--rows 1000000] [--model lightgbm]

The rows are adult's, drawn again with an id and a jittered column. Two runs are fitted to adult.
The script reads the file with pandas, which needs pyarrow for Parquet, and calls each saved
Pipeline once. Another serves the exported native file, and so cleans and checks nothing.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

READ = """
import sys, pandas as pd
data = sys.argv[1]
X = pd.read_csv(data) if data.endswith("csv") else pd.read_parquet(data)
"""
PIPELINE = """
import skops.io
def score(run):
    path = f"{run}/model.skops"
    model = skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))
    return model.predict_proba(X)[:, 1]
"""
NATIVE = """
import lightgbm
def score(run):
    booster = lightgbm.Booster(model_file=f"{run}.txt")
    rows = X[booster.feature_name()]
    text = rows.select_dtypes(exclude="number")
    return booster.predict(rows.astype(dict.fromkeys(text, "category")))
"""
PREDICT = """
p = score("new")
out = pd.DataFrame({"id": X["id"], "prediction": p > 0.5, "p_0": 1 - p, "p_1": p})
out.to_csv("p.csv", index=False) if data.endswith("csv") else out.to_parquet("p.parquet")
"""
FLIPS = """
from sklearn.metrics import roc_auc_score
old, new = score("old"), score("new")
print(pd.Series((old > 0.5) != (new > 0.5)).groupby(X["race"]).mean())
print([roc_auc_score(X["target"], p) for p in (old, new)])
"""


def run(*arguments):
    """The seconds and peak megabytes of a Python process."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def seedwise(line):
    return run("-m", "seedwise", *line.split())


def write_tables(source, rows):
    """This runs in a process of its own, since a child's peak memory starts from its parent's."""
    adult, rng = pd.read_csv(source), np.random.default_rng(0)
    adult = adult.assign(id=range(len(adult)))
    adult[:40_000].to_csv("old.csv", index=False)
    adult.to_csv("new.csv", index=False)
    large = adult.iloc[rng.integers(len(adult), size=rows)].assign(id=range(10**6, 10**6 + rows))
    large["fnlwgt"] += rng.random(rows).round(2)
    large.to_csv("large.csv", index=False)
    large.to_parquet("large.parquet", index=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--model", default="lightgbm")
    options = parser.parse_args()
    source, scripts = options.data.resolve() / "adult.csv.gz", {"Pipeline": PIPELINE}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        with ProcessPoolExecutor(1) as worker:
            worker.submit(write_tables, source, options.rows).result()
        for name in ("old", "new"):
            quick = f"--model {options.model} -n 2 --strategy central"
            seedwise(f"fit {name}.csv --target target {quick} --out {name}")
            if options.model == "lightgbm":
                seedwise(f"export {name} --format native --out {name}.txt")
                scripts["native file"] = NATIVE
        for data in ("large.csv", "large.parquet"):
            jobs = {
                f"predict new {data} --out out{Path(data).suffix}": PREDICT,
                f"flips old new --data {data} --truth target --metric roc_auc --by race": FLIPS,
            }
            for line, job in jobs.items():
                seconds, megabytes = seedwise(line)
                print(f"{line.split()[0]} {data}: {seconds:.1f} s, {megabytes:,.0f} MB")
                for name, script in scripts.items():
                    theirs, peak = run("-c", READ + script + job, data)
                    print(
                        f"  {name}: {theirs:.1f} s, {peak:,.0f} MB; {theirs / seconds:.2f}x",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
