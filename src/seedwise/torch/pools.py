"""Make a pool from existing modules or checkpoints, or from the user's training function."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from torch import nn

from seedwise.core.decisions import Threshold
from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.seeds import derive_seed, global_seed
from seedwise.core.types import Kind, Label, Metric
from seedwise.nets.batches import array_of
from seedwise.nets.modes import torch_seed
from seedwise.nets.types import DataSource, Device, ModuleSources, OutputKind
from seedwise.torch.eval_set import EvalSet
from seedwise.torch.loading import known_kind, resolve_members
from seedwise.training.fitting import DIVERGED, Failure, Fitted, failure_of
from seedwise.training.members import check_plan
from seedwise.training.pooling import split_failures


def pool(
    modules: ModuleSources | Callable[[int], nn.Module],
    loader: DataSource,
    *,
    like: nn.Module | None = None,
    n: int = 12,
    seed: int = 0,
    device: Device | None = None,
    kind: OutputKind | None = None,
    classes: Sequence[Label] | None = None,
    ids: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
) -> Pool:
    """Predict the hold-out with each module, and keep the predictions as a pool.

    The modules, their modes and the global random state are not changed.

    Args:
        modules: A sequence, or a mapping by name, of modules, paths of checkpoints, state dicts or
            functions that load a module. Or a glob pattern of checkpoints, which are loaded one at
            a time. Or your own function from a seed to a trained module.
        loader: The hold-out: a loader, a data set, ``(X, y)`` or ``X``. A batch is a tensor, a
            tuple that ends in its targets, or a dict that may hold ``labels``.
        like: A module of the checkpoints' architecture.
        n: How many times to call ``modules``, if it is a training function. A call that fails is
            left out, and named in the pool's findings.
        seed: Fixes the seeds of those calls, and any randomness in the loader or the modules.
        device: Where to run. By default, where each module is.
        kind: ``"logits"``, ``"multilabel"`` or ``"values"``, if neither the targets nor a final
            softmax or sigmoid show which.
        classes: A label for each output column. The targets are column numbers.
        ids: A name for each row.
        groups: A group for each row. Rows of one group count as one in intervals and tests.
        threshold: The decision threshold that analyses of this pool use by default.
        positive: The positive class that they use by default.
        metric: The metric that they use by default.

    Returns:
        A pool whose ``models`` are the modules.

    Raises:
        InputError: If there are fewer than two members, a checkpoint cannot be loaded, a module
            fails on the rows, or the kind of output is ambiguous.

    Examples:
        >>> import torch
        >>> X, y = torch.eye(4), torch.tensor([0, 1, 2, 1])
        >>> pool([nn.Linear(4, 3), nn.Linear(4, 3)], (X, y)).predictions.shape
        (2, 4, 3)
    """
    holdout = EvalSet(loader, device, kind or known_kind(modules), seed)
    options: dict[str, Any] = {"ids": ids, "groups": groups}
    options |= {"threshold": threshold, "positive": positive, "metric": metric}
    models: Sequence[nn.Module]
    if callable(modules) and not isinstance(modules, nn.Module):
        trained, findings = _train_members(modules, n, seed, holdout)
        options |= {"varied": "seed", "findings": findings}
        names, models = [*trained], [cast(nn.Module, one.model) for one in trained.values()]
        predictions = [one.predictions for one in trained.values()]
    else:
        names, models = resolve_members(modules, like)
        predictions = [holdout.predict(models[i]) for i in range(len(models))]
    return holdout.pool(predictions, names, classes, models=models, **options)


def _train_members(
    fit: Callable[[int], nn.Module], n: int, seed: int, holdout: EvalSet
) -> tuple[dict[str, Fitted], list[Finding]]:
    check_plan(n, seed)
    outcomes: dict[str, Fitted | Failure] = {}
    for index in range(n):
        name, member_seed = f"member_{index}", derive_seed(seed, index)
        with torch_seed(member_seed), global_seed(member_seed):
            try:
                module = fit(member_seed)
            except Exception as error:
                outcomes[name] = failure_of(error)
                continue
        reused = any(module is getattr(outcome, "model", None) for outcome in outcomes.values())
        if reused or not isinstance(module, nn.Module):
            raise InputError("The function did not return a new module.", "Build one in each call.")
        predictions = holdout.predict(module)
        fitted = Fitted(module, cast(Kind, holdout.kind), None, predictions)
        outcomes[name] = fitted if np.isfinite(predictions).all() else DIVERGED
    return split_failures(outcomes, 0 if holdout.target is None else array_of(holdout.target))
