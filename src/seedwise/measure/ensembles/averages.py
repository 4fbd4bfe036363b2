"""What averaging probabilities or values does to their loss, uncertainty and calibration."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

from seedwise.core.pool import Pool
from seedwise.core.types import Array
from seedwise.measure import calibration


@dataclass(frozen=True)
class Averages:
    """Statistics of the members' weighted mean, from one pass over a pool.

    Attributes:
        rows: Each row's value of each statistic that applies. For the squared loss,
            ``member_loss = ensemble_loss + diversity``; for entropy, ``total = shared + disputed``.
        calibration: The calibration error of the average member, and that of the members' mean.
    """

    rows: dict[str, Array]
    calibration: tuple[float, float] | None

    @classmethod
    def of(cls, pool: Pool, weights: Array) -> Self:
        rows, binned = defaultdict(list), []
        for part, block in pool.blocks():
            truth = None if pool.target is None else pool.target[part]
            # Centring on the first member gives equal members a diversity of exactly zero.
            mean = block[0] + np.tensordot(weights, block - block[0], 1)
            stats = _losses(pool, block, mean, weights, truth)
            if pool.has_probabilities:
                total = calibration.entropy(pool, mean)
                shared = np.minimum(weights @ calibration.entropy(pool, block), total)
                stats |= {"total": total, "shared": shared, "disputed": total - shared}
            if pool.has_probabilities and truth is not None:
                wrong = pool.decision_rule(mean) != truth
                stats["averaged_error"] = wrong.reshape(len(mean), -1).mean(axis=1)
                binned.append(np.vstack([_residuals(pool, p, truth) for p in (block, mean[None])]))
            for name, values in stats.items():
                rows[name].append(values)
        by_row = {name: np.concatenate(parts) for name, parts in rows.items()}
        if not binned:
            return cls(by_row, None)
        errors = calibration.calibration_error(np.sum(binned, axis=0), pool.n_rows)
        return cls(by_row, (float(weights @ errors[:-1]), float(errors[-1])))


def _losses(
    pool: Pool, block: Array, mean: Array, weights: Array, truth: Array | None
) -> dict[str, Array]:
    """Squared loss is summed over classes, and averaged over the labels of a multi-label row."""
    labels = block.shape[2] if pool.kind == "multilabel" else 1
    centred = block - mean.astype(block.dtype)
    stats = {"diversity": weights @ np.einsum("mic,mic->mi", centred, centred) / labels}
    if truth is not None:
        one_hot = pool.kind not in ("values", "multilabel")
        target = truth[:, None] == np.arange(block.shape[2]) if one_hot else truth
        stats["ensemble_loss"] = np.square(mean - target.reshape(mean.shape)).sum(axis=1) / labels
        stats["member_loss"] = stats["ensemble_loss"] + stats["diversity"]
    return stats


def _residuals(pool: Pool, outputs: Array, truth: Array) -> Array:
    decisions = pool.decision_rule(outputs)
    correct = (decisions == truth).reshape(*outputs.shape[:2], -1).all(axis=2)
    confidences = calibration.confidence(pool, outputs, decisions)
    return calibration.calibration_residuals(confidences, correct)
