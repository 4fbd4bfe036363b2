"""What the studies of criteria share: one-hot digits, least-norm fits and small networks."""

import copy

import numpy as np
import torch
from scipy.stats import spearmanr
from torch import nn

from studies import common


def one_hot(folder, name, rows):
    X, y, (X_test, y_test) = common.load(folder, name, rows)
    return X, np.eye(10)[y], X_test[:2000], np.eye(10)[y_test[:2000]]


def fourier(X, width, variance, seed=0):
    rng = np.random.default_rng(seed)
    directions = np.sqrt(variance) * rng.standard_normal((width, X.shape[1]))
    return np.sqrt(2 / width) * np.cos(X @ directions.T + rng.uniform(0, 2 * np.pi, width))


def least_norm_error(A, y, A_test, y_test):
    return np.square(A_test @ np.linalg.lstsq(A, y)[0] - y_test).mean()


def agreement(values, errors):
    return spearmanr(values, errors).statistic


def train_network(X, y, width, *, scale=1.0, rate=0.003, steps=1500, seed=0):
    """A ReLU network fitted by full-batch Adam on squared error, and its start."""
    torch.manual_seed(seed)
    module = nn.Sequential(nn.Linear(X.shape[1], width), nn.ReLU(), nn.Linear(width, y.shape[1]))
    for weight in module.parameters():
        weight.data *= scale
    start, (X, y) = copy.deepcopy(module), (torch.tensor(part).float() for part in (X, y))
    optimiser = torch.optim.Adam(module.parameters(), rate, fused=True)
    for _ in range(steps):
        optimiser.zero_grad()
        nn.functional.mse_loss(module(X), y).backward()
        optimiser.step()
    return module, start


def error_of(module, X, y):
    return np.square(module(torch.tensor(X).float()).detach().numpy() - y).mean()
