"""Make the members of a pool differ in one named way."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline

from seedwise.core.errors import InputError
from seedwise.core.samples import Samples
from seedwise.core.types import Model
from seedwise.learners.base.cloning import clone_unfitted
from seedwise.learners.common.positions import (
    has_positional_splits,
    positional_setting,
    with_columns_in,
)
from seedwise.learners.common.settings import set_threads
from seedwise.learners.common.streams import STREAMS, streams_of
from seedwise.training.fitting import member_errors
from seedwise.training.members import Member, RowSample

Vary: TypeAlias = Literal[
    "auto", "seed", "subsample", "bootstrap", "shuffle",
    "rerun", "init", "batches", "dropout", "rows", "columns", "threads", "data",
]  # fmt: skip
"""What differs between the members of a pool."""

SUBSAMPLE = 0.95
THREAD_COUNTS = (1, 2, 3, 4)  # Fixed, so that a pool does not depend on the machine.

_DATA_FRACTION = 0.99


def vary_members(members: Sequence[Member], how: str, train: Samples) -> list[Member]:
    """Make the members differ as ``how`` says. If it pins the seed, all get the first one's."""
    if how == "columns":
        return _in_other_column_orders(members, train)
    if how in STREAMS and how not in streams_of(members[0].model):
        raise InputError(
            f"Only a network has {how!r} to vary, and this model has none.",
            "Vary the seed, or give an MLP or a seedwise.torch estimator.",
        )
    changed = [_vary_member(member, members[0], place, how) for place, member in enumerate(members)]
    if changed[0].draw is not None:
        _check_rows_can_move(members[0].model, how, train)
    return changed


def _check_rows_can_move(model: Model, how: str, train: Samples) -> None:
    if train.size < 2:
        raise InputError(f"{how!r} needs two queries or more, and there is one.", "Vary the seed.")
    if has_positional_splits(model):
        raise InputError(
            f"{how!r} moves the rows, and the model's cv names them by their position.",
            "Vary the seed, or give the model a splitter that takes any rows.",
        )


def _vary_member(own: Member, first: Member, place: int, how: str) -> Member:
    pinned = replace(first, name=own.name)
    if how in STREAMS:
        return replace(pinned, streams=tuple((own if s == how else first).seed for s in STREAMS))
    if how == "threads":
        model, count = clone_unfitted(first.model), THREAD_COUNTS[place % len(THREAD_COUNTS)]
        set_threads(model, count)
        return replace(pinned, model=model, threads=count, library_threads=count)
    return {
        "rerun": pinned,
        "rows": replace(pinned, draw=RowSample(own.seed)),
        "data": replace(pinned, draw=RowSample(own.seed, _DATA_FRACTION)),
        "seed": own,
        "shuffle": replace(own, draw=RowSample(own.seed)),
        "subsample": replace(own, draw=RowSample(own.seed, SUBSAMPLE)),
        "bootstrap": replace(own, draw=RowSample(own.seed, replace=True)),
    }[how]


def _in_other_column_orders(members: Sequence[Member], train: Samples) -> list[Member]:
    """Give each member its own order of the columns that reach the model's last step."""
    first = members[0]
    if not isinstance(first.model, Pipeline):
        prefix = "" if get_config()["enable_metadata_routing"] else "model__"
        first = replace(first, model=Pipeline([("model", first.model)]), prefix=prefix)
    bare = clone_unfitted(first.model)
    last = bare
    while isinstance(last[-1], Pipeline):
        last = last[-1]
    learner, last.steps[-1] = last[-1], (last.steps[-1][0], "passthrough")
    if setting := positional_setting(learner, train.fit_params):
        raise InputError(
            f"The columns cannot change places, because {setting} may refer to them by position.",
            "Refer to them by name, where the model allows it.",
        )
    with member_errors(first):
        seen = bare.fit_transform(train.X, train.y)
    if len(shape := getattr(seen, "shape", None) or np.shape(seen)) != 2:
        raise InputError("The model's input has no columns to reorder.", "Vary something else.")
    orders = (np.random.default_rng(member.seed).permutation(shape[1]) for member in members)
    return [
        replace(first, name=member.name, model=with_columns_in(order, first.model, seen))
        for member, order in zip(members, orders, strict=True)
    ]
