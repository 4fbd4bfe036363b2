"""The student of an MLP: continue training a fitted network on the teacher's soft targets.

Adam's learning rate starts high enough to move away from the start's own noise, and decays to zero
on a cosine schedule. The weights therefore settle, and there is no stopping point to choose.
"""

import copy
from itertools import pairwise

import numpy as np
from scipy.sparse import issparse

from seedwise.core.memory import check_memory
from seedwise.core.types import Array, Model
from seedwise.learners.base.students import TransferSet
from seedwise.learners.mlp.solvers import adam_direction
from seedwise.learners.mlp.stack import Passes, layers_of

_STEPS, _BATCH, _WARM_UP = 3000, 256, 0.03
_RATE, _ANCHORED_RATE = 0.01, 0.002
_FAN_IN = 100  # Above this many inputs, a layer's rate falls as 1 / sqrt(inputs).
_BETA_1, _BETA_2, _EPSILON = 0.9, 0.99, 1e-7
_TINY = 1e-12  # This keeps a dead unit's moments from becoming subnormal numbers, which are slow.


def fit_student(transfer: TransferSet) -> Model:
    rng, start = np.random.default_rng(transfer.seed), transfer.start
    layers = [np.vstack([w, b]) for w, b in zip(start.coefs_, start.intercepts_, strict=True)]
    _check_size(layers, transfer.size)
    layers = _widen(layers, transfer.size, rng)
    targets = transfer.targets[:, -start.n_outputs_ :]

    # Training sees standardised inputs and values, so that one rate suits data of any scale.
    X, centre, scale = _standardise(transfer.X)
    linear = start.out_activation_ == "identity"
    shift, spread = (targets.mean(), targets.std() or 1.0) if linear else (0.0, 1.0)
    layers[0] = _rescale_inputs(layers[0], centre, scale)
    layers[-1] = _rescale_outputs(layers[-1], -shift / spread, 1 / spread)
    rate = _ANCHORED_RATE if transfer.anchored else _RATE
    layers = _train(layers, start, X, (targets - shift) / spread, rate, rng)
    layers[-1] = _rescale_outputs(layers[-1], shift, spread)
    layers[0] = _rescale_inputs(layers[0], -centre / scale, 1 / scale)

    student, dtype = copy.deepcopy(start), start.coefs_[0].dtype
    student.coefs_ = [np.array(layer[:-1], dtype, order="C") for layer in layers]
    student.intercepts_ = [layer[-1].astype(dtype) for layer in layers]
    if transfer.size != 1:
        student.hidden_layer_sizes = tuple(layer.shape[1] for layer in layers[:-1])
    vars(student).pop("_optimizer", None)
    if hasattr(student, "_best_coefs"):  # A warm start with early stopping returns to these.
        student._best_coefs = copy.deepcopy(student.coefs_)
        student._best_intercepts = copy.deepcopy(student.intercepts_)
    return student


def _train(
    layers: list[Array],
    model: Model,
    X: Array,
    targets: Array,
    rate: float,
    rng: np.random.Generator,
) -> list[Array]:
    widths = [X.shape[1], *(layer.shape[1] for layer in layers)]
    weights = np.concatenate([layer.T.ravel() for layer in layers], dtype=np.float32)[None]
    gradient, first, second, spare, layer_rates = np.zeros((5, *weights.shape), np.float32)
    for view, (inputs, _) in zip(layers_of(layer_rates, widths), pairwise(widths), strict=True):
        view[:] = min(1, _FAN_IN / inputs) ** 0.5
    passes = Passes(weights, gradient, widths, model.activation, _BATCH)
    rows, output = np.ones((1, _BATCH, widths[0] + 1), np.float32), np.empty_like(passes.error)
    targets, scale = targets.T.astype(np.float32, order="C"), np.array(1 / _BATCH, np.float32)
    epochs = -(-_STEPS * _BATCH // X.shape[0])
    order = np.concatenate([rng.permutation(X.shape[0]) for _ in range(epochs)])

    for step, size in enumerate(_step_sizes(rate).tolist()):
        batch = order[step * _BATCH : (step + 1) * _BATCH]
        rows[0, :, :-1] = X[batch].toarray() if issparse(X) else X.take(batch, axis=0)
        passes.forward(rows, output, model.out_activation_)
        passes.backward(rows, output, targets.take(batch, axis=1)[:, None], scale)
        gradient += _TINY
        adam_direction((first, second), gradient, (_BETA_1, _BETA_2), _EPSILON, out=spare)
        spare *= layer_rates
        spare *= size
        weights -= spare
    return [layer[0].T.astype(float) for layer in layers_of(weights, widths)]


def _step_sizes(rate: float) -> Array:
    """Warm-up and cosine decay, times Adam's bias correction for moments kept as decayed sums."""
    t = np.arange(1, _STEPS + 1)
    shape = np.minimum(t / (_WARM_UP * _STEPS), 1) * (1 + np.cos(np.pi * (t - 1) / _STEPS)) / 2
    counts = (1 - _BETA_1**t) / (1 - _BETA_1), (1 - _BETA_2**t) / (1 - _BETA_2)
    return np.asarray(rate * shape * np.sqrt(counts[1]) / counts[0])


def _standardise(X: Array) -> tuple[Array, Array, Array]:
    """Standardise dense columns, and return them with their centres and scales.

    A scale is at least an eighth of the column's range, because a rare indicator has a tiny
    standard deviation.
    """
    if issparse(X):
        return X, np.zeros(X.shape[1]), np.ones(X.shape[1])
    X = np.asarray(X, float)
    centre, scale = X.mean(axis=0), np.maximum(X.std(axis=0), np.ptp(X, axis=0) / 8)
    scale[scale < 1e-12 * np.abs(centre) + 1e-30] = 1
    return ((X - centre) / scale).astype(np.float32, order="C"), centre, scale


def _rescale_inputs(layer: Array, centre: Array, scale: Array) -> Array:
    """The layer that does to ``(x - centre) / scale`` what this one does to ``x``."""
    return np.vstack([layer[:-1] * scale[:, None], layer[-1] + centre @ layer[:-1]])


def _rescale_outputs(layer: Array, shift: float, spread: float) -> Array:
    """The layer whose output is ``spread`` times this one's, plus ``shift``."""
    return np.vstack([layer[:-1] * spread, layer[-1] * spread + shift])


def _check_size(layers: list[Array], size: float) -> None:
    """Each weight is held once in double precision, and in six single-precision buffers."""
    hidden = [size * layer.shape[1] for layer in layers[:-1]]
    weights = sum(a * b for a, b in pairwise([len(layers[0]), *hidden, layers[-1].shape[1]]))
    check_memory(32 * weights, f"A student of {weights:,.0f} weights", "Give a smaller size.")


def _widen(layers: list[Array], size: float, rng: np.random.Generator) -> list[Array]:
    """Net2Net widening: add random units with zero outgoing weights, so outputs are unchanged."""
    layers = list(layers)
    for i in range(len(layers) - 1):
        inputs, width = layers[i].shape
        extra = round(width * size) - width
        layers[i] = np.hstack([layers[i], rng.normal(0, layers[i].std(), (inputs, extra))])
        layers[i + 1] = np.insert(layers[i + 1], [width] * extra, 0, axis=0)
    return layers
