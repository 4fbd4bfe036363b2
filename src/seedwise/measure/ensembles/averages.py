"""What averaging does to probabilities and values: to their loss, uncertainty and calibration."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

from seedwise.core.pool import Pool
from seedwise.core.types import Array
from seedwise.measure.confidence import calibration_error, calibration_gaps, confidence, entropy


@dataclass(frozen=True)
class Averages:
    """One pass over a pool, with weighted members.

    Attributes:
        rows: By name, each row's part. ``member_loss = ensemble_loss + diversity`` in squared loss,
            and ``total = shared + disputed`` in entropy. Those that do not apply are missing.
        calibration: The calibration error of the average member, and that of their mean.
    """

    rows: dict[str, Array]
    calibration: tuple[float, float] | None

    @classmethod
    def of(cls, pool: Pool, weights: Array) -> Self:
        rows, binned = defaultdict(list), []
        for part, block in pool.blocks():
            truth = None if pool.target is None else pool.target[part]
            # From the first member, so that equal members have no diversity at all.
            mean = block[0] + np.tensordot(weights, block - block[0], 1)
            figures = _losses(pool, block, mean, weights, truth)
            if pool.has_probabilities:
                figures |= _entropies(pool, block, mean, weights)
            if pool.has_probabilities and truth is not None:
                wrong = pool.decision_rule(mean) != truth
                figures["averaged_error"] = wrong.reshape(len(mean), -1).mean(axis=1)
                binned.append(np.vstack([_gaps(pool, p, truth) for p in (block, mean[None])]))
            for name, values in figures.items():
                rows[name].append(values)
        calibration = None
        if binned:
            errors = calibration_error(np.sum(binned, axis=0), pool.n_rows)
            calibration = float(weights @ errors[:-1]), float(errors[-1])
        return cls({name: np.concatenate(parts) for name, parts in rows.items()}, calibration)


def _losses(
    pool: Pool, block: Array, mean: Array, weights: Array, truth: Array | None
) -> dict[str, Array]:
    """Squared loss is summed over classes, and averaged over the labels of a multi-label row."""
    labels = block.shape[2] if pool.kind == "multilabel" else 1
    apart = block - mean.astype(block.dtype)
    figures = {"diversity": weights @ np.einsum("mic,mic->mi", apart, apart) / labels}
    if truth is not None:
        one_hot = pool.kind not in ("values", "multilabel")
        wanted = truth[:, None] == np.arange(block.shape[2]) if one_hot else truth
        figures["ensemble_loss"] = np.square(mean - wanted.reshape(mean.shape)).sum(axis=1) / labels
        figures["member_loss"] = figures["ensemble_loss"] + figures["diversity"]
    return figures


def _entropies(pool: Pool, block: Array, mean: Array, weights: Array) -> dict[str, Array]:
    total = entropy(pool, mean)
    shared = np.minimum(weights @ entropy(pool, block), total)
    return {"total": total, "shared": shared, "disputed": total - shared}


def _gaps(pool: Pool, outputs: Array, truth: Array) -> Array:
    decisions = pool.decision_rule(outputs)
    right = (decisions == truth).reshape(*outputs.shape[:2], -1).all(axis=2)
    return calibration_gaps(confidence(pool, outputs, decisions), right)
