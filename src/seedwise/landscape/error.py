"""A module's error in percent: of wrong decisions or, for values, of the variance unexplained."""

import torch
from torch import Tensor, nn

from seedwise.core.errors import InputError, model_errors
from seedwise.core.truth import pads_two_classes
from seedwise.landscape.surface import Measure, Surface
from seedwise.nets.batches import Batch, array_of
from seedwise.nets.outputs import scores_in


@torch.no_grad()
def error_of(module: nn.Module, surface: Surface, measure: Measure | None = None) -> float:
    if measure is not None:
        means = torch.tensor([_measured(module, surface, b, measure) for b in surface.batches])
        return 100 * float(means @ torch.tensor([b.size / surface.size for b in surface.batches]))
    targets, kind = surface.targets, surface.head.kind if surface.head else None
    if targets is None or (kind is None and _padded_labels(targets)):
        raise _unknown()
    if (
        kind is None
        and targets.is_floating_point()
        and len(targets.flatten()[:10_000].unique()) > 2
    ):
        kind = "values"
    each = torch.cat(
        [_mistakes(module, surface, batch, kind).flatten() for batch in surface.batches]
    )
    spread = float(targets.double().var(0, correction=0).mean()) if kind == "values" else 1
    return 100 * float(each.float().mean()) / (spread or 1)


def chance_error(surface: Surface) -> float:
    """That of the best constant answer."""
    targets, kind = surface.targets, surface.head.kind if surface.head else "values"
    if targets is None or kind == "values":
        return 100
    if kind == "multilabel":
        return 100 * float((0.5 - (targets.float().mean(dim=0) - 0.5).abs()).mean())
    classes = _classes(targets)
    counts = classes[classes.long() != surface.ignored].unique(return_counts=True)[1]
    return 100 * float(1 - counts.max() / counts.sum())


def _measured(module: nn.Module, surface: Surface, batch: Batch, measure: Measure) -> float:
    output, target = surface.output(module, batch), batch.like(module).target
    with model_errors("Calling error=", "Give a function from outputs and targets to a share."):
        return float(torch.as_tensor(measure(output, target)).float().mean())


def _mistakes(module: nn.Module, surface: Surface, batch: Batch, kind: str | None) -> Tensor:
    said, target = surface.output(module, batch), batch.like(module).target
    said = surface.head.outputs(scores_in(said, batch.size)) if surface.head else said
    if not isinstance(said, Tensor) or target is None:
        raise _unknown()
    if kind == "values" and said.numel() == target.numel():
        return (said.reshape(target.shape) - target).square()
    if kind == "multilabel":
        return (said >= 0.5) != (target.reshape(said.shape) >= 0.5)
    truth = _classes(target) if kind == "probabilities" else target
    counted = truth != surface.ignored
    # As cross-entropy takes them, with the classes second, and any pixels after.
    fits = said.ndim > 1 and said.shape[1] > 1 and said[:, 0].shape == truth.shape
    if kind == "values" or not fits or (truth[counted] < 0).any():
        raise _unknown()
    return (said.argmax(dim=1) != truth)[counted]


def _padded_labels(targets: Tensor) -> bool:
    return targets.is_floating_point() and pads_two_classes(array_of(targets))


def _classes(targets: Tensor) -> Tensor:
    flat = targets.reshape(len(targets), -1)
    return flat[:, 0] if flat.shape[1] == 1 else flat.argmax(dim=1)


def _unknown() -> InputError:
    return InputError(
        "What counts as an error is not known for these outputs and targets.",
        "Give error=, a function from outputs and targets to a share.",
    )
