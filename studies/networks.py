"""The networks and images of the PyTorch studies and benchmark.

``images/fashion_mnist.npz`` in the data folder holds the first 15,000 training images of
Fashion-MNIST (Xiao, Rasul and Vollgraf 2017) and its test set, as ``X_train``, ``y_train``,
``X_test`` and ``y_test``.
"""

import numpy as np
import torch
from torch import nn


def fashion(folder):
    """12,000 training, 3,000 validation and 10,000 test images, each part with its labels."""
    saved = np.load(folder / "images/fashion_mnist.npz")
    X, X_test = (torch.tensor(saved[name][:, None]) / 255 for name in ("X_train", "X_test"))
    y, y_test = (torch.tensor(saved[name]).long() for name in ("y_train", "y_test"))
    return (X[:12_000], y[:12_000]), (X[12_000:], y[12_000:]), (X_test, y_test)


def mlp(width=128):
    layers = (nn.Linear(784, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
    return nn.Sequential(nn.Flatten(), *layers, nn.Linear(width, 10))


def cnn():
    def block(inputs, outputs):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        return convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)

    return nn.Sequential(*block(1, 16), *block(16, 32), nn.Flatten(), nn.Linear(32 * 7 * 7, 10))
