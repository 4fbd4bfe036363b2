"""Claim (Yang et al. 2021): sharpness, connectivity and similarity divide training into phases, and
the flat, well connected one whose models are alike has the best test accuracy.

The thresholds are the defaults, which were set before either sweep was classified. The first sweep
is the authors' ResNet-18 grid, as `../reference/landscape_grid.csv` beside the data folder. Ours
trains MLPs of two hidden layers on 2,000 Fashion-MNIST images, by SGD for 100 epochs.
"""

from functools import partial

import pandas as pd
import torch

import seedwise as sw

from studies import common, networks

WIDTHS, BATCHES = (3, 6, 12, 32, 128), (8, 32, 128, 512)
SGD = partial(torch.optim.SGD, lr=0.02, momentum=0.9, weight_decay=5e-4)


def by_phase(name, cells):
    table = cells.groupby("phase")["accuracy"].agg(["count", "mean", "min", "max"])
    ranks = cells[["accuracy", "trace", "mc", "cka"]].corr("spearman")["accuracy"][1:]
    print(f"{name}\n{table.round(1)}\nSpearman with accuracy: {ranks.round(2).to_dict()}")
    means = table["mean"][[" or " not in phase for phase in table.index]]
    ours = ", ".join(f"{phase} {mean:.1f}%" for phase, mean in means.items())
    common.verdict("IV-B is the most accurate", ours, means.idxmax() == "IV-B")
    common.verdict("All five phases appear", f"{len(means)} do", len(means) == 5)


def main():
    arguments = common.options(__doc__)
    grid = pd.read_csv(arguments.data.parent / "reference/landscape_grid.csv")
    grid["phase"] = sw.landscape.classify(grid["trace"], grid["mc"], grid["cka"])
    by_phase("The authors' grid", grid.rename(columns={"test_acc": "accuracy"}))

    (X, y), _, test = networks.fashion(arguments.data)
    axes = {"width": WIDTHS}, {"batch_size": BATCHES}
    recipe = {"epochs": 100, "optimizer": SGD, "checkpoint": arguments.out / "training_phases"}
    ours = sw.landscape.phase_diagram(networks.mlp, (X[:2000], y[:2000]), test, *axes, **recipe)
    cells = ours.table.to_frame().dropna(subset="trace")
    print(ours, cells.round(2).to_string(), sep="\n")
    by_phase("Our sweep", cells.assign(accuracy=100 - cells["test_error"]))

    figure, (ax,) = common.panels(1, 1)
    for phase, part in grid.groupby("phase"):
        ax.scatter(part["width"], part["bs"], 24, marker="s", label=phase)
    ax.set(xscale="log", yscale="log", xlabel="width", ylabel="batch size", title="ResNet-18")
    ax.legend(frameon=False, fontsize=7, bbox_to_anchor=(1, 1))
    common.save(figure, arguments.out, "training_phases_published")
    common.save(ours.plot().figure, arguments.out, "training_phases")


if __name__ == "__main__":
    main()
