"""The weighted squared loss between a student's margins and the teacher's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import logit

from seedwise.core.types import Array
from seedwise.learners.base.students import TransferSet

_MIN_WEIGHT = 0.01  # Without some weight, nothing would keep a confident row confident.
_MIN_PROBABILITY = 1e-7


@dataclass(frozen=True)
class MarginLoss:
    """A weighted squared error on margins.

    A softmax is unchanged if all its margins shift together. So with several margins, the loss
    first subtracts each row's weighted mean error.

    Attributes:
        margins: The teacher's margins, as margins x rows.
        weights: The weight of each, which is roughly the slope of the output in that margin.
    """

    margins: Array
    weights: Array

    @classmethod
    def of(cls, transfer: TransferSet, link: str) -> Self:
        targets = np.ascontiguousarray(transfer.targets.T, float)
        p = np.clip(targets, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        if link == "identity":
            margins, weights = targets, np.ones_like(targets)
        elif link == "log":
            margins = np.log(np.maximum(targets, 1e-300))
            weights = targets / targets.mean() + _MIN_WEIGHT
        elif link == "sigmoid":
            margins, weights = logit(p), p * (1 - p) + _MIN_WEIGHT
        elif link == "logit":
            margins, weights = logit(p[1:]), p[:1] * p[1:] + _MIN_WEIGHT
        else:
            margins, weights = np.log(p), p + _MIN_WEIGHT
        return cls(margins, weights / weights.mean())

    @cached_property
    def mean_weights(self) -> Array:
        """The weight of each margin in its row's mean error, or zero if there is one margin."""
        if len(self.weights) == 1:
            return np.zeros_like(self.weights)
        return np.asarray(self.weights / self.weights.sum(axis=0))

    @cached_property
    def hessian(self) -> Array:
        """The diagonal of the Hessian, as margins x rows."""
        return np.asarray(self.weights * (1 - self.mean_weights))

    def without_intercepts(self, margins: Array) -> Self:
        """The loss that is left for new trees, if each margin also gets the best constant."""
        residuals = self.margins - margins.T
        residuals -= (self.mean_weights * residuals).sum(axis=0)
        intercepts = np.average(residuals, axis=1, weights=self.weights)
        return replace(self, margins=self.margins - intercepts[:, None])

    def derivatives(self, margins: Array) -> tuple[Array, Array]:
        """The gradient and Hessian at a library's rows x margins, in that same shape."""
        errors = np.subtract(margins.reshape(len(margins), -1).T, self.margins, order="C")
        if len(errors) > 1:
            errors -= np.einsum("kr,kr->r", self.mean_weights, errors)
        errors *= self.weights
        return errors.T.reshape(margins.shape), self._step_hessian.T.reshape(margins.shape)

    @cached_property
    def _step_hessian(self) -> Array:
        """All K margins step at once, so this is scaled by K / (K - 1), as the libraries do."""
        count = len(self.margins)
        return (self.hessian * (count / max(count - 1, 1))).astype(np.float32)
