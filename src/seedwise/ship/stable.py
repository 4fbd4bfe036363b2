"""Train a pool, select from it and ship one model. The estimators, fit and audit all call this."""

from dataclasses import replace
from typing import Any

from seedwise.core.errors import NotDistillableError
from seedwise.core.pool import Pool
from seedwise.core.seeds import isolated
from seedwise.ship.distillation.distiller import PROBE_ROWS
from seedwise.ship.distillation.inputs import DistillationInputs
from seedwise.training.data import Data
from seedwise.training.holdouts import split_of
from seedwise.training.train import checked_plan, train_pool


def train_on_all(
    model: Any,
    data: Data,
    materials: DistillationInputs,
    n: int,
    groups: Any = None,
    **options: Any,
) -> Pool:
    """A pool that gives up no rows to a hold-out: without one, members meet synthetic rows.

    Where those cannot be made, or a member refuses them, members meet the training rows instead.
    """
    members = checked_plan(model, n, materials.seed)
    if data.holdout is None:
        try:
            with isolated(materials.seed):
                data = replace(data, holdout=materials.synthesiser.draw(PROBE_ROWS), synthetic=True)
        except NotDistillableError:
            data = replace(data, holdout=(data.inputs, None))
    return train_pool(
        members, split_of(data, materials.seed, groups=groups), materials.seed, **options
    )
