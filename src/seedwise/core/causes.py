"""The sources of variation between a pool's members, each with a phrase that starts a sentence."""

SOURCES = {
    "rerun": "With nothing changed",
    "seed": "With another seed",
    "init": "With other starting weights",
    "batches": "With the batches in another order",
    "dropout": "With other dropout masks",
    "rows": "With the rows in another order",
    "columns": "With the columns in another order",
    "threads": "On another number of threads",
    "data": "With 1% of the rows dropped",
}
"""The sources that can be varied one at a time. All but ``"seed"`` keep the seed fixed."""

CAUSES = SOURCES | {
    "shuffle": "With another seed and row order",
    "subsample": "With slightly different training rows",
    "bootstrap": "With the training rows drawn again",
}
