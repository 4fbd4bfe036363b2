"""Sharpness: the top eigenvalues and the trace of the Hessian."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, eigsh
from torch import nn

from seedwise.core.errors import InputError
from seedwise.core.results import Interval, Record
from seedwise.core.types import Array
from seedwise.display.text import number, pluralise
from seedwise.landscape.hessian import Hessian
from seedwise.landscape.surface import Measure, Surface, exploring, working_copy
from seedwise.landscape.traces import Trace, hutchinson, xtrace

PRODUCTS = 90

_MEMORY = 2**31  # For the vectors that are held at once.


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Sharpness(Record):
    """The Hessian of the mean loss, in evaluation mode and without weight decay.

    Attributes:
        top: The largest of the ``eigenvalues``, or None if none was asked for.
        method: How the trace was found: ``"exact"``, ``"xtrace"`` or ``"hutchinson"``.
    """

    top: float | None
    eigenvalues: tuple[float, ...]
    trace: float
    method: str
    loss: float
    weights: int
    rows: int

    @property
    def verdict(self) -> list[str]:
        low, high = map(number, self.intervals["trace"])
        top = "" if self.top is None else f", and its top eigenvalue {number(self.top)}"
        return [
            f"On {pluralise(self.rows, 'row')}, the Hessian's trace is {number(self.trace)}"
            + f" ({low} to {high})" * (self.method != "exact")
            + f"{top}.",
            "One model cannot say whether that is sharp: compare it with other runs on these rows.",
        ]


def sharpness(
    module: nn.Module,
    loader: Any,
    loss: Measure | None = None,
    *,
    eigenvalues: int = 3,
    products: int = PRODUCTS,
    rows: int | None = None,
    kind: str | None = None,
    device: Any = None,
    seed: int = 0,
) -> Sharpness:
    """Measure how sharply the loss curves around a module's weights. The module is not changed.

    Args:
        loader: Training rows: a loader, a data set or ``(X, y)``. They are read once into memory.
        loss: From outputs and targets to a mean or a sum. By default cross-entropy, the squared
            error, or a Hugging Face model's own.
        eigenvalues: How many of the largest to find.
        products: Hessian-vector products to spend on the trace.
        rows: Measure on a random sample of this many.
        kind: ``"logits"``, ``"multilabel"`` or ``"values"``, where the targets do not show it.
    """
    with exploring(seed):
        module = working_copy(module, device)
        surface = Surface(module, loader, loss, rows, kind)
        return sharpness_on(surface, module, eigenvalues, products)


def sharpness_on(surface: Surface, module: nn.Module, count: int, products: int) -> Sharpness:
    if products < 8 or not 0 <= count <= 100:
        raise InputError(
            f"Cannot find {count} eigenvalues, and a trace from {products} products.",
            "Ask for 0 to 100 eigenvalues, and 8 products or more.",
        )
    surface.check_loss(module)
    hessian = Hessian(module, surface)
    like, size = hessian.weights[0].detach(), hessian.size
    room = _MEMORY // (size * like.itemsize)
    if size <= max(products, 2 * count + 1):
        dense = hessian(torch.eye(size).to(like)).double().numpy(force=True)
        method, trace = "exact", Trace(float(dense.trace()), 0.0)
        top = np.linalg.eigvalsh(dense)[::-1][:count]
    else:
        if 3 * products <= room:
            method, trace = "xtrace", xtrace(hessian, like.new_empty(products // 2, size).normal_())
        else:
            method, trace = "hutchinson", hutchinson(hessian, like, size, products, room // 2 or 1)
        top = _largest(hessian, count) if count and any(trace) else np.zeros(count)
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


def _largest(hessian: Hessian, count: int) -> Array:
    """By Lanczos' method, which unlike the power method is not drawn to a negative eigenvalue."""
    like, size = hessian.weights[0].detach(), hessian.size

    def product(vector: Array) -> Array:
        return hessian(torch.tensor(vector).to(like).reshape(1, size))[0].numpy(force=True)

    start = torch.randn(size, dtype=like.dtype).numpy()
    operator = LinearOperator((size, size), product, dtype=start.dtype)
    options = {"ncv": min(size, 2 * count + 10), "tol": 1e-4, "return_eigenvectors": False}
    return np.sort(eigsh(operator, count, which="LA", v0=start, **options))[::-1]
