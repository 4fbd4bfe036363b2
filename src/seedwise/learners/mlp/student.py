"""Go on training a fitted MLP, towards soft targets.

Adam's rate starts high enough to leave the start's own quirks behind, and falls to zero along a
cosine, so the weights settle and there is no stopping point to choose.
"""

import copy
from itertools import pairwise

import numpy as np
from scipy.sparse import issparse

from seedwise.core.memory import check_memory
from seedwise.core.types import Array, Model
from seedwise.learners.base.students import TransferSet
from seedwise.learners.mlp.stack import Passes, layers_of

_STEPS, _BATCH, _WARM_UP = 3000, 256, 0.03
_RATE, _ANCHORED_RATE = 0.01, 0.002
_FAN_IN = 100  # A layer with more inputs than this moves more slowly, in proportion.
_BETA_1, _BETA_2 = 0.9, 0.99
_TINY = 1e-12  # Keeps an idle unit's moments out of the subnormal range, where arithmetic is slow.


def fit_student(lesson: TransferSet) -> Model:
    rng, start = np.random.default_rng(lesson.seed), lesson.start
    layers = [np.vstack([w, b]) for w, b in zip(start.coefs_, start.intercepts_, strict=True)]
    _check_room(layers, lesson.size)
    layers = _widened(layers, lesson.size, rng)
    targets = lesson.targets[:, -start.n_outputs_ :]

    # Training sees standardised inputs and values, so that one rate suits data of any scale.
    X, centre, scale = _standardised(lesson.X)
    linear = start.out_activation_ == "identity"
    shift, spread = (targets.mean(), targets.std() or 1.0) if linear else (0.0, 1.0)
    layers[0] = _for_inputs(layers[0], centre, scale)
    layers[-1] = _for_outputs(layers[-1], -shift / spread, 1 / spread)
    rate = _ANCHORED_RATE if lesson.anchored else _RATE
    layers = _trained(layers, start, X, (targets - shift) / spread, rate, rng)
    layers[-1] = _for_outputs(layers[-1], shift, spread)
    layers[0] = _for_inputs(layers[0], -centre / scale, 1 / scale)

    student, dtype = copy.deepcopy(start), start.coefs_[0].dtype
    student.coefs_ = [np.array(layer[:-1], dtype, order="C") for layer in layers]
    student.intercepts_ = [layer[-1].astype(dtype) for layer in layers]
    if lesson.size != 1:
        student.hidden_layer_sizes = tuple(layer.shape[1] for layer in layers[:-1])
    vars(student).pop("_optimizer", None)
    if hasattr(student, "_best_coefs"):  # A warm start with early stopping returns to these.
        student._best_coefs = copy.deepcopy(student.coefs_)
        student._best_intercepts = copy.deepcopy(student.intercepts_)
    return student


def _trained(
    layers: list[Array],
    model: Model,
    X: Array,
    targets: Array,
    rate: float,
    rng: np.random.Generator,
) -> list[Array]:
    units = [X.shape[1], *(layer.shape[1] for layer in layers)]
    weights = np.concatenate([layer.T.ravel() for layer in layers], dtype=np.float32)[None]
    gradient, first, second, spare, pace = np.zeros((5, *weights.shape), np.float32)
    for view, (inputs, _) in zip(layers_of(pace, units), pairwise(units), strict=True):
        view[:] = min(1, _FAN_IN / inputs) ** 0.5
    passes = Passes(weights, gradient, units, model.activation, _BATCH)
    rows, output = np.ones((1, _BATCH, units[0] + 1), np.float32), np.empty_like(passes.error)
    targets, scale = targets.T.astype(np.float32, order="C"), np.array(1 / _BATCH, np.float32)
    epochs = -(-_STEPS * _BATCH // X.shape[0])
    order = np.concatenate([rng.permutation(X.shape[0]) for _ in range(epochs)])

    for step, size in enumerate(_step_sizes(rate).tolist()):
        batch = order[step * _BATCH : (step + 1) * _BATCH]
        rows[0, :, :-1] = X[batch].toarray() if issparse(X) else X.take(batch, axis=0)
        passes.forward(rows, output, model.out_activation_)
        passes.back(rows, output, targets.take(batch, axis=1)[:, None], scale)
        gradient += _TINY
        first *= _BETA_1
        first += gradient
        second *= _BETA_2
        second += np.square(gradient, out=gradient)
        np.sqrt(second, out=spare)
        spare += 1e-7
        np.divide(first, spare, out=spare)
        spare *= pace
        spare *= size
        weights -= spare
    return [layer[0].T.astype(float) for layer in layers_of(weights, units)]


def _step_sizes(rate: float) -> Array:
    """The schedule, with Adam's corrections for moments that are kept as plain decayed sums."""
    t = np.arange(1, _STEPS + 1)
    shape = np.minimum(t / (_WARM_UP * _STEPS), 1) * (1 + np.cos(np.pi * (t - 1) / _STEPS)) / 2
    counts = (1 - _BETA_1**t) / (1 - _BETA_1), (1 - _BETA_2**t) / (1 - _BETA_2)
    return np.asarray(rate * shape * np.sqrt(counts[1]) / counts[0])


def _standardised(X: Array) -> tuple[Array, Array, Array]:
    """Indicators are scaled by their step, since a rare one's deviation is far smaller than it."""
    if issparse(X):
        return X, np.zeros(X.shape[1]), np.ones(X.shape[1])
    X = np.asarray(X, float)
    centre, scale = X.mean(axis=0), np.maximum(X.std(axis=0), np.ptp(X, axis=0) / 8)
    scale[scale < 1e-12 * np.abs(centre) + 1e-30] = 1
    return ((X - centre) / scale).astype(np.float32, order="C"), centre, scale


def _for_inputs(layer: Array, centre: Array, scale: Array) -> Array:
    """The layer that does to ``(x - centre) / scale`` what this one does to ``x``."""
    return np.vstack([layer[:-1] * scale[:, None], layer[-1] + centre @ layer[:-1]])


def _for_outputs(layer: Array, shift: float, spread: float) -> Array:
    return np.vstack([layer[:-1] * spread, layer[-1] * spread + shift])


def _check_room(layers: list[Array], size: float) -> None:
    """Each weight is held once in double precision, and in six single-precision buffers."""
    units = [len(layers[0]), *(size * layer.shape[1] for layer in layers[:-1]), layers[-1].shape[1]]
    weights = sum(inputs * outputs for inputs, outputs in pairwise(units))
    check_memory(32 * weights, f"A student of {weights:,.0f} weights", "Give a smaller size.")


def _widened(layers: list[Array], size: float, rng: np.random.Generator) -> list[Array]:
    """The same function, with fresh units that nothing listens to yet."""
    layers = list(layers)
    for i in range(len(layers) - 1):
        inputs, units = layers[i].shape
        extra = round(units * size) - units
        layers[i] = np.hstack([layers[i], rng.normal(0, layers[i].std(), (inputs, extra))])
        layers[i + 1] = np.insert(layers[i + 1], [units] * extra, 0, axis=0)
    return layers
