"""The tangent kernel J J', summed over layers without ever holding the whole Jacobian.

With a layer's inputs A and the gradients B at its outputs, from one backward pass an output:

- a Linear layer adds (A A' + 1)[i, j] <B[i, a], B[j, b]>, and needs no Jacobian;
- a convolution, or a Linear layer along a sequence, builds its own, a few channels at a time;
- all other weights get theirs row by row, in chunks.

Gradients are in the module's precision, and products in double. Only the lower triangle is filled.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from seedwise.core.memory import check_memory
from seedwise.core.types import Array
from seedwise.criteria.designs import check_size
from seedwise.criteria.networks.function import FREEZE, Function

_CELLS = 2**25  # In any one temporary.
_ROWS_A_BAND = 512
_grad = partial(torch.autograd.grad, retain_graph=True, materialize_grads=True)


class _Layer(NamedTuple):
    """``inputs`` is rows x features x places, and ``pulls`` rows x outputs x channels x places."""

    inputs: Tensor
    pulls: Tensor
    weights: list[Tensor]


@torch.enable_grad()
def lower_kernel(function: Function) -> Tensor:
    remedy = "Use a sample of the rows. With a lower memory=, iic estimates it instead."
    check_memory(8 * function.size**2, f"The tangent kernel of {function.size:,} targets", remedy)
    kernel = torch.zeros(
        function.size, function.size, dtype=torch.double, device=function.weights.device
    )
    done = set()
    for layer in _layers(function):
        (_add_dense if layer.inputs.shape[2] == 1 else _add_shared)(kernel, layer)
        done |= {*map(id, layer.weights)}
    if rest := [weight for weight in function.parameters.values() if id(weight) not in done]:
        _add_general(kernel, function, rest)
    return kernel


def full_kernel(function: Function) -> Array:
    check_size(2 * function.size**2, "kernel")
    kernel = lower_kernel(function).tril_()
    return np.asarray(kernel.add_(kernel.tril(-1).T).numpy(force=True))


def _layers(function: Function) -> Iterator[_Layer]:
    """Those whose weights act only through one call of the layer, as a random gradient confirms."""
    calls: dict[Any, list[tuple[Tensor, Tensor]]] = defaultdict(list)

    def note(layer: nn.Module, args: Any, kwargs: Any, output: Tensor) -> Tensor:
        calls[layer].append(([*args, *kwargs.values()][0].detach().clone(), output))
        return output.clone()  # The next step may work in place.

    with ExitStack() as hooks:
        for layer in filter(_is_plain, function.module.modules()):
            hooks.enter_context(layer.register_forward_hook(note, with_kwargs=True))
        outputs = function.outputs()
    rows, free = outputs.shape
    once = {
        layer: made[0]
        for layer, made in calls.items()
        if len(made) == 1 and len(made[0][0]) == rows and made[0][0].ndim > 1
    }
    if not once:
        return
    ends = [end for _, end in once.values()]
    needed = free * sum(end.nbytes for end in ends)
    check_memory(
        needed,
        f"Holding each layer's gradients for {rows * free:,} targets",
        "Use a sample of the rows.",
    )
    by_output = [_grad(outputs[:, a].sum(), ends) for a in range(free)]
    along = torch.randn(rows, free, generator=torch.Generator().manual_seed(0)).to(outputs)
    for (layer, (inputs, _)), pulls in zip(once.items(), zip(*by_output, strict=True), strict=True):
        found = _arranged(layer, inputs, torch.stack(pulls, dim=1))
        mixed = torch.einsum("ia,iacp->icp", along, found.pulls)
        expected = torch.einsum("icp,ifp->cf", mixed, found.inputs)
        actual = torch.cat(
            [g.reshape(len(g), -1) for g in _grad(outputs, found.weights, along)], dim=1
        )
        if (expected - actual).abs().max() <= 1e-3 * actual.abs().max():
            yield found


def _is_plain(layer: Any) -> bool:
    convolution = type(layer) is nn.Conv2d and layer.groups == 1 and layer.padding_mode == "zeros"
    known = type(layer) is nn.Linear or (convolution and not isinstance(layer.padding, str))
    own = {name for name, _ in layer.named_parameters()}  # Not so once pruned or normalised.
    return (
        known
        and {"weight"} <= own <= {"weight", "bias"}
        and all(weight.requires_grad for weight in layer.parameters())
    )


def _arranged(layer: Any, inputs: Tensor, pulls: Tensor) -> _Layer:
    if isinstance(layer, nn.Linear):
        inputs = inputs.reshape(len(inputs), -1, layer.in_features).mT
        pulls = pulls.reshape(*pulls.shape[:2], -1, layer.out_features).mT
    else:
        inputs = nn.functional.unfold(
            inputs, layer.kernel_size, layer.dilation, layer.padding, layer.stride
        )
        pulls = pulls.flatten(3)
    if layer.bias is not None:
        inputs = torch.cat([inputs, torch.ones_like(inputs[:, :1])], dim=1)
    return _Layer(inputs, pulls, [w for w in (layer.weight, layer.bias) if w is not None])


def _add_dense(kernel: Tensor, layer: _Layer) -> None:
    rows, free = layer.pulls.shape[:2]
    inputs, pulls = layer.inputs[..., 0].double(), layer.pulls.reshape(rows * free, -1).double()
    step = max(1, _ROWS_A_BAND // free)
    for start in range(0, rows, step):
        end = min(start + step, rows)
        band = (pulls[start * free : end * free] @ pulls[: end * free].T).view(-1, free, end, free)
        shared = (inputs[start:end] @ inputs[:end].T)[:, None, :, None]
        kernel[start * free : end * free, : end * free].view(band.shape).addcmul_(band, shared)


def _add_shared(kernel: Tensor, layer: _Layer) -> None:
    step = max(1, _CELLS // (len(kernel) * layer.inputs.shape[1]))
    for pulls in layer.pulls.split(step, dim=2):
        jacobian = (pulls.flatten(1, 2) @ layer.inputs.mT).reshape(len(kernel), -1).double()
        for start in range(0, len(kernel), _ROWS_A_BAND):
            end = start + _ROWS_A_BAND
            kernel[start:end, :end].addmm_(jacobian[start:end], jacobian[:end].T)


def _add_general(kernel: Tensor, function: Function, weights: Sequence[Tensor]) -> None:
    free, rows = function.free, function.rows.size
    cells = free * sum(weight.numel() for weight in weights)
    # Two rows' Jacobians are multiplied in double precision, while one's parts are still held.
    check_memory(24 * cells, f"The Jacobian of a row's {free:,} outputs", FREEZE)
    step = max(1, _CELLS // cells)

    def jacobian(start: int) -> Tensor:
        found = []
        for row in range(start, min(start + step, rows)):
            for output in function.outputs(rows=function.rows.rows(slice(row, row + 1)))[0]:
                parts = _grad(output, weights)
                found.append(torch.cat([part.ravel() for part in parts]))
        return torch.stack(found).double()

    for start in range(0, rows, step):
        own = jacobian(start)
        for other in range(0, start + 1, step):
            block = own @ (own if other == start else jacobian(other)).T
            kernel[start * free :, other * free :][: len(block), : block.shape[1]] += block
