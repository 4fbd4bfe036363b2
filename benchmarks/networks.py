"""``seedwise.torch.train`` against a plain PyTorch loop, on one thread or one accelerator.

The loop indexes tensors directly, without a DataLoader. Both sides also predict the hold-out.
"""

import argparse
from functools import partial

import torch
from torch import nn

import seedwise as sw

from benchmarks.timing import ratio
from studies import networks, protocol


def protocol_mlp():
    return nn.Sequential(
        nn.Linear(30, 60), nn.ReLU(), nn.Linear(60, 30), nn.ReLU(), nn.Linear(30, 4)
    )


def loop(build, data, holdout, n, epochs, batch_size, optimizer, device):
    X, y, X_val = (part.to(device) for part in (*data, holdout))
    for seed in range(n):
        torch.manual_seed(seed)
        module = build().to(device)
        optimiser = optimizer(module.parameters())
        for _ in range(epochs):
            for rows in torch.randperm(len(y), device=device).split(batch_size):
                optimiser.zero_grad()
                nn.functional.cross_entropy(module(X[rows]), y[rows]).backward()
                optimiser.step()
        with torch.no_grad():
            module.eval()(X_val).softmax(1).cpu()


def race(name, target, *given, **recipe):
    ours = partial(sw.torch.train, *given, n_jobs=1, **recipe)
    ratio(name, partial(loop, *given, **recipe), ours, 2, target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    torch.set_num_threads(1)
    split, sgd = protocol.split(), partial(torch.optim.SGD, lr=0.01)
    data = (*map(torch.tensor, split.train),), torch.tensor(split.validation[0])
    for n, target in ((12, 2), (64, 4)):
        race(
            f"{n} protocol MLPs",
            target,
            protocol_mlp,
            *data,
            n,
            epochs=30,
            batch_size=32,
            optimizer=sgd,
            device=device,
        )
    images = (torch.rand(2048, 1, 28, 28), torch.randint(10, (2048,))), torch.rand(256, 1, 28, 28)
    for name, build, epochs in (
        ("CNNs", networks.cnn, 1),
        ("MLPs 784-128-128-10", networks.mlp, 8),
    ):
        race(
            f"12 {name}",
            1,
            build,
            *images,
            12,
            epochs=epochs,
            batch_size=64,
            optimizer=torch.optim.Adam,
            device=device,
        )


if __name__ == "__main__":
    main()
