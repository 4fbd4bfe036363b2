"""Is one strategy's quality worse than another's? A paired bootstrap over rows and repeats."""

import numpy as np

_DRAWS = 400
_BINS = 10


def losses(outputs, y):
    """Each repeat's losses, by name. Outputs are repeats x rows x columns."""
    if outputs.shape[2] == 1:
        return {"score": np.square(outputs[..., 0] - y).mean(axis=1) / y.var()}
    right, confidence = outputs.argmax(axis=2) == y, outputs.max(axis=2)
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    residuals = [np.bincount(b, r - c) for b, r, c in zip(bins, right, confidence, strict=True)]
    return {
        "score": 1 - right.mean(axis=1),
        "log loss": -np.log(np.maximum(outputs[:, np.arange(len(y)), y], 1e-7)).mean(axis=1),
        "calibration": np.array([np.abs(binned).sum() / len(y) for binned in residuals]),
        "rare recall": 1 - right[:, y == rarest(y)].mean(axis=1),
    }


def rarest(y):
    return np.bincount(y).argmin()


def changes(ours, theirs, y):
    """For each loss: its change, and the ends of its 95% interval."""
    rng = np.random.default_rng(0)
    strata = [np.arange(len(y))]
    if ours.shape[2] > 1:
        strata = [np.flatnonzero(y == label) for label in np.unique(y)]

    def change(rows, a, b):
        own, other = losses(ours[a][:, rows], y[rows]), losses(theirs[b][:, rows], y[rows])
        return {name: own[name].mean() - other[name].mean() for name in own}

    draws = [
        change(
            np.concatenate([rng.choice(rows, len(rows)) for rows in strata]),
            rng.integers(len(ours), size=len(ours)),
            rng.integers(len(theirs), size=len(theirs)),
        )
        for _ in range(_DRAWS)
    ]
    whole = change(slice(None), slice(None), slice(None))
    return {
        name: (value, *np.quantile([draw[name] for draw in draws], [0.025, 0.975]))
        for name, value in whole.items()
    }
