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

KEYED = "keyed"
"""How a teacher's members differ: in their seed, and in a sample that each row's key decides."""

RETRAIN = "retrain"
"""How two retrains differ: they have one seed, and each leaves out its own 5% of the rows."""

CAUSES = SOURCES | {
    "shuffle": "With another seed and row order",
    "subsample": "With slightly different training rows",
    "bootstrap": "With the training rows drawn again",
    KEYED: "Between the members of a teacher",
    RETRAIN: "With the same seed and 5% of the rows changed",
}
