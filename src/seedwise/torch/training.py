"""Train a pool from a function that builds the module."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.optim import Optimizer

from seedwise.core.decisions import Threshold
from seedwise.core.pool import Pool
from seedwise.core.truth import check_no_padding
from seedwise.core.types import Array, Label, Location, Metric, Splitter
from seedwise.learners.network.estimators import Classifier, Network, Regressor
from seedwise.nets.batches import array_of, records, require_targets
from seedwise.nets.modes import torch_seed
from seedwise.nets.outputs import Head, check_class_numbers
from seedwise.nets.reading import in_memory
from seedwise.nets.types import DataSource, Device, OutputKind
from seedwise.torch.loading import modules_of
from seedwise.training.holdouts import is_splitter
from seedwise.training.train import train as train_pool
from seedwise.training.variation import Vary


class TrainingOptions(TypedDict, total=False):
    """The arguments of ``train`` that a sweep passes on to it. They are documented there."""

    kind: OutputKind | None
    epochs: int
    batch_size: int
    optimizer: Callable[[Iterable[Tensor]], Optimizer] | None
    scheduler: Callable[[Optimizer, int], Any] | None
    loss: Callable[[Tensor, Tensor], Tensor] | None
    device: Device | None
    vectorise: bool | Literal["auto"]
    vary: Vary
    threshold: Threshold | None
    positive: Label | None
    metric: Metric | None
    ids: ArrayLike | None
    groups: ArrayLike | None


def train(
    build: Callable[[], nn.Module],
    data: DataSource,
    holdout: DataSource | Splitter,
    n: int = 12,
    *,
    kind: OutputKind | None = None,
    epochs: int = 20,
    batch_size: int = 64,
    optimizer: Callable[[Iterable[Tensor]], Optimizer] | None = None,
    scheduler: Callable[[Optimizer, int], Any] | None = None,
    loss: Callable[[Tensor, Tensor], Tensor] | None = None,
    device: Device | None = "cpu",
    vectorise: bool | Literal["auto"] = "auto",
    vary: Vary = "seed",
    seed: int = 0,
    n_jobs: int | None = None,
    checkpoint: Location | None = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
    ids: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    progress: Callable[[int], None] | None = None,
) -> Pool:
    """Train ``n`` modules, as one vectorised model where that is faster.

    A member that fails is left out, and named with its cause in the pool's findings.

    Args:
        build: A function that returns a new module. It is called with PyTorch's generator seeded.
        data: The training rows: a loader, a data set or ``(X, y)``. They are read into memory
            once, so a loader's augmentation is not drawn again in each epoch.
        holdout: Rows in the same forms, with or without targets. Or a scikit-learn splitter, whose
            last split divides ``data``.
        n: The number of members.
        kind: ``"values"`` for regression, if the targets could also be classes.
        epochs: The number of passes over the training rows.
        batch_size: The number of rows in each step. A loader's own batch size is not used.
        optimizer: A function from parameters to an optimiser. By default Adam, with a learning
            rate of 0.001.
        scheduler: A function from the optimiser and the total number of steps to a learning rate
            scheduler, which is stepped after every batch.
        loss: A function from scores and targets to a number. One score per row is passed as a
            vector. By default cross-entropy, or for regression the mean squared error.
        device: Where to train.
        vectorise: Whether the members train as one model where they can. ``"auto"`` does so on an
            accelerator, and on a CPU for modules small enough that it is faster.
        vary: What differs between the members, as in ``seedwise.train``. ``"init"``,
            ``"batches"`` and ``"dropout"`` each vary one random stream alone.
        seed: Fixes the whole pool.
        n_jobs: The number of cores to use, or -1 for all. By default all, or one for small data.
        checkpoint: A folder in which each member is saved as it finishes. The same call, or one
            with a larger ``n``, trains only the members that are missing.
        threshold: The decision threshold that analyses of this pool use by default.
        positive: The positive class that they use by default.
        metric: The metric that they use by default.
        ids: A name for each row of the hold-out or, with a splitter, of ``data``.
        groups: A group for each of those rows. Rows of one group count as one in intervals.
        progress: Called with the number of members that have finished.

    Returns:
        A pool of predictions for the hold-out, whose ``models`` are the trained modules.

    Raises:
        InputError: If ``build`` does not return a module, the targets are missing or do not fit
            its outputs, the checkpoint is from another run, or fewer than two members succeed.

    Examples:
        >>> X, y = np.eye(4), np.array([0, 1, 0, 1])
        >>> train(lambda: nn.Linear(4, 2), (X, y), (X, y), n=2, epochs=1).predictions.shape
        (2, 4, 2)
    """
    module = Network(build, device=device).build_module(0)
    rows = in_memory(data, module)
    target = require_targets(rows.target, "The training data")
    with torch_seed(0):
        head = Head.of(module, rows, kind)
    y = _targets(target, head)
    if head.kind == "probabilities":
        check_class_numbers(y, head.classes)
    validation: Any = holdout
    if not is_splitter(holdout):
        batch = in_memory(validation, module)
        validation = records(batch), None if batch.target is None else _targets(batch.target, head)
    model = (Regressor if head.kind == "values" else Classifier)(
        build,
        epochs=epochs,
        batch_size=batch_size,
        optimizer=optimizer,
        scheduler=scheduler,
        loss=loss,
        device=device,
        vectorise=vectorise,
    )
    options: dict[str, Any] = {"ids": ids, "groups": groups, "progress": progress}
    options |= {"threshold": threshold, "positive": positive, "metric": metric}
    X = records(rows)
    pool = train_pool(model, X, y, validation, n, vary, seed, n_jobs, checkpoint, **options)
    pool.models = modules_of(pool)
    return pool


def _targets(target: Tensor, head: Head) -> Array:
    """Convert one-hot targets to class numbers, or the estimator would read them as multi-label."""
    y = array_of(target)
    if head.kind != "values":
        check_no_padding(y, "The targets hold")
    columns = head.kind == "probabilities" and y.shape[1:] == (head.classes,)
    one_hot = columns and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all()
    return y.argmax(axis=1) if one_hot else y
