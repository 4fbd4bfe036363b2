"""Put a network's hidden units in the order of another's, without changing what it computes.

Two runs from different starts learn similar units in different places, so their plain average is
near chance. Units are paired by the correlation of their activations (Li et al. 2016).
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import pairwise
from typing import Any

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from seedwise.core.memory import check_memory
from seedwise.nets.batches import Batch
from seedwise.nets.modes import copy_module, evaluating
from seedwise.nets.outputs import module_scores

_ROUNDING = 0.005  # Of how much the outputs vary from row to row.
_LAYERS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


class _NotAChainError(Exception):
    """The layers' sizes do not follow on from one another."""


def aligned(module: nn.Module, reference: nn.Module, batches: Sequence[Batch]) -> nn.Module | None:
    """A copy of ``module``, or None unless it is a plain chain of layers.

    Rather than read its code, this treats it as a chain and then checks that it answers as before.
    """
    precision = torch.promote_types(next(module.parameters()).dtype, torch.float32)
    twin = copy_module(module).to(precision)
    with evaluating(twin), evaluating(reference), torch.no_grad():
        before, chain = module_scores(twin, batches[0]), _in_order_of_use(twin, batches[0])
        layers = [
            i for i, name in enumerate(chain) if isinstance(twin.get_submodule(name), _LAYERS)
        ]
        links = [chain[start : end + 1] for start, end in pairwise(layers)]
        if not links or len({*chain}) < len(chain):
            return None
        _check_room([twin.get_submodule(link[0]) for link in links])
        try:
            for link, order in zip(links, _orders(twin, reference, links, batches), strict=True):
                _permute([*map(twin.get_submodule, link)], order)
        except _NotAChainError:
            return None
        moved = (module_scores(twin, batches[0]) - before).abs().max()
        return twin if moved <= _ROUNDING * before.std(dim=0).max() else None


def _check_room(layers: Sequence[Any]) -> None:
    """Every layer's moments, of both networks' units, and three more the size of the largest."""
    units = [len(layer.weight) for layer in layers]
    sizes = [8 * (2 * count) ** 2 for count in units]
    step = f"Aligning a layer of {max(units):,} units"
    check_memory(sum(sizes) + 3 * max(sizes), step, "Give align=False.")


def _in_order_of_use(module: nn.Module, batch: Batch) -> list[str]:
    """The names of the parts that hold weights or statistics."""
    used: list[str] = []
    with ExitStack() as hooks:
        for name, part in module.named_modules():
            if [*part.parameters(False), *part.buffers(False)] and not [*part.children()]:
                hooks.enter_context(
                    part.register_forward_hook(lambda *_, name=name: used.append(name))
                )
        module_scores(module, batch)
    return used


def _orders(
    module: nn.Module, reference: nn.Module, links: list[list[str]], batches: Sequence[Batch]
) -> Iterator[Tensor]:
    moments: list[Any] = [0] * len(links)
    for batch in batches:
        both = zip(
            _activations(reference, links, batch), _activations(module, links, batch), strict=True
        )
        for i, (theirs, own) in enumerate(both):
            if theirs.shape != own.shape:
                raise _NotAChainError
            units = torch.cat([theirs, own, torch.ones_like(own[:1])]).float()
            moments[i] += (units @ units.T).cpu().double()
    for moment in moments:
        mean, count = moment[-1, :-1] / moment[-1, -1], (len(moment) - 1) // 2
        covariance = moment[:-1, :-1] / moment[-1, -1] - mean.outer(mean)
        spread = covariance.diagonal().clamp(min=1e-12).sqrt()
        correlation = (covariance / spread.outer(spread))[:count, count:].clamp(-1, 1)
        # Dead units pair with anything, so they stay where they are.
        yield torch.from_numpy(
            linear_sum_assignment(correlation + 1e-6 * torch.eye(count), True)[1]
        )


def _activations(module: nn.Module, links: list[list[str]], batch: Batch) -> list[Tensor]:
    """For each link, units x cases of what its last layer takes in."""
    calls: list[tuple[Any, ...]] = []
    with ExitStack() as hooks:
        for link in links:
            last = module.get_submodule(link[-1])
            hooks.enter_context(last.register_forward_pre_hook(lambda _, args: calls.append(args)))
        module_scores(module, batch)
    if len(calls) != len(links) or not all(calls):
        raise _NotAChainError
    firsts = (module.get_submodule(link[0]) for link in links)
    return [_by_unit(first, args[0]) for first, args in zip(firsts, calls, strict=True)]


def _by_unit(first: Any, inputs: Tensor) -> Tensor:
    units, linear = len(first.weight), isinstance(first, nn.Linear)
    if (inputs if linear else inputs[0]).numel() % units:
        raise _NotAChainError
    if linear:
        return inputs.reshape(-1, units).T
    return inputs.reshape(len(inputs), units, -1).transpose(0, 1).reshape(units, -1)


def _permute(link: Sequence[Any], order: Tensor) -> None:
    """Reorder one layer's outputs, whatever normalises them, and the next layer's inputs."""
    *makers, user = link
    if user.weight[0].numel() % len(order):
        raise _NotAChainError
    for part in makers:
        for values in (*part.parameters(), *part.buffers()):
            if values.shape[:1] == order.shape:
                values.copy_(values[order])
    by_unit = user.weight.reshape(len(user.weight), len(order), -1)  # Also after a flatten.
    user.weight.copy_(by_unit[:, order].reshape_as(user.weight))
