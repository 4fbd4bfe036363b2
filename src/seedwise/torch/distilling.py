"""One module that answers as the whole pool does."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from seedwise.core.errors import InputError
from seedwise.core.memory import check_memory
from seedwise.core.pool import Pool
from seedwise.core.results import Finding
from seedwise.core.types import Array
from seedwise.learners.network.student import fit_module_student, passes_over
from seedwise.measure.intervals import Estimate
from seedwise.measure.scores import Scorer
from seedwise.nets.batches import Batch, concat_batches
from seedwise.nets.modes import seeded, to_device
from seedwise.nets.outputs import Head
from seedwise.nets.reading import in_memory, padding_of
from seedwise.ship.distillation.distill import Student
from seedwise.ship.distillation.fidelity import NOT_CLOSER, SCORES_WORSE, fidelity, squared_distance
from seedwise.ship.distillation.serving import serving_cost
from seedwise.ship.ensembles.combination import Combination
from seedwise.ship.selection.select import select
from seedwise.torch.anchoring import Compared, Pull, on_training_rows
from seedwise.torch.eval_set import EvalSet
from seedwise.torch.members import modules_of, pool_and_weights, same_layers
from seedwise.torch.teachers import Said, ask, said_by
from seedwise.torch.transfer import Transfer

_MOST_CELLS = 2**29
_AFRESH = Finding(
    "other_recipe",
    "The old module has another architecture, so the student learnt from it but could not start "
    "from it.",
    "More decisions change than with an unchanged one.",
)


def distill(
    pool: Pool | Combination,
    data: Any,
    anchor: nn.Module | None = None,
    *,
    unlabelled: Any = None,
    augment: Callable[[Any], Any] | None = None,
    mask_token: int | None = None,
    holdout: Any = None,
    rows: int | None = None,
    passes: int | None = None,
    device: Any = None,
    seed: int = 0,
) -> Student:
    """Train a copy of the central member to answer as the members' mean does.

    The members are asked one at a time, and none is changed.

    Args:
        pool: From ``seedwise.torch.pool`` or ``train``; or ``combine``'s weighting of one.
        data, unlabelled: The training rows, and more like them, in any form that ``pool`` takes.
        anchor: The module in service. As few of its decisions change as accuracy allows.
        augment: From a batch's inputs to new ones of the same shape. By default, tables' cells
            are mixed, images are blended, and tokens are masked.
        mask_token: The id to mask tokens with. By default they are hidden from attention.
        holdout: Rows that trained neither the pool nor the anchor. Fidelity is measured there, and
            with targets the scores are checked.
        rows, passes: How many new rows to make, and how often to go through them. By default both
            follow from the kind of input.
    """
    if (rows is not None and rows < 0) or (passes is not None and passes < 1):
        raise InputError("There is nothing to learn on.", "Give rows from 0, and passes from 1.")
    pool, weights = pool_and_weights(pool)
    modules = modules_of(pool)
    chosen = select(pool, among=None if weights is None else np.array(pool.members)[weights > 0])
    if weights is None:
        weights = ~np.isin(pool.members, chosen.left_out) / (len(pool) - len(chosen.left_out))
    kind = "probabilities" if pool.kind == "logits" else pool.kind
    member = to_device(modules[chosen.index], device)
    parts = [
        in_memory(part, member, _MOST_CELLS) for part in (data, unlabelled) if part is not None
    ]
    real = concat_batches((Batch(part.inputs) for part in parts), padding_of(member))
    count = real.size + (rows or 0)  # Held for these: the mean, one member's answers, a product.
    needed = 3 * 8 * count * pool.predictions[0, 0].size
    check_memory(needed, f"Holding the pool's answers on {count:,} rows", "Give fewer rows.")
    transfer = Transfer(real, rows, augment, mask_token, seed)
    probe = transfer.probe()
    quiz = None if holdout is None else EvalSet(holdout, device, kind, seed)
    exam = probe if quiz is None else quiz.batches

    def worse(said: Array, others: Sequence[Array]) -> bool:
        """Whether it scores measurably worse than they do on average, on a labelled hold-out."""
        if quiz is None or quiz.target is None:
            return False
        board = quiz.pool([said, *others], None, pool.classes or None)
        scores = Scorer(board.using(pool.threshold, pool.positive, pool.metric)).overall
        lead = scores.measure.sign * (scores.parts[0] - scores.parts[1:].mean(axis=0))
        return Estimate(lead, np.zeros(0)).plain_interval(None).high < 0

    with seeded(seed):
        sets: list[Callable[[], Iterable[Batch]]] = [transfer.lessons, lambda: probe, lambda: exam]
        (lessons, typical, examined), each = ask(modules, weights, sets, kind, device)
        central = [said_by(member, batches, kind) for batches in (probe, exam)]
        start, pull, findings = member, None, tuple[Finding, ...]()
        targets, wanted = lessons.mean, typical.mean
        if anchor is not None:
            old = to_device(_checked(anchor, probe[0], kind, typical), device)
            on_lessons, on_probe, on_exam = (
                Compared(batches, said, said_by(old, batches(), kind))
                for batches, said in zip(sets, (lessons, typical, examined), strict=True)
            )
            training = on_training_rows(on_lessons, transfer, parts[0].size)
            pull = Pull.of(training, on_probe, pool).eased(
                on_exam, lambda blend: worse(blend, each)
            )
            targets, wanted = pull.blend(on_lessons), pull.blend(on_probe)
            alike = type(old) is type(member) and same_layers(old, member)
            start = old if alike and not pull.findings else member
            findings = pull.findings or (_AFRESH,) * (start is member)
        sibling = next(
            (modules[m] for m in np.flatnonzero(weights).tolist() if m != chosen.index), None
        )
        model = _student(
            start, sibling, kind, transfer, targets, passes, anchored=start is not member
        )
        own = [said_by(model, batches, kind) for batches in (probe, exam)]
        cost = serving_cost(model, member, lambda module: said_by(module, probe[:2], kind))

    misses = [squared_distance(said, wanted).mean() for said in (own[0], central[0])]
    checks = {NOT_CLOSER: not misses[0] < misses[1], SCORES_WORSE: worse(own[1], central[1:])}
    faults = tuple(fault for fault, found in checks.items() if found)
    share, interval = fidelity(pool.decision_rule, own[1], examined.mean)
    return Student(
        model=model,
        fidelity=share,
        distance=float(squared_distance(own[1], examined.mean).mean()),
        member_fidelity=fidelity(pool.decision_rule, central[1], examined.mean)[0],
        member_distance=float(squared_distance(central[1], examined.mean).mean()),
        decides=kind != "values",
        rows=len(examined.mean),
        synthetic=quiz is None,
        start=chosen.name if start is member else "anchor",
        anchor_weight=None if pull is None else pull.weight,
        cost=cost,
        faults=faults,
        intervals={"fidelity": interval},
        findings=(*findings, *faults),
    )


def _student(
    start: nn.Module,
    sibling: nn.Module | None,
    kind: str,
    transfer: Transfer,
    targets: Array,
    passes: int | None,
    anchored: bool,
) -> nn.Module:
    answers = np.split(targets, transfer.count)
    order = passes_over(
        transfer.count, passes or transfer.plan.passes, np.random.default_rng(transfer.seed)
    )

    def lesson(number: int) -> Batch:
        return Batch(transfer[number].inputs, torch.from_numpy(answers[number]))

    return fit_module_student(
        start, sibling, Head.of(start, transfer[0], kind), lesson, order, anchored
    )


def _checked(anchor: Any, trial: Batch, kind: str, typical: Said) -> nn.Module:
    if not isinstance(anchor, nn.Module):
        raise InputError(f"The anchor is a {type(anchor).__name__}.", "Give the module in service.")
    if (width := Head.of(anchor, trial, kind).classes) != typical.mean.shape[1]:
        cause = f"The anchor scores {width} classes, and the pool {typical.mean.shape[1]}."
        raise InputError(cause, "Give a module with the same classes.")
    return anchor
