"""Fine-tune a module on soft targets.

No one learning rate suits both a network trained from scratch and a fine-tuned one. But a student
has to move about as far as two runs lie apart, so each tensor's rate is a fraction of its distance
from another trained member. The rates decay to zero along a cosine, so there is no stopping point
to choose. Dropout is off and BatchNorm's statistics stay as they are, so the student is fitted just
as it will be served.
"""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError
from seedwise.core.types import Model
from seedwise.learners.base.students import TransferSet
from seedwise.learners.network.loop import minimise
from seedwise.learners.network.plans import plan_for
from seedwise.nets.batches import Batch, as_batch
from seedwise.nets.modes import channels_last, threads, to_eval, torch_seed, trainable_copy
from seedwise.nets.outputs import Head, module_scores

_RATE, _ANCHORED_RATE = 0.03, 0.01  # These are fractions of the distance between two runs' weights.
_WARM_UP = 0.05  # The fraction of the steps over which the rates rise from zero.


def fit_module_student(
    start: nn.Module,
    members: Iterable[nn.Module],
    head: Head,
    batches: Callable[[int], Batch],
    order: list[int],
    anchored: bool,
) -> nn.Module:
    """A copy of ``start``, fitted to the numbered batches in this order."""
    student, precision = trainable_copy(start), next(start.parameters()).dtype
    student.to(torch.promote_types(precision, torch.float32))
    rate, distances = _ANCHORED_RATE if anchored else _RATE, _run_distances(student, members)
    groups = [{"params": [weight], "lr": rate * distance} for weight, distance in distances.items()]
    if not groups:
        raise InputError("No weight of the module is trainable.", "Unfreeze some of them.")
    optimiser = torch.optim.Adam(groups, betas=(0.9, 0.99), eps=1e-10, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: _warm_up_cosine((step + 1) / len(order))
    )

    def loss_on(number: int) -> Tensor:
        batch = batches(number).like(student)
        assert batch.target is not None
        return head.loss(module_scores(student, batch), batch.target)

    with _dense_gradients(to_eval(student)), channels_last(student, batches(0)):
        minimise(map(loss_on, order), optimiser, schedule)
    return to_eval(student.to(precision))


def shuffle_passes(batches: int, passes: int, rng: np.random.Generator) -> list[int]:
    """The batches' numbers, in a new random order for each pass."""
    return [int(number) for _ in range(passes) for number in rng.permutation(batches)]


def fit_student(transfer: TransferSet) -> Model:
    """The student of a ``seedwise.torch.Classifier`` or ``Regressor``."""
    if transfer.size != 1:
        raise InputError("A module's student has the module's own size.", "Leave the size out.")
    start, plan, rng = transfer.start, plan_for(transfer.X), np.random.default_rng(transfer.seed)
    rows = as_batch((transfer.X, transfer.targets))
    parts = torch.from_numpy(rng.permutation(rows.size)).split(plan.batch)
    student = copy.copy(start)
    with threads(start.n_jobs), torch_seed(transfer.seed):
        student.module_ = fit_module_student(
            start.module_,
            (member.module_ for member in transfer.members),
            start.head_,
            lambda number: rows.rows(parts[number]),
            shuffle_passes(len(parts), plan.passes, rng),
            transfer.anchored,
        )
    return student


def _run_distances(module: nn.Module, members: Iterable[nn.Module]) -> dict[Tensor, float]:
    """Each trainable tensor's RMS distance from the first member that differs from the module.

    Where there is no such member, or it has no matching tensor, the tensor's own size stands in.
    """
    # Unlike a loop, map lets go of each member before it opens the next.
    candidates = map(partial(_distances, module), members)
    return next((d for d in candidates if any(d.values())), None) or _distances(module, nn.Module())


@contextmanager
def _dense_gradients(module: nn.Module) -> Iterator[None]:
    """Make every layer of a module in evaluation mode give the dense gradients that Adam needs."""
    with ExitStack() as restore:
        for part in module.modules():
            if isinstance(part, nn.RNNBase):  # cuDNN gives it gradients only in training mode.
                restore.callback(setattr, part, "dropout", part.dropout)
                part.training, part.dropout = True, 0.0
            elif isinstance(part, nn.Embedding | nn.EmbeddingBag):
                restore.callback(setattr, part, "sparse", part.sparse)
                part.sparse = False
        yield


def _distances(module: nn.Module, other: nn.Module) -> dict[Tensor, float]:
    theirs, distances = dict(other.named_parameters()), dict[Tensor, float]()
    for name, own in module.named_parameters():
        if own.requires_grad:
            matches = name in theirs and theirs[name].shape == own.shape
            difference = own - theirs[name].to(own) if matches else own
            distances[own] = float(difference.detach().square().mean().sqrt())
    return distances


def _warm_up_cosine(progress: float) -> float:
    return min(1, progress / _WARM_UP) * (1 + math.cos(math.pi * progress)) / 2
