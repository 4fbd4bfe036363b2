"""Which remedy steadies a network, and at what cost? Each is repeated on Fashion-MNIST.

A repeat trains 8 runs by Adam at its default rate, in a loop like any user's. SWA averages the last
third of a run. The variance and flips are between repeats, on test images that choose nothing.
Costs are multiples of one run's training, and of one network's serving.
"""

import time
import warnings
from typing import NamedTuple

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import nn

import seedwise as sw
from seedwise.core.confidence import margin, standard_error

from studies import common, networks

MEMBERS, REPEATS, BATCH = 8, 4, 64
NETWORKS = {"MLP": (networks.mlp, 15), "CNN": (networks.cnn, 6)}


class Run(NamedTuple):
    model: nn.Module
    seconds: float


def timed(work, *arguments, **options):
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def run(build, epochs, seed, training, validation):
    """One run's last weights, and its two averages."""
    torch.manual_seed(seed)
    module, (X, y) = build().to(memory_format=torch.channels_last), training
    optimiser = torch.optim.Adam(module.parameters(), fused=True)
    swa, swad, spent = sw.torch.SWA(module), sw.torch.SWAD(module), np.zeros(3)

    def step(rows):
        optimiser.zero_grad()
        nn.functional.cross_entropy(module(X[rows]), y[rows]).backward()
        optimiser.step()

    def validate():
        with torch.no_grad():
            swad.validated(
                nn.functional.cross_entropy(
                    module.eval()(validation[0][:1000]), validation[1][:1000]
                )
            )
        module.train()

    for epoch in range(epochs):
        for i, rows in enumerate(torch.randperm(len(y)).split(BATCH)):
            spent += timed(step, rows)[1]
            spent[1] += timed(swa.update)[1] if epoch >= 2 * epochs / 3 and i % 10 == 0 else 0
            spent[2] += timed(swad.update)[1] + (timed(validate)[1] if i % 47 == 46 else 0)
    runs = [Run(module.eval(), spent[0])]
    for average, seconds in zip((swa, swad), spent[1:], strict=True):
        result, more = timed(average.result, training, validation)
        runs.append(Run(result.model, seconds + more))
    return runs


def repeat(folder, name, number):
    """By remedy: its answers for the test images, and its seconds to train and to serve."""
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # That the plain average is worse than its members.
    training, validation, test = networks.fashion(folder)
    seeds = range(number * MEMBERS, (number + 1) * MEMBERS)
    plain, swa, swad = zip(
        *(run(*NETWORKS[name], seed, training, validation) for seed in seeds), strict=True
    )
    pool, asking = timed(sw.torch.pool, [one.model for one in plain], validation)
    pooling = asking + sum(one.seconds for one in plain)

    def from_pool(make):
        model, seconds = timed(make)
        return Run(model, pooling + seconds)

    def bma():
        weights = sw.combine(pool, "bma").weights
        return sw.torch.ensemble(sw.combine(pool, weights * (weights > 1e-6)), validation)

    made = {
        "one run": plain[0],
        "best validation score": from_pool(
            lambda: sw.select(pool, "best", metric="accuracy").model
        ),
        "central member": from_pool(lambda: sw.select(pool).model),
        "Bayesian model averaging": from_pool(bma),
        "SWA": swa[0],
        "SWAD": swad[0],
        "ensemble of averages": Run(
            sw.torch.ensemble([one.model for one in swad], validation),
            sum(one.seconds for one in swad),
        ),
        "plain average": from_pool(
            lambda: sw.torch.soup(pool, training, validation, align=False).model
        ),
        "aligned average": from_pool(lambda: sw.torch.soup(pool, training, validation).model),
        "student": from_pool(lambda: sw.torch.distill(pool, training, seed=number).model),
        "full ensemble": from_pool(lambda: sw.torch.ensemble(pool, validation)),
    }

    def served(model):
        model.to(memory_format=torch.channels_last)
        with torch.no_grad():
            return timed(
                lambda: torch.cat([model(x).softmax(1) for x in test[0].split(250)]).numpy()
            )

    found = {remedy: (*served(one.model), one.seconds) for remedy, one in made.items()}
    return found, [served(one.model)[0] for one in plain]


def main():
    arguments = common.options(__doc__)
    y = networks.fashion(arguments.data)[2][1].numpy()
    for name in NETWORKS:
        repeats, runs = zip(
            *Parallel(-1)(delayed(repeat)(arguments.data, name, r) for r in range(REPEATS)),
            strict=True,
        )
        runs = np.concatenate(runs)  # Every plain run is a sample of the first row.
        plain, right = (
            sw.stability(sw.Pool(runs, y), metric="accuracy"),
            (runs.argmax(2) == y).mean(0),
        )
        print(f"{name:<26}variance  removed  flips  accuracy  (change, ±)    train  serve")
        units = np.mean([found["one run"][1:] for found in repeats], axis=0)
        for remedy in repeats[0]:
            answers, *seconds = map(
                np.array, zip(*(found[remedy] for found in repeats), strict=True)
            )
            answers = runs if remedy == "one run" else answers
            own = sw.stability(sw.Pool(answers, y), metric="accuracy")
            change = (answers.argmax(2) == y).mean(0) - right
            serve, train = np.mean(seconds, axis=1) / units
            print(
                f"{remedy:<26}{own.variance:8.1e}{1 - own.variance / plain.variance:9.0%}"
                f"{own.flip_rate:7.1%}{own.score:10.1%}  ({100 * change.mean():+5.1f}, "
                f"{100 * margin(standard_error(change), len(y)):.1f}){train:10.1f}{serve:7.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
