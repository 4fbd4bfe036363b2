"""What distillation needs from a kind of model: estimators, or PyTorch modules.

A model's outputs are an array of rows x classes of probabilities, or of rows x 1 of values.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.types import Array, Label, Model
from seedwise.ship.distillation.anchor import Anchor, Rows
from seedwise.ship.distillation.budget import MeasuredLoss
from seedwise.ship.ensembles.teacher import MeanVariance

PROBE_ROWS = 2000
SHIFT_FRACTION = 0.25  # The extra synthetic rows in shifted regions, as a fraction of the others.


class Start(NamedTuple):
    """The model that a student starts from.

    Attributes:
        stays_near: Whether the student should change it as little as the targets allow.
        regrown: If so, the fraction of its trees that is grown anew all the same.
    """

    name: str
    model: Model
    stays_near: bool = False
    regrown: float = 0.0


class Backend(Protocol):
    """A pool of one kind of model, with the rows to distil it on.

    Attributes:
        pool: The members, and their predictions for their own hold-out.
        name: The name of ``member``.
        member: What a student starts from and is compared with: the central member or a plain fit.
        member_teaches: Whether ``member`` is the whole teacher.
        measured_loss: The losses of a plain fit and the teacher, if they were cross-validated.
        classes: The label of each column of the outputs. Empty for regression.
        probe: Typical synthetic rows, to which no student is fitted.
        holdout: Real rows that no model was trained on, or None.
    """

    pool: Pool
    name: str
    member: Model
    member_teaches: bool
    measured_loss: MeasuredLoss | None
    classes: Sequence[Label]
    probe: Rows
    holdout: Rows | None

    def predict(self, model: Model, rows: Rows) -> Array:
        """One model's outputs."""

    def predict_plain_fits(self, rows: Rows) -> list[Array]:
        """The outputs of each fit of the user's own recipe."""

    def predict_pool(self, rows: Rows, *, mean_only: bool = False) -> MeanVariance:
        """The teacher's outputs. With ``mean_only``, each row may use only some members."""

    def read_anchor(self, old: Model) -> Anchor | Finding:
        """The old model as an anchor, or a finding that says why it cannot be one."""

    def training_rows(self) -> Rows:
        """The real training rows among which shifts are sought."""

    def tables(self, rows: Rows) -> Iterable[Any]:
        """The rows in one or more blocks, with the columns by which a segment may be defined."""

    def extend_probe(self, shifted: Array) -> Rows:
        """The probe, and more synthetic rows near the training rows with these indices."""

    def transfer_rows(self, anchor: Anchor | None, shifted: Array) -> Rows:
        """The real and synthetic rows to fit a student on, with more of them near shifts."""

    def fit_student(self, start: Start, rows: Rows, targets: Array, /) -> Model:
        """Fit a copy of the start to the targets on the transfer rows."""

    def can_regrow(self) -> bool:
        """Whether a student that starts from the anchor can replace some of its trees."""

    def size_limit(self) -> float | None:
        """The size allowed, relative to the member, for a student that is fitted from scratch.

        None if the student's structure is fixed by its start.
        """

    def can_score(self) -> bool:
        """Whether predictions for the hold-out can be scored against its labels."""

    def holdout_pool(self, outputs: Sequence[Array]) -> Pool:
        """Outputs for the hold-out as a labelled pool, which is scored as ``pool`` is."""

    def squared_error(self) -> float:
        """For regression, the pool's mean squared error. Zero if it is not known."""


def holdout_squared_error(pool: Pool) -> float:
    """The mean squared error of a regression pool's mean. Zero if its hold-out has no labels."""
    if pool.target is None:
        return 0.0
    errors = pool.predictions.mean(axis=0) - pool.target
    return math.fsum(np.square(errors)) / len(errors)  # An exact sum ignores the rows' order.
