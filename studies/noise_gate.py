"""``exceeds_noise`` seldom fires on pure reruns, and does fire on real changes.

Each model is trained 40 times. In each trial some of the runs supply the noise, on random rows, and
pairs of the other runs are judged on other random rows. For the real changes, the second run of a
pair is trained on half of the rows, or with a fifth of the targets shuffled. The last columns give
the share of those that is detected, by their size as a multiple of the noise.
"""

import warnings

import numpy as np
import pandas as pd

import seedwise as sw
from seedwise.measure.noise import Noise

from studies import common, rerun_models
from studies.rerun_models import (
    NEW_ROWS,
    SIZES,
    TASKS,
    alarms,
    as_in_version_1,
    difference,
    on_rows,
)

RUNS, CHANGED_RUNS, TRIALS = 40, 4, 25
CHANGE_SIZES = ("under 1.5x", "1.5x to 2x", "2x to 3x", "over 3x")
FAMILIES = ("MLP", "booster", "forest", "SGD", "constant-rate SGD")


def decisions(pool):
    """The same pool as hard labels, which flip alike and are quicker to measure."""
    if pool.kind == "values":
        return pool
    return sw.Pool(pool.decisions(), kind="labels", varied=pool.varied)


def trained(folder, task, family):
    """The reruns, and the predictions of runs with a real change."""
    X, y, (new, _) = rerun_models.load(folder, task)
    model, half, fifth = rerun_models.model(family, task), len(y) // 2, len(y) // 5
    shuffled = np.append(np.roll(y[:fifth], 1), y[fifth:])
    changed = [
        decisions(sw.train(model, *rows, new, CHANGED_RUNS, seed=1, n_jobs=1)).predictions
        for rows in ((X[:half], y[:half]), (X, shuffled))
    ]
    return decisions(sw.train(model, X, y, new, RUNS, n_jobs=1)), changed


def size_of(runs, pool, noise):
    """The heading for a real change, by how many times the noise it is on all rows."""
    times = np.mean([value for value, *_ in map(difference, pool.predictions, runs)]) / noise.value
    return CHANGE_SIZES[np.digitize(times, [1.5, 2, 3])]


def trials(pool, changed, size, rng):
    """Records of false alarms and detected changes, for each way to give the noise."""
    everything = sw.stability(pool, worst=0).noise
    headings = [size_of(runs, pool, everything) for runs in changed]
    for _ in range(TRIALS):
        order = rng.permutation(RUNS)
        rows, other_rows = (rng.permutation(NEW_ROWS)[:size] for _ in range(2))
        noises = {
            f"{count} runs": sw.stability(on_rows(pool, rows, order[:count]), worst=0).noise
            for count in (12, 4, 2)
        }
        noises["a number"] = Noise.from_number(everything.value, everything.measure)
        noises["version 1"] = as_in_version_1(on_rows(pool, rows, order[:2]))
        others = pool.predictions[order[12:]][:, other_rows]
        reruns = [*map(difference, others[::2], others[1::2])]
        changes = [[*map(difference, others, runs[:, other_rows])] for runs in changed]
        for route, noise in noises.items():
            record = {"noise": route, "rows": size}
            yield record | {"false alarms": alarms(noise, reruns)}
            for heading, differences in zip(headings, changes, strict=True):
                yield record | {heading: alarms(noise, differences)}


def main():
    folder, rng, records = common.options(__doc__).data, np.random.default_rng(0), []
    warnings.simplefilter("ignore")
    for task in TASKS:
        for family in FAMILIES:
            pool, changed = trained(folder, task, family)
            for size in SIZES:
                setting = {"setting": f"{task}, {family}"}
                records += [record | setting for record in trials(pool, changed, size, rng)]
    table = pd.DataFrame(records)
    summary = table.groupby(["noise", "rows"])[["false alarms", *CHANGE_SIZES]].mean()
    by_setting = table.groupby(["noise", "rows", "setting"])["false alarms"].mean()
    summary.insert(1, "in the worst setting", by_setting.groupby(["noise", "rows"]).max())
    print(summary.round(3).to_string())


if __name__ == "__main__":
    main()
