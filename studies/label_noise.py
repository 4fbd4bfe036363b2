"""Claim (Martin and Mahoney 2017): label noise moves a network out of the phase in which it
generalises, and stopping early brings it back.

MLPs of width 128 are trained by Adam on 2,000 MNIST digits, of whose labels a share is drawn again
at random. The test labels are clean.
"""

import seedwise as sw

from studies import common, networks

NOISE, EPOCHS = (0, 0.2, 0.4, 0.6), (2, 8, 32, 128)


def main():
    arguments = common.options(__doc__)
    X, y, test = common.load(arguments.data, "mnist", 2000)
    axes, folder = ({"label_noise": NOISE}, {"epochs": EPOCHS}), arguments.out / "label_noise"
    found = sw.landscape.phase_diagram(networks.mlp, (X, y), test, *axes, checkpoint=folder)
    cells = found.table.to_frame().set_index(["label_noise", "epochs"])
    print(found, cells.round(2).to_string(), sep="\n")

    def describe(cell):
        return f"{cell['test_error']:.1f}% wrong, in phase {cell['phase']}"

    clean, noisy = (cells.loc[noise, EPOCHS[-1]] for noise in (0, 0.4))
    stop = cells.loc[0.4]["test_error"].idxmin()
    early = cells.loc[0.4, stop]
    ours = f"clean {describe(clean)}; with 40% noise {describe(noisy)}"
    common.verdict("Noise leaves the good phase", ours, clean["phase"] == "IV-B" != noisy["phase"])
    harm, left = (cell["test_error"] - clean["test_error"] for cell in (noisy, early))
    ours = f"after {stop} epochs {describe(early)}"
    common.verdict("Stopping early undoes most of the harm", ours, left < harm / 2)
    common.verdict("... and returns to that phase", early["phase"], early["phase"] == "IV-B")
    common.save(found.plot().figure, arguments.out, "label_noise")


if __name__ == "__main__":
    main()
