"""PyTorch students at their real settings, through both of the calls that make one."""

import copy

import numpy as np
import pytest
import torch

import seedwise as sw

from tests.modules import LABELS, TABLE, fitted, halves, mlp

TRAINING, HOLDOUT = halves()


@pytest.fixture(scope="module")
def fine_tuned():
    """Members that lie far nearer to each other than to the weights that they all started from."""
    start = fitted(mlp, 0, (TABLE[1000:], (LABELS[1000:] + 1) % 10))
    model = sw.torch.Classifier(lambda: copy.deepcopy(start), epochs=80, batch_size=300)
    model.set_params(optimizer=lambda weights: torch.optim.Adam(weights, 0.003))
    return sw.train(model, *TRAINING, HOLDOUT, 4, "seed", n_jobs=1)


@pytest.mark.parametrize("route", ["estimators", "modules"])
def test_a_fine_tuned_student_takes_its_rates_from_another_member(fine_tuned, route, monkeypatch):
    rates, adam = [], torch.optim.Adam

    def recording_adam(groups, **options):
        rates.extend(group["lr"] for group in groups)
        return adam(groups, **options)

    monkeypatch.setattr(torch.optim, "Adam", recording_adam)
    modules = {n: m.module_ for n, m in zip(fine_tuned.members, fine_tuned.models, strict=True)}
    if route == "estimators":
        student = sw.distill(fine_tuned, TRAINING[0])
    else:
        student = sw.torch.distill(sw.torch.pool(modules, HOLDOUT), TRAINING)

    start = modules.pop(student.start)
    pairs = zip(start.parameters(), next(iter(modules.values())).parameters(), strict=True)
    assert rates == pytest.approx([0.03 * (a - b).square().mean().sqrt().item() for a, b in pairs])
    own, member = sw.torch.pool([student.model, start], HOLDOUT).predictions
    mean = fine_tuned.predictions.mean(axis=0)
    assert np.square(own - mean).mean() < 0.1 * np.square(member - mean).mean()
