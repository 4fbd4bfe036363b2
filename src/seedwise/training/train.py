"""Train the same model several times, and keep its predictions as a pool."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from seedwise.core.decisions import Scoring, Threshold
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.samples import Split
from seedwise.core.types import (
    Features,
    FitParams,
    Holdout,
    Label,
    Location,
    Metric,
    Recipe,
    Splitter,
)
from seedwise.learners.common.settings import ignores_seed
from seedwise.training.fitting import Fitted, tasks_of
from seedwise.training.holdouts import make_split, training_samples
from seedwise.training.members import Member, example_of, plan_members
from seedwise.training.trainer import Outcomes, PoolOptions, Trainer
from seedwise.training.variation import SUBSAMPLE, Vary, vary_members

NEGLIGIBLE = 1e-3
"""Members count as identical if they differ by less than this fraction of the spread over rows."""

_SEED_IGNORED = Finding(
    "seed_ignored",
    f"A new seed does not change this model, so each member got its own {SUBSAMPLE:.0%} of the "
    "training rows.",
    "Read the results as the effect of slightly different data.",
)


def train(
    model: Recipe,
    X: Features,
    y: ArrayLike,
    holdout: Holdout | Splitter,
    n: int = 12,
    vary: Vary = "auto",
    seed: int = 0,
    n_jobs: int | None = None,
    checkpoint: Location | None = None,
    fit_params: FitParams | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    threshold: Threshold | None = None,
    positive: Label | None = None,
    metric: Metric | None = None,
    ids: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    progress: Callable[[int], None] | None = None,
) -> Pool:
    """Train the same model several times, and keep its predictions for a hold-out.

    Args:
        model: A scikit-learn estimator or Pipeline, whose every nested seed is replaced; or a
            function from a seed to one, whose unset seeds are filled in.
        X: The features of the training rows.
        y: Their targets.
        holdout: ``(X_val, y_val)``, ``X_val`` alone, or a scikit-learn splitter, whose last split
            divides ``X``. For a model that is fitted with offsets, ``(X_val, y_val, offset_val)``.
        n: The number of members.
        vary: What differs between members. ``"seed"`` varies the seed alone. ``"subsample"``
            (95% of the rows), ``"bootstrap"`` and ``"shuffle"`` vary the seed and the rows.
            ``"auto"`` is ``"seed"``, unless the seed changes nothing, and then ``"subsample"``.
            The others keep one seed, and change only what they name: ``"rows"`` and ``"columns"``
            (their order), ``"data"`` (1% of the rows), ``"threads"``, a network's ``"init"``,
            ``"batches"`` or ``"dropout"``, or with ``"rerun"`` nothing at all.
        seed: Fixes the whole pool.
        n_jobs: The number of cores to use; -1 is all. By default all, or one for a small table.
            The pool is the same for any value, and on any joblib back end.
        checkpoint: A folder that gets each member as it finishes. The same call, or one with a
            larger ``n``, trains only what is missing. The pool's models are then opened on use.
        fit_params: Passed to each ``fit``. Whatever has one entry per row follows the rows, and a
            ranker's queries stay whole.
        sample_weight: For the rows of ``X``. In a Pipeline, it is passed to the last step.
        threshold: The score from which the positive class is decided. Like ``positive`` and
            ``metric``, it is kept with the pool as the default of every analysis.
        positive: The positive class. Of two classes, the default is the one that sorts last.
        metric: How members are scored. The default is the loss that the model minimises.
        ids: A name for each hold-out row, or with a splitter, for each row of ``X``. The default
            is a data frame's index.
        groups: A group for the same rows as ``ids``, where rows are not independent. A ranker's
            hold-out needs its queries here.
        progress: Called with the number of members finished so far.

    Returns:
        The members' models, and their predictions for the hold-out. A member that fails is left
        out, and is named with its cause in the pool's findings.

    Raises:
        InputError: If the arguments do not fit together, if fewer than two members can be trained,
            or if the checkpoint belongs to another run.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.ensemble import ExtraTreesClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> train(ExtraTreesClassifier(5), X[::2], y[::2], (X[1::2], y[1::2]), n=3)
        Pool(3 members, 75 rows, probabilities of 0, 1 and 2, with truth)
    """
    options = PoolOptions(
        n=n,
        vary=vary,
        seed=seed,
        n_jobs=n_jobs,
        checkpoint=checkpoint,
        scoring=Scoring(threshold, positive, metric),
        progress=progress,
    )
    samples = training_samples(example_of(model, seed), X, y, fit_params, sample_weight)
    return train_pool(model, make_split(samples, holdout, seed, ids, groups), options)


def train_pool(model: Recipe, split: Split, options: PoolOptions) -> Pool:
    """Train a pool on rows that are already checked and split."""
    members, how = plan_members(model, options.n, options.seed), options.vary
    with Trainer(members[0], split, options) as trainer:
        findings = []
        if how == "auto":
            if outcomes := _try_seeds(trainer, members):
                return trainer.pool(members, "seed", outcomes)
            how, findings = "subsample", [_SEED_IGNORED]
        members, outcomes = vary_members(members, how, split.train), Outcomes()
        trainer.add(tasks_of(members, split.train), how, outcomes)
        return trainer.pool(members, how, outcomes, *findings)


def _try_seeds(trainer: Trainer, members: list[Member]) -> Outcomes | None:
    """Vary the seed alone, but give up as soon as the first members show it changes nothing."""
    train = trainer.split.train
    if all(ignores_seed(member.model, len(train.y)) for member in members):
        return None
    tasks, outcomes = tasks_of(members, train), Outcomes()
    first = len(tasks) if tasks[0].stacked else max(2, trainer.executor.size(members))
    for batch in (tasks[:first], tasks[first:]):
        trainer.add(batch, "seed", outcomes)
        fitted = [one for m in members if isinstance(one := outcomes.get(m.name), Fitted)]
        # Labels and other coarse outputs often agree by chance, so all members must agree.
        enough = len(fitted) > 1 and (len(outcomes) == len(members) or _is_continuous(fitted[0]))
        if enough and all(_identical(fitted[0], one) for one in fitted[1:]):
            return None
    return outcomes


def _is_continuous(member: Fitted) -> bool:
    outputs = member.predictions
    return member.kind != "labels" and len(np.unique(outputs, axis=0)) > len(outputs) / 2


def _identical(first: Fitted, second: Fitted) -> bool:
    a, b = first.predictions, second.predictions
    if first.kind == "labels" or a.shape != b.shape:
        return np.array_equal(a, b)
    return bool(np.mean(np.square(a - b)) <= NEGLIGIBLE**2 * np.mean(np.var(a, axis=0)))
