"""Distil a pool of modules: the public call, and the distiller's back end for PyTorch."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from seedwise.core.errors import InputError
from seedwise.core.memory import check_memory
from seedwise.core.pool import Pool
from seedwise.core.types import Array, Kind, Label
from seedwise.learners.network.student import fit_module_student, shuffle_passes
from seedwise.nets.batches import Batch, array_of, concat_batches
from seedwise.nets.modes import channels_last, copy_module, to_device, torch_seed
from seedwise.nets.outputs import Head
from seedwise.nets.reading import in_memory, padding_of
from seedwise.nets.types import DataSource, Device
from seedwise.ship.distillation.anchor import Anchor
from seedwise.ship.distillation.backend import (
    SHIFT_FRACTION,
    Start,
    holdout_squared_error,
)
from seedwise.ship.distillation.budget import DEFAULT_BUDGET, MeasuredLoss, check_budget
from seedwise.ship.distillation.distiller import Distiller
from seedwise.ship.distillation.shifts import MAX_ROWS
from seedwise.ship.distillation.student import Student
from seedwise.ship.ensembles.aggregation import Aggregator
from seedwise.ship.ensembles.predictor import Combination
from seedwise.ship.ensembles.teacher import MeanVariance
from seedwise.ship.selection.select import select
from seedwise.torch.eval_set import EvalSet
from seedwise.torch.loading import modules_of, pool_and_weights, same_layers
from seedwise.torch.transfer import BatchSynthesiser, LazyBatches

_MAX_REAL_CELLS = 2**29
_MAX_OUTPUT_CELLS = 2**26  # The members' outputs are held for blocks of rows of up to this size.
_MAX_SEARCHED_CELLS = 1000  # The search for shifts uses at most this many cells of each input.


def distill(
    pool: Pool | Combination,
    data: DataSource,
    anchor: nn.Module | None = None,
    *,
    unlabelled: DataSource | None = None,
    augment: Callable[[Any], Any] | None = None,
    mask_token: int | None = None,
    holdout: DataSource | None = None,
    rows: int | None = None,
    passes: int | None = None,
    device: Device | None = None,
    loss_budget: float = DEFAULT_BUDGET,
    seed: int = 0,
) -> Student:
    """Train a copy of the central member to predict as the members' mean does.

    The members are opened one at a time, and none is changed. The anchor's weight, the choice of
    the start and the faults follow the rules of ``seedwise.distill``.

    Args:
        pool: From ``seedwise.torch.pool`` or ``train``, or ``combine``'s weighting of such a pool.
        data: The training rows: a loader, a data set, ``(X, y)`` or ``X``.
        anchor: The module in service. As few of its decisions change as accuracy allows.
        unlabelled: More rows like ``data``, on which the student is fitted too.
        augment: A function from a batch's inputs to synthetic ones of the same shape. By default,
            the cells of tables are mixed, images are blended, and tokens are masked.
        mask_token: The id to mask tokens with. By default they are hidden from attention.
        holdout: Rows that trained neither the pool nor the anchor. Fidelity is measured there, and
            with targets the scores are checked.
        rows: How many synthetic rows to make. The default depends on the kind of input.
        passes: How many epochs to train for. The default depends on the kind of input.
        device: Where to run. By default, where each module is.
        loss_budget: With an anchor, the fraction by which the loss may exceed a plain retrain's.
        seed: Fixes the synthetic rows and the student's training.

    Returns:
        The student, with its fidelity to the pool. It is returned whatever its ``faults``.

    Raises:
        ModelError: If a module raises an exception on the rows.
        InputError: If the pool has no modules or is a vote, the anchor is not a module of the same
            classes, ``rows`` or ``passes`` is too small, ``augment`` changes a batch's shape, a
            member predicts NaN, no weight is trainable, or the rows do not fit in memory.

    Examples:
        >>> import seedwise as sw
        >>> X = torch.linspace(-2, 2, 200).reshape(100, 2)
        >>> data = X, (X[:, 0] > 0).long()
        >>> pool = sw.torch.train(lambda: nn.Linear(2, 2), data, data, n=4, epochs=1)
        >>> student = sw.torch.distill(pool, data, rows=2000)
        >>> student.distance < student.member_distance
        True
    """
    if (rows is not None and rows < 0) or (passes is not None and passes < 1):
        raise InputError("There is nothing to train on.", "Set rows >= 0 and passes >= 1.")
    check_budget(loss_budget)
    pool, weights = pool_and_weights(pool)
    modules = modules_of(pool)
    selection = select(pool, among=None if weights is None else np.array(pool.members)[weights > 0])
    if weights is None:
        weights = ~np.isin(pool.members, selection.left_out) / (len(pool) - len(selection.left_out))
    member = to_device(modules[selection.index], device)
    parts = [in_memory(p, member, _MAX_REAL_CELLS) for p in (data, unlabelled) if p is not None]
    real = concat_batches((Batch(part.inputs) for part in parts), padding_of(member))
    count = real.size + (rows or 0)
    needed = 3 * 8 * count * pool.predictions[0, 0].size  # The mean, the anchor and the targets.
    check_memory(needed, f"Holding the pool's predictions on {count:,} rows", "Give fewer rows.")
    kind: Kind = "probabilities" if pool.kind == "logits" else pool.kind
    backend = ModuleBackend(
        pool=pool,
        weights=weights,
        name=selection.name,
        member=member,
        kind=kind,
        synthesiser=BatchSynthesiser(real, rows, augment, mask_token, seed),
        searched=np.random.default_rng(seed).permutation(parts[0].size)[:MAX_ROWS],
        eval_set=None if holdout is None else EvalSet(holdout, device, kind, seed),
        passes=passes,
        device=device,
    )
    with torch_seed(seed):
        return Distiller(backend, anchor, loss_budget).distill()


@dataclass(frozen=True)
class ModuleAnchor(Anchor):
    kind: Kind

    def predict(self, rows: LazyBatches, pool_mean: Array) -> Array:
        return _predict(self.model, rows, self.kind)


@dataclass
class ModuleBackend:
    """The ``Backend`` for PyTorch modules. Its rows are ``LazyBatches``.

    Attributes:
        weights: Each member's weight in the teacher.
        kind: The kind of the outputs, which are never logits.
        searched: The indices of the training rows among which shifts are sought.
    """

    pool: Pool
    weights: Array
    name: str
    member: nn.Module
    kind: Kind
    synthesiser: BatchSynthesiser
    searched: Array
    eval_set: EvalSet | None
    passes: int | None
    device: Device | None
    member_teaches: bool = False
    measured_loss: MeasuredLoss | None = None

    def __post_init__(self) -> None:
        self.classes: Sequence[Label] = self.pool.classes
        self.probe = self.synthesiser.probe
        self.holdout: LazyBatches | None = None
        if self.eval_set is not None:
            self.holdout = [partial(Batch, batch.inputs) for batch in self.eval_set.batches]

    def read_anchor(self, old: object) -> Anchor:
        if not isinstance(old, nn.Module):
            raise InputError(f"The anchor is a {type(old).__name__}.", "Give a PyTorch module.")
        own, wanted = Head.of(old, self.probe[0](), self.kind).classes, max(1, len(self.classes))
        if own != wanted:
            cause = f"The anchor scores {own} classes, and the pool {wanted}."
            raise InputError(cause, "Give a module with the same classes.")
        can_start = type(old) is type(self.member) and same_layers(old, self.member)
        return ModuleAnchor(to_device(old, self.device), can_start, (), self.kind)

    def training_rows(self) -> LazyBatches:
        parts = torch.from_numpy(self.searched).split(self.synthesiser.plan.batch)
        return [partial(self.synthesiser.real.rows, part) for part in parts]

    def predict(self, model: nn.Module, rows: LazyBatches) -> Array:
        return _predict(model, rows, self.kind)

    def predict_pool(self, rows: LazyBatches, *, mean_only: bool = False) -> MeanVariance:
        aggregator, parts = Aggregator(self.weights[self.weights > 0]), []
        cells = len(aggregator.weights) * self.synthesiser.plan.batch * max(1, len(self.classes))
        step = max(1, _MAX_OUTPUT_CELLS // cells)
        for start in range(0, len(rows), step):
            outputs = np.array(self.predict_plain_fits(rows[start : start + step]), float)
            if not np.isfinite(outputs).all():
                cause = "A member predicts NaN on the new rows."
                raise InputError(cause, "Give an augment= whose rows it can take.")
            parts.append(MeanVariance.of(outputs, aggregator))
        return MeanVariance(*map(np.concatenate, zip(*parts, strict=True)))

    def tables(self, rows: LazyBatches) -> Iterator[Array]:
        """Some cells of the real-valued inputs. Token ids have no order to split them by."""
        for batch in (load() for load in rows):
            flat = [v.reshape(len(v), -1) for v in batch.inputs.values() if v.is_floating_point()]
            cells = [array_of(v[:, :: 1 + v.shape[1] // _MAX_SEARCHED_CELLS]) for v in flat]
            yield np.hstack([np.zeros((batch.size, 0), np.float32), *cells])

    def extend_probe(self, shifted: Array) -> LazyBatches:
        return self._extend(self.probe, shifted)

    def transfer_rows(self, anchor: Anchor | None, shifted: Array) -> LazyBatches:
        return self._extend(self.synthesiser.transfer, shifted)

    def can_regrow(self) -> bool:
        return False

    def fit_student(self, start: Start, batches: LazyBatches, targets: Array) -> nn.Module:
        outputs = torch.from_numpy(targets).split(self.synthesiser.plan.batch)
        passes = self.passes or self.synthesiser.plan.passes
        return fit_module_student(
            start.model,
            self._teachers(),
            Head.of(start.model, batches[0](), self.kind),
            lambda number: Batch(batches[number]().inputs, outputs[number]),
            shuffle_passes(len(batches), passes, np.random.default_rng(self.synthesiser.seed)),
            anchored=start.stays_near,
        )

    def size_limit(self) -> None:
        return None

    def can_score(self) -> bool:
        return self.eval_set is not None and self.eval_set.target is not None

    def holdout_pool(self, outputs: Sequence[Array]) -> Pool:
        assert self.eval_set is not None
        result = self.eval_set.pool(outputs, None, self.classes or None)
        return result.using(self.pool.threshold, self.pool.positive, self.pool.metric)

    def squared_error(self) -> float:
        return holdout_squared_error(self.pool)

    def predict_plain_fits(self, rows: LazyBatches) -> list[Array]:
        # Unlike a loop, map lets go of each member before it opens the next.
        return [*map(partial(self.predict, rows=rows), self._teachers(self.device))]

    def _teachers(self, device: Device | None = None) -> Iterator[nn.Module]:
        modules = modules_of(self.pool)
        return (to_device(modules[m], device) for m in np.flatnonzero(self.weights).tolist())

    def _extend(self, batches: LazyBatches, shifted: Array) -> LazyBatches:
        count = math.ceil(SHIFT_FRACTION * len(batches)) if len(shifted) else 0
        return batches + self.synthesiser.draw_near(self.searched[shifted], count)


def _predict(module: nn.Module, rows: LazyBatches, kind: Kind) -> Array:
    if any(isinstance(part, nn.Conv2d) for part in module.modules()):
        module = copy_module(module)  # Its memory layout is about to change.
    first = rows[0]()
    with channels_last(module, first.rows(slice(2))):
        return Head.of(module, first, kind).predict(module, (load() for load in rows))
