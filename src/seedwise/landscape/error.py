"""A module's error in percent: its wrong decisions, or for regression the variance unexplained."""

import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError, model_errors
from seedwise.core.truth import pads_two_classes
from seedwise.core.types import Kind
from seedwise.landscape.surface import BatchMetric, Surface
from seedwise.nets.batches import Batch, array_of
from seedwise.nets.outputs import scores_in


@torch.no_grad()
def percent_error(module: nn.Module, surface: Surface, metric: BatchMetric | None = None) -> float:
    if metric is not None:
        means = torch.tensor([_custom_error(module, surface, b, metric) for b in surface.batches])
        return 100 * float(means @ torch.tensor([b.size / surface.size for b in surface.batches]))
    targets, kind = surface.targets, surface.head.kind if surface.head else None
    if targets is None:
        raise _undefined_error()
    if kind is None and targets.is_floating_point():
        if pads_two_classes(array_of(targets)):
            raise _undefined_error()
        kind = "values" if len(targets.flatten()[:10_000].unique()) > 2 else None
    errors = torch.cat([_row_errors(module, surface, b, kind).flatten() for b in surface.batches])
    variance = float(targets.double().var(0, correction=0).mean()) if kind == "values" else 1
    return 100 * float(errors.float().mean()) / (variance or 1)


def chance_error(surface: Surface) -> float:
    """The error of the best constant prediction."""
    targets, kind = surface.targets, surface.head.kind if surface.head else "values"
    if targets is None or kind == "values":
        return 100
    if kind == "multilabel":
        return 100 * float((0.5 - (targets.float().mean(dim=0) - 0.5).abs()).mean())
    counts = surface.drop_padding(_class_numbers(targets)).unique(return_counts=True)[1]
    return 100 * float(1 - counts.max() / counts.sum())


def _custom_error(module: nn.Module, surface: Surface, batch: Batch, metric: BatchMetric) -> float:
    output, target = surface.output(module, batch), batch.like(module).target
    with model_errors("Calling error=", "Give a function from outputs and targets to a rate."):
        return float(torch.as_tensor(metric(output, target)).float().mean())


def _row_errors(module: nn.Module, surface: Surface, batch: Batch, kind: Kind | None) -> Tensor:
    outputs, target = surface.output(module, batch), batch.like(module).target
    outputs = surface.head.outputs(scores_in(outputs, batch.size)) if surface.head else outputs
    if not isinstance(outputs, Tensor) or target is None:
        raise _undefined_error()
    if kind == "values" and outputs.numel() == target.numel():
        return (outputs.reshape(target.shape) - target).square()
    if kind == "multilabel":
        return (outputs >= 0.5) != (target.reshape(outputs.shape) >= 0.5)
    truth = _class_numbers(target) if kind == "probabilities" else target
    counted = truth != surface.ignore_index
    # The layout is that of cross-entropy: rows, then classes, then any pixels.
    fits = outputs.ndim > 1 and outputs.shape[1] > 1 and outputs[:, 0].shape == truth.shape
    if kind == "values" or not fits or (truth[counted] < 0).any():
        raise _undefined_error()
    return (outputs.argmax(dim=1) != truth)[counted]


def _class_numbers(targets: Tensor) -> Tensor:
    flat = targets.reshape(len(targets), -1)
    return flat[:, 0] if flat.shape[1] == 1 else flat.argmax(dim=1)


def _undefined_error() -> InputError:
    return InputError(
        "What counts as an error is not known for these outputs and targets.",
        "Give error=, a function from outputs and targets to an error rate.",
    )
