"""Forward and backward passes of several networks of the same shape at once.

Small networks spend most of their time in Python, so each NumPy call here serves every member.
Units are the leading axis, so that the softmax sums whole contiguous rows. Each layer's input ends
in a row of ones, which folds the bias into the matrix product. All weights share one flat buffer,
so that the solver can update them in a few calls.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit, xlogy

from seedwise.core.types import Array


def layers_of(flat: Array, widths: Sequence[int]) -> list[Array]:
    """Views of a members x parameters buffer: members x outputs x (inputs + 1) for each layer."""
    ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in pairwise(widths)])
    parts = np.split(flat, ends[:-1], axis=1)
    return [part.reshape(len(flat), n, -1) for part, n in zip(parts, widths[1:], strict=True)]


class Passes:
    """The buffers and views for one batch size, made once so that a step allocates nothing.

    Inputs are members x batch x (features + 1). Outputs are outputs x members x batch.
    """

    def __init__(
        self, weights: Array, gradient: Array, widths: Sequence[int], activation: str, batch: int
    ) -> None:
        members, dtype = len(weights), weights.dtype
        self.activation = activation
        self.layers = layers_of(weights, widths)
        self.gradients = layers_of(gradient, widths)
        self.transposed = [layer[:, :, :-1].mT for layer in self.layers]
        self.hidden = [_HiddenBuffers((members, n + 1, batch), dtype) for n in widths[1:-1]]
        self.error = np.empty((widths[-1], members, batch), dtype)
        self.total = np.empty((members, batch), dtype)

    def forward(self, rows: Array, output: Array, link: str) -> None:
        signal = rows.mT
        for layer, hidden in zip(self.layers, self.hidden, strict=False):
            units = np.matmul(layer, signal, out=hidden.units)
            if self.activation == "relu":  # NumPy is faster against zeros than against a scalar 0.
                np.maximum(hidden.signal, hidden.zeros, out=hidden.signal)
            elif self.activation == "tanh":
                np.tanh(units, out=units)
            elif self.activation == "logistic":
                expit(units, out=units)
            signal = hidden.signal
        np.matmul(self.layers[-1], signal, out=output.swapaxes(0, 1))
        if link == "softmax":
            output -= np.maximum.reduce(output, out=self.total)
            np.exp(output, out=output)
            output /= np.add.reduce(output, out=self.total)
        elif link == "logistic":
            expit(output, out=output)
        elif link == "exp":
            np.exp(output, out=output)

    def backward(self, rows: Array, output: Array, target: Array, scale: Array) -> None:
        """Write ``scale`` times the gradient of the batch's summed loss."""
        np.subtract(output, target, out=self.error)
        self.error *= scale
        delta = self.error.swapaxes(0, 1)
        for i in range(len(self.hidden), 0, -1):
            hidden = self.hidden[i - 1]
            np.matmul(delta, hidden.signal.mT, out=self.gradients[i])
            # With a single output this is an outer product, for which broadcasting is faster.
            product = np.multiply if delta.shape[1] == 1 else np.matmul
            delta = product(self.transposed[i], delta, out=hidden.unit_deltas)
            if self.activation == "relu":  # Masking the raw bits avoids a cast from booleans.
                hidden.delta_bits *= np.sign(hidden.signal_bits, out=hidden.active)
            elif self.activation == "tanh":
                hidden.delta *= 1 - hidden.signal * hidden.signal
            elif self.activation == "logistic":
                hidden.delta *= hidden.signal * (1 - hidden.signal)
        np.matmul(delta, rows, out=self.gradients[0])


class _HiddenBuffers:
    """One hidden layer's buffers: members x (units + 1) x batch."""

    def __init__(self, shape: tuple[int, int, int], dtype: np.dtype[Any]) -> None:
        self.signal = np.ones(shape, dtype)
        self.delta = np.zeros(shape, dtype)
        self.zeros = np.zeros(shape, dtype)
        self.units, self.unit_deltas = self.signal[:, :-1], self.delta[:, :-1]
        bits = f"u{dtype.itemsize}"
        self.signal_bits, self.delta_bits = self.signal.view(bits), self.delta.view(bits)
        self.active = np.empty(shape, bits)


def summed_loss(output: Array, target: Array, link: str) -> Array:
    """Each member's total scikit-learn loss, from arrays of steps x outputs x members x batch."""
    eps = np.finfo(output.dtype).eps
    if link == "softmax":
        losses = -np.log(np.clip((output * target).sum(axis=1, keepdims=True), eps, 1 - eps))
    elif link == "logistic":
        losses = -np.log(np.clip(np.where(target, output, 1 - output), eps, 1 - eps))
    elif link == "exp":
        losses = xlogy(target, target / output) - target + output
    else:
        losses = np.square(target - output) / (2 * output.shape[1])
    return np.asarray(losses.sum(axis=(0, 1)).sum(axis=1, dtype=float))
