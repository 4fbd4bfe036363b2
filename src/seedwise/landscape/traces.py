"""Estimate the trace of a symmetric matrix from a few matrix-vector products."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor

from seedwise.core.confidence import margin

Product: TypeAlias = Callable[[Tensor], Tensor]

# XTrace's terms share their vectors, so their spread understates its error, by up to this factor.
_INFLATION = 1.5


class TraceEstimate(NamedTuple):
    """An estimate, and half the width of its 95% interval."""

    value: float
    margin: float


def xtrace(product: Product, probes: Tensor) -> TraceEstimate:
    """XTrace (Epperly, Tropp and Webber 2024), which uses two products for each Gaussian probe.

    Each probe is left out in turn. The trace is computed exactly on the span of the other probes'
    images, and the remainder is estimated with the probe that was left out. If the images are QR,
    that span is the span of Q without one direction: a column of the inverse transpose of R.
    """
    count, size = probes.shape
    images = product(probes)
    quadratic = torch.linalg.vecdot(probes, images).double()
    basis, triangle = torch.linalg.qr(images.T)
    inner = (product(basis.T.contiguous()) @ basis).double()
    projected = (probes @ basis).double()
    left, values, right = torch.linalg.svd(triangle := triangle.double())
    if not values[0]:
        return TraceEstimate(0.0, 0.0)
    dropped = ((left / (values / values[0]).clamp(min=1e-12)) @ right).T
    dropped /= dropped.norm(dim=1, keepdim=True)
    in_span = projected - dropped * torch.linalg.vecdot(dropped, projected)[:, None]
    exact = inner.trace() - torch.linalg.vecdot(dropped @ inner, dropped)
    residual = quadratic + torch.linalg.vecdot(in_span @ inner - 2 * triangle.T, in_span)
    length = torch.linalg.vecdot(probes, probes) - in_span.square().sum(dim=1)
    estimate = _mean(exact + residual * (size - count + 1) / length)
    return TraceEstimate(estimate.value, _INFLATION * estimate.margin)


def hutchinson(product: Product, like: Tensor, size: int, count: int, chunk: int) -> TraceEstimate:
    """The mean of z'Az over ``count`` vectors of random signs, made ``chunk`` at a time."""
    terms = []
    for start in range(0, count, chunk):
        signs = like.new_empty(min(chunk, count - start), size).bernoulli_().mul_(2).sub_(1)
        terms.append(torch.linalg.vecdot(signs, product(signs)).double())
    return _mean(torch.cat(terms))


def _mean(terms: Tensor) -> TraceEstimate:
    error = float(terms.std()) / math.sqrt(len(terms))
    return TraceEstimate(float(terms.mean()), margin(error, len(terms)))
