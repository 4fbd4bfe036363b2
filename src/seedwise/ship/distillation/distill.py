"""Distil a pool of estimators."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from seedwise.core.errors import InputError, NotDistillableError
from seedwise.core.offsets import check_offset_given
from seedwise.core.pool import Pool
from seedwise.core.samples import Samples, Split
from seedwise.core.seeds import isolate
from seedwise.core.types import Features, Holdout, Predictor
from seedwise.learners.base.students import SHIP_ANOTHER
from seedwise.learners.common.outputs import is_module
from seedwise.ship.distillation.budget import DEFAULT_BUDGET
from seedwise.ship.distillation.distiller import (
    Distiller,
)
from seedwise.ship.distillation.estimator_backend import EstimatorBackend
from seedwise.ship.distillation.inputs import DistillationInputs
from seedwise.ship.distillation.student import Student
from seedwise.ship.ensembles.predictor import Combination
from seedwise.ship.ensembles.teacher import models_of
from seedwise.ship.selection.select import select
from seedwise.training.holdouts import holdout_samples


def distill(
    pool: Pool | Combination,
    X: Features,
    anchor: Predictor | None = None,
    *,
    unlabelled: Features | None = None,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    holdout: Holdout | None = None,
    size: float = 1.0,
    loss_budget: float = DEFAULT_BUDGET,
    seed: int = 0,
) -> Student:
    """Train one model, of the members' own class, to predict as their mean does.

    With an anchor, the student's targets are ``(1 - a) * mean + a * anchor``. The weight ``a`` is
    the largest at which the student's loss is expected to stay within ``loss_budget``.

    Args:
        pool: Members with their models, as ``train`` returns them, or ``combine``'s weighting of
            them.
        X: The training rows. The student is fitted on these and on many synthetic rows like them.
        anchor: The fitted model in service, of any kind. The student changes as few of its
            decisions as accuracy allows.
        unlabelled: More rows like ``X``, on which the student is fitted too.
        sample_weight: One weight for each row of ``X``. The student is most faithful near the
            heavier rows.
        offset: One offset for each row of ``X``, if the members were fitted with offsets. The
            hold-out is then ``(X_val, y_val, offset_val)``.
        holdout: ``(X_val, y_val)`` or ``X_val``: rows that neither the pool nor the anchor was
            trained on. Fidelity is measured there, and with labels the scores are checked.
        size: How many times more trees, or units in each layer, the student may have.
        loss_budget: With an anchor, the fraction by which the loss may exceed a plain retrain's.
        seed: Fixes the synthetic rows and the student's training.

    Returns:
        The student, with its fidelity to the pool. It is returned whatever its ``faults``.

    Raises:
        NotDistillableError: If the model, one of its settings or the form of the rows does not
            support distillation.
        ModelError: If a member raises an exception on the rows, or the student's ``fit`` does.
        InputError: If the pool has no models or holds PyTorch modules, if the anchor is unfitted
            or predicts other classes, or if an argument is out of range or does not match ``X``.

    Examples:
        >>> import seedwise as sw
        >>> from sklearn.datasets import make_classification
        >>> from sklearn.ensemble import GradientBoostingClassifier
        >>> X, y = make_classification(400, 5, flip_y=0.2, random_state=0)
        >>> model = GradientBoostingClassifier(n_estimators=10, subsample=0.5)
        >>> pool = sw.train(model, X[:300], y[:300], X[300:], n=4, n_jobs=1)
        >>> student = sw.distill(pool, X[:300], holdout=X[300:])
        >>> student.distance < student.member_distance
        True
    """
    pool, combination = (pool, None) if isinstance(pool, Pool) else (pool.pool, pool)
    check_distillable(pool)
    check_offset_given(pool.findings, offset)
    train = Samples(X, fit_params={"sample_weight": sample_weight, "offset": offset})
    held = None if holdout is None else holdout_samples(holdout, has_offset=offset is not None)
    if held is not None and pool.y is not None and np.array_equal(pool.y, held.y):
        held = replace(held, groups=pool.groups)  # The same labels mean the pool's own hold-out.
    inputs = DistillationInputs(Split(train, held), anchor, unlabelled, size, seed, loss_budget)
    with isolate(seed):
        selection = select(pool, among=None if combination is None else combination.models)
        backend = EstimatorBackend(pool, selection, inputs, combination)
        return Distiller(backend, anchor, loss_budget).distill()


def check_distillable(pool: Pool) -> None:
    if is_module(models_of(pool)[0]):
        raise InputError("The members are PyTorch modules.", "Use seedwise.torch.distill.")
    if pool.kind == "multilabel":
        raise NotDistillableError("Multi-label models cannot be distilled.", SHIP_ANOTHER)
    if len(pool.classes) == 1:
        raise NotDistillableError("There is one class, and so nothing to distil.", SHIP_ANOTHER)
