"""scikit-learn's two stochastic solvers, on a members x parameters buffer.

The schedule of each member stays with its own scikit-learn optimiser object, which a finished
member keeps so that ``partial_fit`` can go on from there.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.neural_network._stochastic_optimizers import AdamOptimizer, SGDOptimizer

from seedwise.core.types import Array, Model


class Sgd:
    """Momentum SGD. The learning rate rides on the gradient, which saves a pass over it."""

    def __init__(self, model: Model, weights: Array) -> None:
        self.momentum = float(model.momentum)
        self.nesterov = model.nesterovs_momentum
        self.state = {"velocities": np.zeros_like(weights)}

    @staticmethod
    def schedule(model: Model) -> Any:
        return SGDOptimizer(
            model.coefs_ + model.intercepts_,
            model.learning_rate_init,
            model.learning_rate,
            model.momentum,
            model.nesterovs_momentum,
            model.power_t,
        )

    def gradient_scale(self, models: Sequence[Model]) -> Array:
        return np.array([-model._optimizer.learning_rate for model in models])

    def step(self, weights: Array, gradient: Array, spare: Array) -> None:
        velocity = self.state["velocities"]
        if not self.momentum:
            weights += gradient
            return
        velocity *= self.momentum
        velocity += gradient
        if self.nesterov:
            weights += gradient
            weights += np.multiply(velocity, self.momentum, out=spare)
        else:
            weights += velocity

    def counters(self) -> dict[str, float]:
        return {}


class Adam:
    """Adam (Kingma and Ba 2015), with the bias corrections folded into the step size."""

    def __init__(self, model: Model, weights: Array) -> None:
        self.beta_1, self.beta_2 = float(model.beta_1), float(model.beta_2)
        self.initial_rate, self.epsilon = float(model.learning_rate_init), float(model.epsilon)
        self.rate = self.initial_rate
        self.steps = 0
        self.state = {"ms": np.zeros_like(weights), "vs": np.zeros_like(weights)}

    @staticmethod
    def schedule(model: Model) -> Any:
        return AdamOptimizer(
            model.coefs_ + model.intercepts_,
            model.learning_rate_init,
            model.beta_1,
            model.beta_2,
            model.epsilon,
        )

    def gradient_scale(self, models: Sequence[Model]) -> Array:
        return np.full(len(models), 1 - self.beta_1)

    def step(self, weights: Array, gradient: Array, spare: Array) -> None:
        first, second = self.state["ms"], self.state["vs"]
        self.steps += 1
        correction = (1 - self.beta_2**self.steps) ** 0.5 / (1 - self.beta_1**self.steps)
        self.rate = self.initial_rate * correction
        first *= self.beta_1
        first += gradient
        np.square(gradient, out=gradient)
        gradient *= (1 - self.beta_2) / (1 - self.beta_1) ** 2
        second *= self.beta_2
        second += gradient
        np.sqrt(second, out=spare)
        spare += self.epsilon
        np.divide(first, spare, out=spare)
        spare *= self.rate
        weights -= spare

    def counters(self) -> dict[str, float]:
        return {"t": self.steps, "learning_rate": self.rate}


SOLVERS: dict[str, type[Sgd | Adam]] = {"sgd": Sgd, "adam": Adam}
