"""A network's exact sharpness term, against ``torch.func`` Jacobians. Memory needs Linux.

The peer maps ``jacrev`` over the rows, and multiplies each tensor's Jacobian in double precision,
as the result needs. Both sides then factor the kernel. The rows are random.
"""

import multiprocessing
import time

import torch
from torch import nn
from torch.func import functional_call, jacrev, vmap

from seedwise import criteria
from seedwise.criteria.networks.cholesky import CholeskyFactor
from seedwise.criteria.networks.function import NetworkFunction

from benchmarks.timing import megabytes, ratio
from studies import networks


def small_cnn():
    blocks = [
        (nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)) for a, b in ((1, 8), (8, 16))
    ]
    head = (nn.Flatten(), nn.Linear(16 * 7 * 7, 64), nn.ReLU(), nn.Linear(64, 10))
    return nn.Sequential(*blocks[0], *blocks[1], *head)


def peer(module, X):
    weights = {name: weight.detach() for name, weight in module.named_parameters()}
    one_row = jacrev(lambda weights, x: functional_call(module, weights, x[None])[0])
    kernel = torch.zeros(10 * len(X), 10 * len(X), dtype=torch.double)
    for jacobian in vmap(one_row, (None, 0))(weights, X).values():
        for part in jacobian.reshape(len(kernel), -1).split(8192, dim=1):
            kernel.addmm_(part := part.double(), part.T)
    return 2 * torch.linalg.cholesky(kernel).diagonal().log().mean().item()


def race(name, module, target):
    X, found = torch.rand(300, 1, 28, 28), {}

    def ours():
        found["ours"] = CholeskyFactor.of(NetworkFunction.of(module, X)).mean_log_eigenvalue

    ours()
    ratio(name, lambda: found.update(peer=peer(module, X)), ours, 1, target)
    print(f"    they differ by {abs(found['ours'] - found['peer']):.1e} (target 1e-6)")


def large():
    X, y, start = torch.rand(2000, 1, 28, 28), torch.randint(10, (2000,)), time.perf_counter()
    criteria.iic(networks.mlp(256), X, y, curvature=False)
    seconds, peak = time.perf_counter() - start, megabytes("VmHWM") / 1000
    print(f"The IIC of 2,000 rows x 10 outputs: {seconds:.0f} s, and {peak:.1f} GB (target 8 GB)")


def main():
    torch.manual_seed(0)
    race("784-256-256-10 MLP, 300 rows", networks.mlp(256), 50)
    race("small CNN, 300 rows", small_cnn(), 3)
    process = multiprocessing.get_context("spawn").Process(target=large)
    process.start()
    process.join()


if __name__ == "__main__":
    main()
