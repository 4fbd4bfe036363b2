"""A pool that seedwise trains, from a function that builds the module."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor, nn

from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.truth import check_no_padding
from seedwise.core.types import Array
from seedwise.learners.network.estimators import Classifier, Network, Regressor
from seedwise.nets.batches import array_of, records
from seedwise.nets.modes import seeded
from seedwise.nets.outputs import Head
from seedwise.torch.members import modules_of
from seedwise.torch.reading import check_columns, in_memory
from seedwise.training.data import is_splitter
from seedwise.training.train import train as train_pool

_RECIPE = inspect.signature(Network).parameters.keys() - {"n_jobs", "random_state"}


def train(
    build: Callable[[], nn.Module],
    data: Any,
    holdout: Any,
    n: int = 12,
    *,
    kind: str | None = None,
    **options: Any,
) -> Pool:
    """Train ``n`` modules, together where that is faster. The pool's ``models`` are the modules.

    Args:
        build: Returns a new module.
        data, holdout: A loader, a data set or ``(X, y)``, which is read once into memory. The
            hold-out may lack targets, or be a scikit-learn splitter.
        kind: ``"values"`` for regression, where the targets do not show it.
        options: Those of ``Classifier``, such as ``epochs``, ``optimizer`` and ``device``; and
            those of ``seedwise.train``, such as ``vary``, ``seed``, ``n_jobs`` and ``checkpoint``.
    """
    recipe = {name: options.pop(name) for name in _RECIPE if name in options}
    module = Network(build, **recipe).built(0)
    rows = in_memory(data, module)
    if rows.target is None:
        raise InputError("The training data has no targets.", "Give (X, y), or labelled batches.")
    with seeded(0):
        head = Head.of(module, rows, kind)
    y = _targets(rows.target, head)
    if head.kind == "probabilities":
        check_columns(y, head.classes)
    if not is_splitter(holdout):
        aside = in_memory(holdout, module)
        holdout = records(aside), None if aside.target is None else _targets(aside.target, head)
    model = (Regressor if head.kind == "values" else Classifier)(build, **recipe)
    options.setdefault("vary", "seed")
    pool = train_pool(model, records(rows), y, holdout, n, **options)
    pool.models = modules_of(pool)
    return pool


def _targets(target: Tensor, head: Head) -> Array:
    """One-hot classes become their numbers, which the estimator cannot take for several labels."""
    y = array_of(target)
    if head.kind != "values":
        check_no_padding(y, "The targets hold")
    columns = head.kind == "probabilities" and y.shape[1:] == (head.classes,)
    one_hot = columns and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all()
    return y.argmax(axis=1) if one_hot else y
