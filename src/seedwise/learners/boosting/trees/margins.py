"""The pool's answers as margins, and the weighted squared loss by which trees approach them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit, softmax

from seedwise.core.errors import InputError
from seedwise.core.types import Array
from seedwise.learners.base.students import TransferSet
from seedwise.learners.boosting.trees.booster import Booster

_FLOOR = 0.01  # Sure rows still count a little, or nothing would keep them sure.
_REAL = 0.2  # Real rows together weigh at least this much against the made ones.
_SUREST = 1e-7


LINKS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda margins: margins,
    "log": lambda margins: np.exp(np.minimum(margins, 700)),
    "logit": lambda margins: expit(np.hstack([-margins, margins])),
    "softmax": lambda margins: softmax(margins, axis=1),
    "sigmoid": lambda margins: expit(margins[:, :1]),
}


def link_between(margins: Array, outputs: Array) -> str | None:
    """Which of the usual links turns these margins into these outputs, if any does."""
    outputs = np.reshape(outputs, (len(margins), -1))
    for name, link in LINKS.items():
        linked = link(margins)
        if linked.shape == outputs.shape and np.allclose(linked, outputs, 1e-4, 1e-6):
            return name
    return None


def with_link(margins: Array, outputs: Array, offset: Array) -> Array:
    """What a model would give with offsets, from the margins and outputs that it gives without."""
    margins = np.reshape(margins, (len(offset), -1))
    if (link := link_between(margins, outputs)) is None:
        raise InputError(
            "The model's link is not one that offsets can be added under.",
            "Use an objective with the identity, log, logit or softmax link.",
        )
    linked = LINKS[link](margins + offset.reshape(len(offset), -1))
    return linked.reshape(np.shape(outputs))


def link_of(booster: Booster, X: Any) -> str | None:
    outputs = getattr(booster.model, "predict_proba", booster.model.predict)(X)
    return link_between(booster.margins(X), outputs)


@dataclass(frozen=True)
class Goal:
    """Margins x rows to reach, and how much each matters: about how far it moves the output.

    A softmax ignores a shift of all its margins, so the loss ignores a row's weighted mean error.
    """

    margins: Array
    weights: Array

    @classmethod
    def of(cls, lesson: TransferSet, link: str) -> Self:
        wanted = np.ascontiguousarray(lesson.targets.T, float)
        p = np.clip(wanted, _SUREST, 1 - _SUREST)
        if link == "identity":
            margins, weights = wanted, np.ones_like(wanted)
        elif link == "log":
            margins, weights = np.log(np.maximum(wanted, 1e-300)), wanted / wanted.mean() + _FLOOR
        elif link == "sigmoid":
            margins, weights = logit(p), p * (1 - p) + _FLOOR
        elif link == "logit":
            margins, weights = logit(p[1:]), p[:1] * p[1:] + _FLOOR
        else:
            margins, weights = np.log(p), p + _FLOOR
        made = len(lesson.targets) - lesson.real
        weights[:, : lesson.real] *= max(1, _REAL * made / lesson.real)
        return cls(margins, weights / weights.mean())

    @cached_property
    def shares(self) -> Array:
        """Each margin's part in its row's mean error. Nothing, where there is only one."""
        return np.asarray(self.weights / self.weights.sum(axis=0) * (len(self.weights) > 1))

    @cached_property
    def curvature(self) -> Array:
        return np.asarray(self.weights * (1 - self.shares))

    def derivatives(self, margins: Array) -> tuple[Array, Array]:
        """The gradient and Hessian, in the shape of a library's rows x margins.

        All margins step at once, so the Hessian is inflated as the libraries do for a softmax.
        """
        count = len(self.margins)
        errors = margins.reshape(len(margins), -1).T - self.margins
        gradient = self.weights * (errors - (self.shares * errors).sum(axis=0))
        hessian = self.curvature * (count / max(count - 1, 1))
        return gradient.T.reshape(margins.shape), hessian.T.reshape(margins.shape)
