"""scikit-learn's two stochastic solvers, working on a buffer of members x parameters.

Each member's learning-rate schedule stays in its own scikit-learn optimiser object. A finished
member keeps that object, so that ``partial_fit`` can continue from it.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from seedwise.core.types import Array, Model


def optimiser_for(model: Model) -> Any:
    """The optimiser object that the model's own ``fit`` would make. Its classes are private."""
    from sklearn.neural_network._stochastic_optimizers import AdamOptimizer, SGDOptimizer

    weights, rate = model.coefs_ + model.intercepts_, model.learning_rate_init
    if model.solver == "adam":
        return AdamOptimizer(weights, rate, model.beta_1, model.beta_2, model.epsilon)
    return SGDOptimizer(
        weights, rate, model.learning_rate, model.momentum, model.nesterovs_momentum, model.power_t
    )


class Sgd:
    """SGD with momentum. The gradient arrives scaled by the learning rate, which saves a pass."""

    def __init__(self, model: Model, weights: Array) -> None:
        self.momentum = float(model.momentum)
        self.nesterov = model.nesterovs_momentum
        self.state = {"velocities": np.zeros_like(weights)}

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


def adam_direction(
    moments: Iterable[Array],
    gradient: Array,
    betas: tuple[float, float],
    epsilon: float,
    out: Array,
    square_scale: float = 1.0,
) -> None:
    """Add a gradient to Adam's two decaying moments, and write the update's direction to ``out``.

    The gradient is overwritten by its square, which is multiplied by ``square_scale``.
    """
    first, second = moments
    first *= betas[0]
    first += gradient
    np.square(gradient, out=gradient)
    if square_scale != 1:
        gradient *= square_scale
    second *= betas[1]
    second += gradient
    np.sqrt(second, out=out)
    out += epsilon
    np.divide(first, out, out=out)


class Adam:
    """Adam (Kingma and Ba 2015), with the bias corrections folded into the step size."""

    def __init__(self, model: Model, weights: Array) -> None:
        self.beta_1, self.beta_2 = float(model.beta_1), float(model.beta_2)
        self.initial_rate, self.epsilon = float(model.learning_rate_init), float(model.epsilon)
        self.rate = self.initial_rate
        self.steps = 0
        self.state = {"ms": np.zeros_like(weights), "vs": np.zeros_like(weights)}

    def gradient_scale(self, models: Sequence[Model]) -> Array:
        return np.full(len(models), 1 - self.beta_1)

    def step(self, weights: Array, gradient: Array, spare: Array) -> None:
        self.steps += 1
        correction = (1 - self.beta_2**self.steps) ** 0.5 / (1 - self.beta_1**self.steps)
        self.rate = self.initial_rate * correction
        # The gradient arrives scaled by 1 - beta_1, but its square needs 1 - beta_2.
        betas, rescale = (self.beta_1, self.beta_2), (1 - self.beta_2) / (1 - self.beta_1) ** 2
        adam_direction(self.state.values(), gradient, betas, self.epsilon, spare, rescale)
        spare *= self.rate
        weights -= spare

    def counters(self) -> dict[str, float]:
        return {"t": self.steps, "learning_rate": self.rate}
