"""Average the weights along one run, from inside the user's own training loop."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from torch import nn

from seedwise.core.errors import InputError
from seedwise.nets.types import DataSource, OutputKind
from seedwise.torch.averages import Average, AverageEvaluator
from seedwise.torch.means import RunningMean

_ADVICE = "Start averaging later, or lower the learning rate."


class SWA:
    """Stochastic weight averaging (Izmailov et al. 2018): the mean over calls of ``update``.

    Call ``update`` after each epoch or step of the last part of training.

    Args:
        module: The module that is being trained. It is read, and never changed.

    Examples:
        >>> import torch
        >>> swa = SWA(nn.Linear(4, 2))
        >>> for epoch in range(3):
        ...     swa.update()  # After your own training steps.
        >>> swa.result((torch.eye(4), torch.tensor([0, 1, 0, 1]))).averaged
        3
    """

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self._mean: RunningMean | None = None

    def update(self) -> None:
        """Add the module's current weights to the average."""
        if self._mean is None:
            self._mean = RunningMean(self.module)
        else:
            self._mean.add(self.module)

    def result(
        self, data: DataSource, holdout: DataSource | None = None, *, kind: OutputKind | None = None
    ) -> Average:
        """Build the averaged module, and compare it with the module's latest weights.

        A warning is given if the average is measurably worse.

        Args:
            data: Training rows, on which BatchNorm statistics are recomputed. The averaged
                statistics are kept instead if their hold-out loss is lower.
            holdout: Labelled rows for the comparison. By default, ``data``.
            kind: ``"logits"``, ``"multilabel"`` or ``"values"``, if the targets do not show which.

        Returns:
            The averaged module as ``model``, with its loss and that of the latest weights.

        Raises:
            InputError: If ``update`` was never called, or the hold-out has no targets.
        """
        if (mean := self._final_mean()) is None:
            raise InputError("No weights were averaged.", "Call update() while training.")
        data = [*data] if isinstance(data, Iterator) else data  # It may be read several times.
        evaluator = AverageEvaluator(data, holdout, None, kind)
        average = evaluator.build(mean, self.module)
        latest = {"the latest weights": evaluator.holdout.predict(self.module)}
        return evaluator.evaluate(average, latest, self.module, _ADVICE)

    def _final_mean(self) -> RunningMean | None:
        return self._mean


class _Period(NamedTuple):
    """The mean weights between two validations, and the loss at the second."""

    mean: RunningMean
    loss: float


class SWAD(SWA):
    """Dense averaging over the valley of the validation loss (Cha et al. 2021).

    Call ``update`` after every step from the start, and ``validated`` with each validation loss.
    At most ``max(patience, overfit_patience)`` copies of the weights are held, besides the average.

    Args:
        module: The module that is being trained. It is read, and never changed.
        patience: The valley begins at the first validation loss that none of the next
            ``patience - 1`` losses improves on.
        overfit_patience: The valley ends once this many consecutive losses exceed the limit.
        tolerance: The limit, as a multiple of the mean of the valley's first ``patience`` losses.

    Attributes:
        finished: Whether the valley has ended, so that training may stop.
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
        self._pending: deque[_Period] = deque()

    def update(self) -> None:
        """Add the module's current weights to the average, unless the valley has ended."""
        if not self.finished:
            super().update()

    def validated(self, loss: float) -> bool:
        """Record the validation loss of the module's current weights.

        Args:
            loss: The validation loss. NaN counts as infinity.

        Returns:
            Whether the valley has ended, so that training may stop.
        """
        if self._mean is None:
            return self.finished
        self._pending.append(_Period(self._mean, math.inf if math.isnan(loss) else float(loss)))
        self._mean = None
        if self._limit is None and len(self._pending) >= self.patience:
            losses = [period.loss for period in self._pending]
            if losses[0] > min(losses) or losses[0] == math.inf:
                self._pending.popleft()
            else:
                finite = [loss for loss in losses if loss < math.inf]
                # The limit must also lie above a negative mean, such as that of a log density.
                factor = self.tolerance if sum(finite) >= 0 else 2 - self.tolerance
                self._limit = factor * sum(finite) / len(finite)
        if self._limit is not None:
            while any(period.loss <= self._limit for period in self._pending):
                mean = self._pending.popleft().mean
                self._valley = mean if self._valley is None else self._valley.merge(mean)
            self.finished = len(self._pending) >= self.overfit_patience
        return self.finished

    def _final_mean(self) -> RunningMean | None:
        """The valley's mean or, if the loss was still falling, that of the best period."""
        if self._valley is None and self._pending:
            return min(self._pending, key=lambda period: period.loss).mean
        return self._mean if self._valley is None else self._valley
