"""A pool from modules or checkpoints that exist, or from the user's own training function."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from torch import nn

from seedwise.core.decisions import Threshold
from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.seeds import derive_seed, global_seed
from seedwise.core.types import Label, Metric
from seedwise.nets.batches import array_of
from seedwise.nets.modes import seeded
from seedwise.torch.members import known_kind, members_of
from seedwise.torch.reading import EvalSet
from seedwise.training.fitting import DIVERGED, Failure, Fitted, failure_of
from seedwise.training.pooling import split_failures


def pool(
    modules: Any,
    loader: Any,
    *,
    like: nn.Module | None = None,
    n: int = 12,
    seed: int = 0,
    device: Any = None,
    kind: str | None = None,
    classes: Sequence[Label] | None = None,
    ids: Any = None,
    groups: Any = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
) -> Pool:
    """Ask each member about the loader's rows, and keep the answers as a pool.

    The modules, their modes and the global random state are left as they were found.

    Args:
        modules: A sequence, or a mapping by name, of modules, checkpoints' paths, state dicts or
            functions that open a module; or a pattern of paths. Checkpoints are opened one at a
            time. Or your own function from a seed to a trained module, which is called ``n`` times.
        loader: The hold-out: a loader or a data set, ``(X, y)``, or ``X``. A batch is a tensor, a
            tuple that ends in its targets, or a dict that may hold ``labels``.
        like: A module of the checkpoints' architecture.
        device: Where to run. By default, where each module is.
        kind: ``"logits"``, ``"multilabel"`` or ``"values"``, where neither the targets nor
            a final softmax or sigmoid show it.
        classes: A name for each column. The targets are column numbers.
    """
    quiz = EvalSet(loader, device, kind or known_kind(modules), seed)
    options: dict[str, Any] = {"ids": ids, "groups": groups}
    options |= {"threshold": threshold, "positive": positive, "metric": metric}
    models: Sequence[nn.Module]
    if callable(modules) and not isinstance(modules, nn.Module):
        trained, findings = _trained(modules, n, seed, quiz)
        options |= {"varied": "seed", "findings": findings}
        names, models = [*trained], [cast(nn.Module, one.model) for one in trained.values()]
        answers = [one.predictions for one in trained.values()]
    else:
        names, models = members_of(modules, like)
        answers = [quiz.answers(models[i]) for i in range(len(models))]
    return quiz.pool(answers, names, classes, models=models, **options)


def _trained(
    fit: Callable[[int], nn.Module], n: int, seed: int, quiz: EvalSet
) -> tuple[dict[str, Fitted], list[Finding]]:
    if n < 2:
        raise InputError(f"Cannot train {n} members.", "Ask for 2 or more.")
    outcomes: dict[str, Fitted | Failure] = {}
    for place in range(n):
        name, own = f"member_{place}", derive_seed(seed, place)
        with seeded(own), global_seed(own):
            try:
                module = fit(own)
            except Exception as error:
                outcomes[name] = failure_of(error)
                continue
        if not isinstance(module, nn.Module) or any(
            module is getattr(o, "model", None) for o in outcomes.values()
        ):
            raise InputError("The function did not return a new module.", "Build one in each call.")
        said = quiz.answers(module)
        outcomes[name] = (
            Fitted(module, str(quiz.kind), None, said) if np.isfinite(said).all() else DIVERGED
        )
    return split_failures(outcomes, 0 if quiz.target is None else array_of(quiz.target))
