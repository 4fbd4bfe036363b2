"""The trace of a symmetric matrix from a few products, with a 95% interval."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import torch
from scipy.special import stdtrit
from torch import Tensor

Product: TypeAlias = Callable[[Tensor], Tensor]

# XTrace's terms share their vectors, so their spread understates its error, by up to this much.
_UNDERSTATED = 1.5


class Trace(NamedTuple):
    value: float
    margin: float


def xtrace(product: Product, probes: Tensor) -> Trace:
    """By Epperly, Tropp and Webber's XTrace, with two products for each Gaussian probe.

    Each probe in turn is left out. The trace is taken exactly on the span of the other probes'
    images, and the probe estimates it on what is left. That span is the span Q of all the images
    without one direction s, which is a column of the inverse transpose of R.
    """
    count, size = probes.shape
    images = product(probes)
    own = torch.linalg.vecdot(probes, images).double()
    basis, triangle = torch.linalg.qr(images.T)
    inner, seen = (product(basis.T.contiguous()) @ basis).double(), (probes @ basis).double()
    left, values, right = torch.linalg.svd(triangle := triangle.double())
    if not values[0]:
        return Trace(0.0, 0.0)
    dropped = ((left / (values / values[0]).clamp(min=1e-12)) @ right).T
    dropped /= dropped.norm(dim=1, keepdim=True)
    inside = seen - dropped * torch.linalg.vecdot(dropped, seen)[:, None]
    exact = inner.trace() - torch.linalg.vecdot(dropped @ inner, dropped)
    rest = own + torch.linalg.vecdot(inside @ inner - 2 * triangle.T, inside)
    length = torch.linalg.vecdot(probes, probes) - inside.square().sum(dim=1)
    value, margin = _mean(exact + rest * (size - count + 1) / length)
    return Trace(value, _UNDERSTATED * margin)


def hutchinson(product: Product, like: Tensor, size: int, count: int, at_once: int) -> Trace:
    """The mean of z'Az over vectors of random signs, which are held only ``at_once``."""
    terms = []
    for start in range(0, count, at_once):
        signs = like.new_empty(min(at_once, count - start), size).bernoulli_().mul_(2).sub_(1)
        terms.append(torch.linalg.vecdot(signs, product(signs)).double())
    return _mean(torch.cat(terms))


def _mean(terms: Tensor) -> Trace:
    error = float(terms.std()) / math.sqrt(len(terms))
    return Trace(float(terms.mean()), float(stdtrit(len(terms) - 1, 0.975)) * error)
