"""How far each member is from the pool's mean, row by row."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import rel_entr

from seedwise.core.errors import InputError
from seedwise.core.pool import Pool
from seedwise.core.types import Array
from seedwise.measure.labels import narrow_blocks


def _total(terms: Array) -> Array:
    """Sum over the last axis. With few classes, a matrix product is several times faster."""
    width = terms.shape[-1]
    return (terms.reshape(-1, width) @ np.ones(width, terms.dtype)).reshape(terms.shape[:-1])


def _l2(p: Array, mean: Array) -> Array:
    difference = p - mean
    return _total(np.square(difference, out=difference))


def _kl(p: Array, mean: Array) -> Array:
    return _total(rel_entr(p, mean))


def _js(p: Array, mean: Array) -> Array:
    middle = (p + mean) / 2
    return np.asarray(_total(rel_entr(p, middle) + rel_entr(mean, middle)) / 2)


def _hellinger(p: Array, mean: Array) -> Array:
    return np.asarray(np.sqrt(_l2(np.sqrt(p), np.sqrt(mean)) / 2))


def _total_variation(p: Array, mean: Array) -> Array:
    return np.asarray(_total(np.abs(p - mean)) / 2)


Divergence: TypeAlias = Literal["l2", "kl", "js", "hellinger", "tv"]
DIVERGENCES: dict[Divergence, Callable[[Array, Array], Array]] = {
    "l2": _l2,
    "kl": _kl,
    "js": _js,
    "hellinger": _hellinger,
    "tv": _total_variation,
}


def distances(pool: Pool, divergence: Divergence = "l2", healthy: Array | None = None) -> Array:
    """The divergence from the mean of the ``healthy`` members (by default all), as members x rows.

    Each label of a multi-label row is a two-class distribution, and their divergences are summed.
    """
    if pool.kind == "values" and divergence != "l2":
        cause = f"The {divergence} divergence needs probabilities, and these are regression values."
        raise InputError(cause, "Use 'l2'.")
    measure = DIVERGENCES[divergence]
    members = np.ones(pool.n_members) if healthy is None else healthy
    weights = members / members.sum()
    result = np.empty((pool.n_members, pool.n_rows), pool.outputs(slice(1)).dtype)
    for part, p in narrow_blocks(pool):
        if divergence != "l2":
            p = np.clip(p, 0, 1)
        mean = (weights.astype(p.dtype) @ p.reshape(len(p), -1)).reshape(p.shape[1:])
        if pool.kind == "multilabel" and divergence != "l2":
            result[:, part] = measure(_two_class(p), _two_class(mean)).sum(axis=-1)
        else:
            result[:, part] = measure(p, mean)
    return result


def _two_class(p: Array) -> Array:
    return np.stack([np.maximum(1 - p, 0), p], axis=-1)
