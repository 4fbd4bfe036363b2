"""The error of the Hessian's trace against PyHessian's, for 90 Hessian-vector products each.

The peer needs `pip install --no-deps pyhessian`. The networks are trained on scikit-learn's Digits,
and are small enough for the whole Hessian, in double precision, to give the true trace.
"""

import copy
import time
import warnings

import numpy as np
import pyhessian
import torch
from sklearn.datasets import load_digits
from torch import nn

import seedwise as sw

PRODUCTS, DRAWS = 90, 100
LOSS = nn.CrossEntropyLoss()


def mlp():
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))


def cnn():
    def block(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 3), nn.BatchNorm2d(outputs), nn.ReLU()

    return nn.Sequential(*block(1, 8), *block(8, 16), nn.Flatten(), nn.Linear(256, 10))


def exact(module, X, y):
    module = copy.deepcopy(module).double()
    weights, total = [*module.parameters()], 0.0
    gradients = torch.autograd.grad(LOSS(module(X.double()), y), weights, create_graph=True)
    for weight, gradient in zip(weights, gradients, strict=True):
        for i, entry in enumerate(gradient.flatten()):
            total += torch.autograd.grad(entry, weight, retain_graph=True)[0].flatten()[i].item()
    return total


def theirs(module, X, y, seed):
    torch.manual_seed(seed)
    with warnings.catch_warnings(action="ignore"):
        peer = pyhessian.hessian(copy.deepcopy(module), LOSS, data=(X, y), cuda=False)
        return np.mean(peer.trace(maxIter=PRODUCTS, tol=-np.inf))


def ours(module, X, y, seed):
    return sw.landscape.sharpness(module, [(X, y)], eigenvalues=0, products=PRODUCTS, seed=seed)


def main():
    X, y = map(torch.tensor, load_digits(return_X_y=True))
    X, y = X[:1000].float().view(-1, 1, 8, 8) / 16, y[:1000]
    for build in (mlp, cnn):
        module = sw.torch.train(build, (X, y), (X, y), 2, epochs=30).models[0]
        truth, seconds, found = exact(module, X, y), [], []
        for estimate in (theirs, ours):
            start = time.perf_counter()
            found.append([estimate(module, X, y, seed) for seed in range(DRAWS)])
            seconds.append(time.perf_counter() - start)
        traces = np.array([found[0], [result.trace for result in found[1]]])
        peer, own = np.sqrt(np.mean((traces / truth - 1) ** 2, axis=1))
        ends = np.array([[*result.intervals["trace"]] for result in found[1]])
        covered = np.sum((ends[:, 0] < truth) & (truth < ends[:, 1]))
        print(
            f"{build.__name__}, {found[1][0].weights:,} weights: PyHessian {peer:.2%}, seedwise "
            f"{own:.2%}, ratio {own / peer:.2f}, in {seconds[1] / seconds[0]:.2f} of the time; the "
            f"interval covers {covered} of {DRAWS}",
            flush=True,
        )


if __name__ == "__main__":
    main()
