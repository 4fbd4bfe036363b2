"""Tail fits by their definitions, one candidate at a time."""

import numpy as np
from scipy import integrate, optimize


def weightwatcher(matrices, halved=False):
    values = np.sort(np.concatenate([np.linalg.svdvals(m.astype(float)) ** 2 for m in matrices]))
    x = values[values / (1 + halved) > 1e-5] / (1 + halved)
    fits = []
    for i in range(len(x) - 1):
        n = len(x) - i
        if len(x) >= 20 or n >= 8:
            alpha = 1 + (n - (len(x) < 20)) / np.log(x[i:] / x[i]).sum()
            differences = 1 - (x[i:] / x[i]) ** (1 - alpha) - np.arange(n) / n
            fits.append((np.abs(differences).max(), i, alpha, x[i]))
    distance, _, alpha, xmin = min(fits)
    return {"alpha": alpha, "xmin": xmin, "distance": distance}


def truncated(tail):
    """Beta and lambda, for values that start at 1."""

    def loss(point):
        beta, rate = point[0], np.exp(point[1])
        total = integrate.quad(lambda x: x**-beta * np.exp(-rate * x), 1, np.inf)[0]
        return beta * np.log(tail).mean() + rate * tail.mean() + np.log(total)

    best = optimize.minimize(loss, [1, -1], method="Nelder-Mead", tol=1e-11).x
    return best[0], np.exp(best[1])
