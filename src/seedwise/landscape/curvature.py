"""Sharpness: the top eigenvalues and the trace of the Hessian."""

from typing import Literal, TypeAlias

import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, eigsh
from torch import nn

from seedwise.core.errors import InputError
from seedwise.core.results import Interval, Record
from seedwise.core.types import Array
from seedwise.display.text import number, pluralise
from seedwise.landscape.hessian import Hessian
from seedwise.landscape.surface import BatchMetric, Surface, measurement_mode
from seedwise.landscape.traces import TraceEstimate, hutchinson, xtrace
from seedwise.landscape.working_copies import working_copy
from seedwise.nets.types import DataSource, Device, OutputKind

PRODUCTS = 90

TraceMethod: TypeAlias = Literal["exact", "xtrace", "hutchinson"]

_MEMORY = 2**31  # The bytes allowed for the probe vectors that are held at once.


class Sharpness(Record):
    """The Hessian of the mean loss, in evaluation mode and without weight decay.

    Attributes:
        top: The largest eigenvalue, or None if none was requested.
        eigenvalues: The largest eigenvalues, in descending order.
        trace: The trace.
        method: How the trace was computed: ``"exact"``, ``"xtrace"`` or ``"hutchinson"``.
        loss: The mean loss at the module's weights.
        weights: The number of weights that the Hessian covers.
        rows: The number of rows on which it was measured.
        intervals: A 95% interval for ``trace``.
        findings: ``augmented``, if the loader's rows change from pass to pass.
    """

    top: float | None
    eigenvalues: tuple[float, ...]
    trace: float
    method: TraceMethod
    loss: float
    weights: int
    rows: int

    @property
    def verdict(self) -> list[str]:
        low, high = map(number, self.intervals["trace"])
        interval = "" if self.method == "exact" else f" ({low} to {high})"
        top = "" if self.top is None else f", and its top eigenvalue is {number(self.top)}"
        rows = pluralise(self.rows, "row")
        return [
            f"On {rows}, the Hessian's trace is {number(self.trace)}{interval}{top}.",
            "Sharpness is relative, so compare this with other runs on the same rows.",
        ]


def sharpness(
    module: nn.Module,
    loader: DataSource,
    loss: BatchMetric | None = None,
    *,
    eigenvalues: int = 3,
    products: int = PRODUCTS,
    rows: int | None = None,
    kind: OutputKind | None = None,
    device: Device | None = None,
    seed: int = 0,
) -> Sharpness:
    """Measure how sharply the loss curves around a module's weights. The module is not changed.

    Args:
        module: A trained module. Frozen weights are left out, unless all are frozen.
        loader: The training rows: a loader, a data set or ``(X, y)``. They are read into memory.
        loss: A function from outputs and targets to their mean or summed loss. By default
            cross-entropy, the squared error, or a Hugging Face model's own loss.
        eigenvalues: How many of the largest eigenvalues to find, from 0 to 100.
        products: The number of Hessian-vector products for estimating the trace, at least 8.
        rows: Measure on a random sample of this many rows. By default, all are used.
        kind: ``"logits"``, ``"multilabel"`` or ``"values"``, if the targets do not show which.
        device: Where to run. By default, where the weights are.
        seed: Fixes the sample of rows and every other random draw.

    Returns:
        The top eigenvalues and the trace of the Hessian of the mean loss.

    Raises:
        InputError: If the loss cannot be computed, is not finite or has no second derivative, or
            the module is random in evaluation mode.

    Examples:
        For least squares, the trace is twice the mean of ``|x|^2 + 1``.

        >>> X, y = torch.eye(4), torch.arange(4.0)
        >>> round(sharpness(nn.Linear(4, 1), (X, y)).trace, 3)
        4.0
    """
    with measurement_mode(seed):
        module = working_copy(module, device)
        surface = Surface(module, loader, loss, rows, kind)
        return measure_sharpness(surface, module, eigenvalues, products)


def measure_sharpness(surface: Surface, module: nn.Module, count: int, products: int) -> Sharpness:
    if products < 8 or not 0 <= count <= 100:
        raise InputError(
            f"Cannot find {count} eigenvalues and estimate the trace from {products} products.",
            "Use 0 to 100 eigenvalues, and 8 products or more.",
        )
    surface.check_loss(module)
    hessian = Hessian(module, surface)
    like, size = hessian.weights[0].detach(), hessian.size
    max_vectors = _MEMORY // (size * like.itemsize)
    method: TraceMethod
    if size <= max(products, 2 * count + 1):
        dense = hessian(torch.eye(size).to(like)).double().numpy(force=True)
        method, trace = "exact", TraceEstimate(float(dense.trace()), 0.0)
        top = np.linalg.eigvalsh(dense)[::-1][:count]
    else:
        if 3 * products <= max_vectors:
            method, trace = "xtrace", xtrace(hessian, like.new_empty(products // 2, size).normal_())
        else:
            chunk = max(1, max_vectors // 2)
            method, trace = "hutchinson", hutchinson(hessian, like, size, products, chunk)
        top = _top_eigenvalues(hessian, count) if count and any(trace) else np.zeros(count)
    ends = trace.value - trace.margin, trace.value + trace.margin
    return Sharpness(
        top=float(top[0]) if count else None,
        eigenvalues=tuple(top.tolist()),
        trace=trace.value,
        method=method,
        loss=surface.mean_loss(module),
        weights=size,
        rows=surface.size,
        intervals={"trace": Interval(*ends, "random probes")},
        findings=surface.findings,
    )


def _top_eigenvalues(hessian: Hessian, count: int) -> Array:
    """Use the Lanczos method, since power iteration may converge to a negative eigenvalue."""
    like, size = hessian.weights[0].detach(), hessian.size

    def product(vector: Array) -> Array:
        return hessian(torch.tensor(vector).to(like).reshape(1, size))[0].numpy(force=True)

    start = torch.randn(size, dtype=like.dtype).numpy()
    operator = LinearOperator((size, size), product, dtype=start.dtype)
    options = {"ncv": min(size, 2 * count + 10), "tol": 1e-4, "return_eigenvectors": False}
    return np.sort(eigsh(operator, count, which="LA", v0=start, **options))[::-1]
