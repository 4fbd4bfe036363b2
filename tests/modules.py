"""Small PyTorch modules and their data."""

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

from seedwise.core.seeds import derive_seed

_X, _Y = load_digits(return_X_y=True)
TABLE, LABELS = torch.tensor(_X / 16, dtype=torch.float32), torch.tensor(_Y)
IMAGES = TABLE.reshape(-1, 1, 8, 8)


def halves(X=TABLE, y=LABELS):
    return (X[:600], y[:600]), (X[600:1000], y[600:1000])


def mlp(outputs=10, *last):
    return nn.Sequential(
        nn.Linear(64, 32), nn.ReLU(), nn.Dropout(0.1), nn.Linear(32, outputs), *last
    )


def cnn():
    return nn.Sequential(
        *(nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.ReLU()),
        *(nn.Conv2d(8, 12, 3), nn.BatchNorm2d(12), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(48, 10)),
    )


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.middle, self.last = nn.Linear(64, 32), nn.Linear(32, 32), nn.Linear(32, 10)

    def forward(self, x):
        hidden = self.first(x).relu()
        return self.last(hidden + self.middle(hidden).relu())


def quick(parameters):
    return torch.optim.Adam(parameters, 0.01)


def fitted(build, seed, data, steps=60, each_step=lambda module: None):
    """A user's own loop."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        module = build()
        optimiser = quick(module.parameters())
        for _ in range(steps):
            rows = torch.randint(len(data[0]), (64,))
            optimiser.zero_grad()
            nn.functional.cross_entropy(module(data[0][rows]), data[1][rows]).backward()
            optimiser.step()
            each_step(module)
    return module


def momentum(parameters):
    return torch.optim.SGD(parameters, 0.1, momentum=0.9)


def by_hand(build, X, y, seed, epochs, batch, optimizer=momentum):
    """A plain loop on the three streams of a member's seed."""
    init, batches, dropout = (derive_seed(seed, stream) for stream in range(3))
    with torch.random.fork_rng():
        torch.manual_seed(init)
        module, rng = build(), np.random.default_rng(batches)
        optimiser = optimizer([p for p in module.parameters() if p.requires_grad])
        torch.manual_seed(dropout)
        for _ in range(epochs):
            for rows in torch.tensor(rng.permutation(len(y))).split(batch):
                optimiser.zero_grad()
                nn.functional.cross_entropy(module(X[rows]), y[rows]).backward()
                optimiser.step()
    return module.eval()


def bert():
    from transformers import BertConfig, BertForSequenceClassification

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = BertConfig(vocab_size=30, num_hidden_layers=1, initializer_range=0.3, **sizes)
    return BertForSequenceClassification(config)


def sentences(batches=6):
    """Dict batches, each padded to its own length."""
    generator, found = torch.Generator().manual_seed(0), []
    for width in range(6, 6 + batches):
        mask = torch.arange(width) < torch.randint(4, width + 1, (16, 1), generator=generator)
        ids = torch.randint(2, 30, (16, width), generator=generator) * mask
        batch = {"input_ids": ids, "attention_mask": mask.long(), "labels": ids[:, 1] % 2}
        found.append(batch | {"text": ["words"] * 16, "index": torch.arange(16)})
    return found


def state(module):
    modes = [part.training for part in module.modules()]
    return modes, {name: (t.tolist(), t.stride()) for name, t in module.state_dict().items()}
