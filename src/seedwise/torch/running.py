"""Average the weights along one run, from inside the user's own training loop."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from torch import nn

from seedwise.core.errors import InputError
from seedwise.torch.averages import Average, checked, finished, labelled
from seedwise.torch.means import RunningMean

_TOO_FAR = "Start averaging later, or lower the learning rate."


class SWA:
    """Stochastic weight averaging (Izmailov et al. 2018): the mean over calls of ``update``.

    Call ``update`` after each epoch or step of the last part of training.
    """

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self._mean: RunningMean | None = None

    def update(self) -> None:
        if self._mean is None:
            self._mean = RunningMean(self.module)
        else:
            self._mean.add(self.module)

    def result(self, data: Any, holdout: Any = None, *, kind: str | None = None) -> Average:
        """The average, checked against the latest weights on ``holdout``, or else on ``data``.

        Its BatchNorm statistics are averaged or recomputed on ``data``, whichever is better there.
        """
        if (mean := self._chosen()) is None:
            raise InputError("No weights were averaged.", "Call update() while training.")
        data = [*data] if isinstance(data, Iterator) else data  # It may be read several times.
        quiz = labelled(data if holdout is None else holdout, None, kind)
        candidate = finished(mean, self.module, data, quiz)
        latest = {"the latest weights": quiz.answers(self.module)}
        return checked(candidate, latest, self.module, data, quiz, advice=_TOO_FAR)

    def _chosen(self) -> RunningMean | None:
        return self._mean


class _Stretch(NamedTuple):
    """The mean weights between two validations, and the loss at its end."""

    mean: RunningMean
    loss: float


class SWAD(SWA):
    """Dense averaging over the valley of the validation loss (Cha et al. 2021).

    Call ``update`` after every step from the start, and ``validated`` with each validation loss.
    The valley begins at the first loss that none of the next ``patience - 1`` improves on. It ends
    where ``overfit_patience`` losses in a row are over ``tolerance`` times the mean of those first
    ones. That many copies of the weights are held at most.
    """

    def __init__(
        self,
        module: nn.Module,
        patience: int = 3,
        overfit_patience: int = 6,
        tolerance: float = 1.3,
    ) -> None:
        super().__init__(module)
        self.patience, self.overfit_patience, self.tolerance = patience, overfit_patience, tolerance
        self.finished = False
        self._limit: float | None = None
        self._valley: RunningMean | None = None
        self._waiting: deque[_Stretch] = deque()

    def update(self) -> None:
        if not self.finished:
            super().update()

    def validated(self, loss: float) -> bool:
        """Note the loss of the weights as they are now. True once training may stop."""
        if self._mean is None:
            return self.finished
        self._waiting.append(_Stretch(self._mean, math.inf if math.isnan(loss) else float(loss)))
        self._mean = None
        if self._limit is None and len(self._waiting) >= self.patience:
            losses = [stretch.loss for stretch in self._waiting]
            if losses[0] > min(losses) or losses[0] == math.inf:
                self._waiting.popleft()
            else:
                finite = [loss for loss in losses if loss < math.inf]
                # The limit lies above the mean also for a loss below zero, such as a log density.
                factor = self.tolerance if sum(finite) >= 0 else 2 - self.tolerance
                self._limit = factor * sum(finite) / len(finite)
        if self._limit is not None:
            while any(stretch.loss <= self._limit for stretch in self._waiting):
                self._valley = _merged(self._valley, self._waiting.popleft().mean)
            self.finished = len(self._waiting) >= self.overfit_patience
        return self.finished

    def _chosen(self) -> RunningMean | None:
        """If the loss was still falling, the stretch that ended lowest."""
        if self._valley is None and self._waiting:
            return min(self._waiting, key=lambda stretch: stretch.loss).mean
        return self._mean if self._valley is None else self._valley


def _merged(total: RunningMean | None, part: RunningMean) -> RunningMean:
    if total is None:
        return part
    total.merge(part)
    return total
