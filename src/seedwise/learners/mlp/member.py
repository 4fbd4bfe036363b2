"""One scikit-learn MLP while it trains in a stack.

Input validation, initialisation, shuffling and the stopping rule use the model's own methods, in
the order in which its ``fit`` calls them. Only the arithmetic happens in the stack.
"""

import copy
import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state

from seedwise.core.errors import ModelError
from seedwise.core.types import Array, Model
from seedwise.learners.base.family import FitJob
from seedwise.learners.mlp.solvers import optimiser_for


class ValidatedData(NamedTuple):
    """Training data as a model validates and encodes it, and the attributes that this sets."""

    X: Array
    y: Array
    attributes: dict[str, Any]

    @classmethod
    def of(cls, job: FitJob) -> Self:
        model = clone(job.model)
        model._validate_params()
        unfitted = set(vars(model))
        X, y = model._validate_input(job.X, job.y, False, reset=True)
        learnt = {name: value for name, value in vars(model).items() if name not in unfitted}
        return cls(X, y.reshape(len(y), -1), learnt)


class StackedMlp:
    """A model, its data, and the order in which it visits its training rows."""

    def __init__(self, model: Model, data: ValidatedData) -> None:
        self.model, self.X, self.y = model, data.X, data.y
        model.__dict__.update(copy.deepcopy(data.attributes))
        hidden = np.atleast_1d(model.hidden_layer_sizes).astype(int).tolist()
        if min(hidden, default=1) <= 0:
            raise ValueError(f"hidden_layer_sizes must be positive, not {hidden}.")
        self.widths = [self.X.shape[1], *hidden, self.y.shape[1]]
        model._random_state = check_random_state(model.random_state)
        model._initialize(self.y, self.widths, self.X.dtype)
        model._optimizer = optimiser_for(model)

        self.order = np.arange(len(self.y))
        self.validation: tuple[Array | None, Array | None] = (None, None)
        if model.early_stopping:
            self._split_off_validation_rows()
        self.batch = min(200 if model.batch_size == "auto" else model.batch_size, len(self.order))

    def _split_off_validation_rows(self) -> None:
        model, classifier = self.model, is_classifier(self.model)
        self.order, rows = train_test_split(
            self.order,
            random_state=model._random_state,
            test_size=model.validation_fraction,
            stratify=self.y if classifier and model.n_outputs_ == 1 else None,
        )
        if len(rows) < 2:
            raise ValueError("Early stopping needs two validation rows or more.")
        y = model._label_binarizer.inverse_transform(self.y[rows]) if classifier else self.y[rows]
        self.validation = (self.X[rows], y)

    def begin_epoch(self) -> Array:
        if self.model.shuffle:
            self.model._random_state.shuffle(self.order)
        return self.order

    def end_epoch(self, loss: float) -> bool:
        """Record the epoch, and return whether this member continues to train."""
        model = self.model
        model.n_iter_ += 1
        model.t_ += len(self.order)
        model.loss_ = loss
        model.loss_curve_.append(loss)
        model._update_no_improvement_count(model.early_stopping, *self.validation, None)
        model._optimizer.iteration_ends(model.t_)
        if model._no_improvement_count > model.n_iter_no_change:
            if model._optimizer.trigger_stopping("", False):
                return False
            model._no_improvement_count = 0
        if model.n_iter_ < model.max_iter:
            return True
        message = f"The network was still improving when it reached max_iter={model.max_iter}."
        warnings.warn(message, ConvergenceWarning, stacklevel=1)
        return False

    def finish(self) -> None:
        """Give the model arrays of its own, in place of views into the stack."""
        model, best = self.model, self.model.early_stopping
        model.coefs_ = [w.copy() for w in (model._best_coefs if best else model.coefs_)]
        model.intercepts_ = [
            b.copy() for b in (model._best_intercepts if best else model.intercepts_)
        ]
        if not all(np.isfinite(w).all() for w in model.coefs_ + model.intercepts_):
            cause = "The weights diverged; scale the inputs or lower the learning rate."
            raise ModelError(cause, "") from ValueError(cause)  # Its own fit raises a ValueError.
