"""The tangent kernel J J', summed over layers without ever holding the whole Jacobian.

With a layer's inputs A and the gradients B at its outputs, from one backward pass per output:

- a Linear layer adds (A A' + 1)[i, j] <B[i, a], B[j, b]>, and needs no Jacobian;
- a convolution, or a Linear layer along a sequence, builds its Jacobian, a few channels at a time;
- the Jacobian of all other weights is built row by row, in chunks.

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
from torch.nn.functional import unfold

from seedwise.core.memory import check_memory
from seedwise.core.types import Array
from seedwise.criteria.designs import SUBSAMPLE, check_size
from seedwise.criteria.networks.function import FREEZE, NetworkFunction

_MAX_CELLS = 2**25  # The limit on the size of any one temporary.
_BAND_ROWS = 512
_grad = partial(torch.autograd.grad, retain_graph=True, materialize_grads=True)


class _LayerFactors(NamedTuple):
    """What one layer's Jacobian is made from.

    Attributes:
        inputs: Rows x features x positions.
        grads: The gradients at the layer's outputs, as rows x outputs x channels x positions.
    """

    inputs: Tensor
    grads: Tensor
    weights: list[Tensor]


@torch.enable_grad()
def lower_kernel(function: NetworkFunction) -> Tensor:
    size = function.size
    remedy = f"{SUBSAMPLE} With a lower memory=, iic estimates it instead."
    check_memory(function.kernel_bytes, f"The tangent kernel of {size:,} targets", remedy)
    kernel = function.weights.new_zeros(size, size, dtype=torch.double)
    done = set()
    for layer in _layer_factors(function):
        (_add_dense if layer.inputs.shape[2] == 1 else _add_shared)(kernel, layer)
        done |= {*map(id, layer.weights)}
    if rest := [weight for weight in function.parameters.values() if id(weight) not in done]:
        _add_general(kernel, function, rest)
    return kernel


def full_kernel(function: NetworkFunction) -> Array:
    check_size(2 * function.size**2, "kernel")
    kernel = lower_kernel(function).tril_()
    return np.asarray(kernel.add_(kernel.tril(-1).T).numpy(force=True))


def _layer_factors(function: NetworkFunction) -> Iterator[_LayerFactors]:
    """Yield each layer whose weights act only through one call of it.

    Weights may also be tied or read directly, so the factors are checked against a random gradient.
    """
    calls: dict[Any, list[tuple[Tensor, Tensor]]] = defaultdict(list)

    def record_call(layer: nn.Module, args: Any, kwargs: Any, output: Tensor) -> Tensor:
        calls[layer].append(([*args, *kwargs.values()][0].detach().clone(), output))
        return output.clone()  # The next step may work in place.

    with ExitStack() as hooks:
        for layer in filter(_is_plain, function.module.modules()):
            hooks.enter_context(layer.register_forward_hook(record_call, with_kwargs=True))
        outputs = function.outputs()
    rows, free = outputs.shape
    once = {layer: seen[0] for layer, seen in calls.items() if len(seen) == 1}
    once = {layer: (x, out) for layer, (x, out) in once.items() if x.ndim > 1 and len(x) == rows}
    if not once:
        return
    ends = [end for _, end in once.values()]
    step = f"Holding each layer's gradients for {rows * free:,} targets"
    check_memory(free * sum(end.nbytes for end in ends), step, SUBSAMPLE)
    by_output = [_grad(outputs[:, a].sum(), ends) for a in range(free)]
    probe = torch.randn(rows, free, generator=torch.Generator().manual_seed(0)).to(outputs)
    for (layer, (inputs, _)), grads in zip(once.items(), zip(*by_output, strict=True), strict=True):
        factors = _to_factors(layer, inputs, torch.stack(grads, dim=1))
        mixed = torch.einsum("ia,iacp->icp", probe, factors.grads)
        expected = torch.einsum("icp,ifp->cf", mixed, factors.inputs)
        parts = _grad(outputs, factors.weights, probe)
        actual = torch.hstack([part.reshape(len(part), -1) for part in parts])
        if (expected - actual).abs().max() <= 1e-3 * actual.abs().max():
            yield factors


def _is_plain(layer: Any) -> bool:
    convolution = type(layer) is nn.Conv2d and layer.groups == 1 and layer.padding_mode == "zeros"
    known = type(layer) is nn.Linear or (convolution and not isinstance(layer.padding, str))
    names = {name for name, _ in layer.named_parameters()}  # Pruning or normalising renames them.
    trainable = all(weight.requires_grad for weight in layer.parameters())
    return known and trainable and names in ({"weight"}, {"weight", "bias"})


def _to_factors(layer: Any, inputs: Tensor, grads: Tensor) -> _LayerFactors:
    if isinstance(layer, nn.Linear):
        inputs = inputs.reshape(len(inputs), -1, layer.in_features).mT
        grads = grads.reshape(*grads.shape[:2], -1, layer.out_features).mT
    else:
        inputs = unfold(inputs, layer.kernel_size, layer.dilation, layer.padding, layer.stride)
        grads = grads.flatten(3)
    if layer.bias is not None:
        inputs = torch.cat([inputs, torch.ones_like(inputs[:, :1])], dim=1)
    return _LayerFactors(inputs, grads, [w for w in (layer.weight, layer.bias) if w is not None])


def _add_dense(kernel: Tensor, layer: _LayerFactors) -> None:
    rows, free = layer.grads.shape[:2]
    inputs, grads = layer.inputs[..., 0].double(), layer.grads.reshape(rows * free, -1).double()
    step = max(1, _BAND_ROWS // free)
    for start in range(0, rows, step):
        end = min(start + step, rows)
        band = (grads[start * free : end * free] @ grads[: end * free].T).view(-1, free, end, free)
        shared = (inputs[start:end] @ inputs[:end].T)[:, None, :, None]
        kernel[start * free : end * free, : end * free].view(band.shape).addcmul_(band, shared)


def _add_shared(kernel: Tensor, layer: _LayerFactors) -> None:
    step = max(1, _MAX_CELLS // (len(kernel) * layer.inputs.shape[1]))
    for grads in layer.grads.split(step, dim=2):
        jacobian = (grads.flatten(1, 2) @ layer.inputs.mT).reshape(len(kernel), -1).double()
        for start in range(0, len(kernel), _BAND_ROWS):
            end = start + _BAND_ROWS
            kernel[start:end, :end].addmm_(jacobian[start:end], jacobian[:end].T)


def _add_general(kernel: Tensor, function: NetworkFunction, weights: Sequence[Tensor]) -> None:
    free, rows = function.free, function.rows.size
    cells = free * sum(weight.numel() for weight in weights)
    # Two rows' Jacobians are multiplied in double precision, while one's parts are still held.
    check_memory(24 * cells, f"The Jacobian of a row's {free:,} outputs", FREEZE)
    step = max(1, _MAX_CELLS // cells)

    def jacobian(start: int) -> Tensor:
        gradients = []
        for row in range(start, min(start + step, rows)):
            for output in function.outputs(rows=function.rows.rows(slice(row, row + 1)))[0]:
                parts = _grad(output, weights)
                gradients.append(torch.cat([part.ravel() for part in parts]))
        return torch.stack(gradients).double()

    for start in range(0, rows, step):
        left = jacobian(start)
        for other in range(0, start + 1, step):
            block = left @ (left if other == start else jacobian(other)).T
            kernel[start * free :, other * free :][: len(block), : block.shape[1]] += block
