"""Permute a network's hidden units to match another's, without changing what it computes.

Runs from different initial weights learn similar units in different positions, so their plain
average is near chance. Units are paired by the correlation of their activations (Li et al. 2016).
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

_TOLERANCE = 0.005  # Rounding may change the outputs by this fraction of their standard deviation.
_LAYERS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


class _NotAChainError(Exception):
    """One layer's outputs are not the next layer's inputs."""


def align_units(
    module: nn.Module, reference: nn.Module, batches: Sequence[Batch]
) -> nn.Module | None:
    """Return an aligned copy of ``module``, or None if it is not a plain chain of layers.

    The module is permuted as if it were a chain, and the copy is kept only if its outputs are
    unchanged. A link of the chain is two successive layers, with any normalisation between them.
    """
    precision = torch.promote_types(next(module.parameters()).dtype, torch.float32)
    permuted = copy_module(module).to(precision)
    layer = permuted.get_submodule
    with evaluating(permuted), evaluating(reference), torch.no_grad():
        before, chain = module_scores(permuted, batches[0]), _call_order(permuted, batches[0])
        layers = [i for i, name in enumerate(chain) if isinstance(layer(name), _LAYERS)]
        links = [chain[start : end + 1] for start, end in pairwise(layers)]
        if not links or len({*chain}) < len(chain):
            return None
        _check_memory([layer(link[0]) for link in links])
        try:
            orders = _permutations(permuted, reference, links, batches)
            for link, order in zip(links, orders, strict=True):
                _permute([*map(layer, link)], order)
        except _NotAChainError:
            return None
        change = (module_scores(permuted, batches[0]) - before).abs().max()
        return permuted if change <= _TOLERANCE * before.std(dim=0).max() else None


def _check_memory(layers: Sequence[Any]) -> None:
    """Each layer needs a moment matrix over both networks' units, and the largest three more."""
    units = [len(layer.weight) for layer in layers]
    sizes = [8 * (2 * count) ** 2 for count in units]
    step = f"Aligning a layer of {max(units):,} units"
    check_memory(sum(sizes) + 3 * max(sizes), step, "Give align=False.")


def _call_order(module: nn.Module, batch: Batch) -> list[str]:
    """The names of the leaf modules that hold weights or statistics, in the order they run."""
    used: list[str] = []
    with ExitStack() as hooks:
        for name, part in module.named_modules():
            if [*part.parameters(False), *part.buffers(False)] and not [*part.children()]:
                hook = part.register_forward_hook(lambda *_, name=name: used.append(name))
                hooks.enter_context(hook)
        module_scores(module, batch)
    return used


def _permutations(
    module: nn.Module, reference: nn.Module, links: list[list[str]], batches: Sequence[Batch]
) -> Iterator[Tensor]:
    """For each link, the order of the units that correlates best with the reference's."""
    moments: list[Any] = [0] * len(links)
    for batch in batches:
        activations = (_activations(network, links, batch) for network in (reference, module))
        for i, (theirs, own) in enumerate(zip(*activations, strict=True)):
            if theirs.shape != own.shape:
                raise _NotAChainError
            units = torch.cat([theirs, own, torch.ones_like(own[:1])]).float()
            moments[i] += (units @ units.T).cpu().double()
    for moment in moments:
        mean, count = moment[-1, :-1] / moment[-1, -1], (len(moment) - 1) // 2
        covariance = moment[:-1, :-1] / moment[-1, -1] - mean.outer(mean)
        spread = covariance.diagonal().clamp(min=1e-12).sqrt()
        correlation = (covariance / spread.outer(spread))[:count, count:].clamp(-1, 1)
        # Dead units match any unit equally well. The small diagonal keeps them in place.
        _, order = linear_sum_assignment(correlation + 1e-6 * torch.eye(count), maximize=True)
        yield torch.from_numpy(order)


def _activations(module: nn.Module, links: list[list[str]], batch: Batch) -> list[Tensor]:
    """For each link, the inputs of its last layer as a matrix of units x samples."""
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
    *producers, consumer = link
    if consumer.weight[0].numel() % len(order):
        raise _NotAChainError
    for part in producers:
        for values in (*part.parameters(), *part.buffers()):
            if values.shape[:1] == order.shape:
                values.copy_(values[order])
    # After a flatten, each unit feeds several inputs, which move together.
    by_unit = consumer.weight.reshape(len(consumer.weight), len(order), -1)
    consumer.weight.copy_(by_unit[:, order].reshape_as(consumer.weight))
